#include "device/device.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/units.h"
#include "device/context.h"
#include "device/link.h"
#include "device/pinning.h"
#include "spillway.h"

/* What the backend gave. The caller holds its first aligned address. */
struct allocation {
    void *memory;
    uint64_t size_bytes;
    struct allocation *next;
};

struct spw_device {
    struct spw_device_context context;
    struct spw_device_info info;
    struct spw_pinning pinning;
    struct spw_link *links[SPW_DIRECTIONS];
    pthread_mutex_t allocations_lock;
    struct allocation *allocations;
};

/* NULL if this build lacks it. */
static const struct spw_backend *backend_of(enum spw_device_kind kind)
{
    if (kind == SPW_DEVICE_EMULATED)
        return &spw_emulated_backend;
    if (kind == SPW_DEVICE_NONE)
        return &spw_none_backend;
#if SPW_WITH_CUDA
    return &spw_cuda_backend;
#else
    return NULL;
#endif
}

static int open_links(struct spw_device *device)
{
    static const char *const thread_names[SPW_DIRECTIONS] = {"spw-to-device", "spw-from-device"};
    struct spw_visit visit;
    int status = spw_context_enter(&device->context, &visit);

    for (size_t i = 0; !status && i < SPW_DIRECTIONS; i++)
        status =
            spw_link_open(&device->context, &device->pinning, thread_names[i], &device->links[i]);
    spw_context_leave(&device->context, &visit);
    return status;
}

int spw_device_open(enum spw_device_kind kind, int index, struct spw_device **device)
{
    const struct spw_backend *backend = backend_of(kind);
    if (!backend)
        return spw_fail(-ENODEV, "this Spillway was built without the CUDA toolkit");

    struct spw_device_info info = {.kind = kind, .numa_node = -1};
    int status = backend->describe(index, &info);
    if (status)
        return status;

    struct spw_device *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;
    opened->info = info;
    opened->context.backend = backend;
    opened->context.driver = backend->driver;
    opened->context.index = index;
    opened->context.driver_context = info.driver_context;
    opened->context.node = info.numa_node;
    pthread_mutex_init(&opened->context.failure_lock, NULL);
    pthread_mutex_init(&opened->allocations_lock, NULL);

    status = open_links(opened);
    if (status) {
        spw_device_close(opened);
        return status;
    }
    *device = opened;
    return 0;
}

static void *aligned_start(const struct allocation *allocation)
{
    return (void *)spw_round_up((uintptr_t)allocation->memory, SPW_SECTOR_BYTES);
}

void spw_device_close(struct spw_device *device)
{
    struct spw_visit visit;

    if (!device)
        return;
    while (device->allocations)
        spw_device_free(device, aligned_start(device->allocations));

    spw_context_enter(&device->context, &visit); /* releasing works from any device */
    for (size_t i = 0; i < SPW_DIRECTIONS; i++)
        spw_link_close(device->links[i]);
    spw_pinning_close(&device->pinning, &device->context);
    spw_context_leave(&device->context, &visit);

    pthread_mutex_destroy(&device->allocations_lock);
    pthread_mutex_destroy(&device->context.failure_lock);
    free(device);
}

const struct spw_device_info *spw_device_info(const struct spw_device *device)
{
    return &device->info;
}

struct spw_device_context *spw_device_context(struct spw_device *device)
{
    return &device->context;
}

int spw_device_status(struct spw_device *device)
{
    return spw_context_status(&device->context);
}

/* Padding a whole number of granules would take one more, and those come aligned in practice. */
static int allocate_aligned(const struct spw_backend *backend, struct allocation *allocation)
{
    uint64_t padding_bytes = SPW_SECTOR_BYTES - backend->alignment_bytes;

    if (allocation->size_bytes % backend->granule_bytes == 0) {
        int status = backend->allocate(allocation->size_bytes, &allocation->memory);

        if (status || allocation->memory == aligned_start(allocation))
            return status;
        backend->release(allocation->memory, allocation->size_bytes);
    }
    allocation->size_bytes += spw_min(padding_bytes, UINT64_MAX - allocation->size_bytes);
    return backend->allocate(allocation->size_bytes, &allocation->memory);
}

static int allocate_on_device(struct spw_device *device, struct allocation *allocation)
{
    struct spw_visit visit;
    int status = spw_context_enter(&device->context, &visit);

    if (!status)
        status = allocate_aligned(device->context.backend, allocation);
    spw_context_leave(&device->context, &visit);
    return status;
}

int spw_device_allocate(struct spw_device *device, uint64_t size_bytes, void **memory)
{
    int status = spw_device_status(device);

    *memory = NULL;
    if (status || size_bytes == 0)
        return status;

    struct allocation *allocation = spw_allocate(1, sizeof *allocation);
    if (!allocation)
        return -ENOMEM;
    allocation->size_bytes = size_bytes;
    status = allocate_on_device(device, allocation);
    if (status) {
        free(allocation);
        return status;
    }

    *memory = aligned_start(allocation);
    pthread_mutex_lock(&device->allocations_lock);
    allocation->next = device->allocations;
    device->allocations = allocation;
    pthread_mutex_unlock(&device->allocations_lock);
    return 0;
}

/* NULL if there is none at `memory`. */
static struct allocation *take_allocation(struct spw_device *device, const void *memory)
{
    pthread_mutex_lock(&device->allocations_lock);
    struct allocation **place = &device->allocations;
    while (*place && aligned_start(*place) != memory)
        place = &(*place)->next;

    struct allocation *allocation = *place;
    if (allocation)
        *place = allocation->next;
    pthread_mutex_unlock(&device->allocations_lock);
    return allocation;
}

void spw_device_free(struct spw_device *device, void *memory)
{
    struct allocation *allocation = take_allocation(device, memory);
    struct spw_visit visit;

    if (!allocation)
        return;
    spw_context_enter(&device->context, &visit); /* releasing works from any device */
    device->context.backend->release(allocation->memory, allocation->size_bytes);
    spw_context_leave(&device->context, &visit);
    free(allocation);
}

int spw_device_register(struct spw_device *device, void *base, uint64_t size_bytes,
                        struct spw_fallbacks *fallbacks, uint64_t *piece_count)
{
    struct spw_visit visit;

    *piece_count = 0;
    if (!device->context.driver || size_bytes == 0)
        return 0;
    if (device->pinning.piece_ends.count)
        return spw_fail(-EINVAL, "the device already has an arena");

    int status = spw_context_enter(&device->context, &visit);
    if (!status)
        status = spw_pinning_open(&device->pinning, &device->context, base, size_bytes);
    spw_context_leave(&device->context, &visit);
    if (status)
        return spw_fallback(fallbacks, "host.register",
                            "cannot register the arena's %s with the GPU (%s), so copies are "
                            "pageable and slower; lower host.size, or let the driver pin more",
                            SPW_SIZE(size_bytes), spw_last_error());
    *piece_count = device->pinning.piece_ends.count;
    return 0;
}

const struct spw_pinning *spw_device_pinning(const struct spw_device *device)
{
    return &device->pinning;
}

int spw_device_pin(struct spw_device *device, void *base, uint64_t size_bytes)
{
    const struct spw_driver *driver = device->context.driver;
    struct spw_visit visit;

    if (!driver)
        return 0;
    int status = spw_context_enter(&device->context, &visit);
    if (!status && !(status = driver->check_pinning(device->context.index)))
        status = driver->pin(base, size_bytes);
    spw_context_leave(&device->context, &visit);
    return status;
}

void spw_device_unpin(struct spw_device *device, void *base)
{
    struct spw_visit visit;

    if (!device->context.driver)
        return;
    spw_context_enter(&device->context, &visit);
    device->context.driver->unpin(base);
    spw_context_leave(&device->context, &visit);
}

uint64_t spw_device_bytes_to_edge(const struct spw_device *device, const void *host)
{
    return spw_pinning_bytes_to_edge(&device->pinning, host);
}

void spw_device_submit(struct spw_device *device, struct spw_device_copy *copy)
{
    spw_link_submit(device->links[copy->direction], copy);
}

int spw_device_await(struct spw_device *device, uint64_t ticket, void *stream)
{
    return spw_link_await(device->links[SPW_TO_DEVICE], ticket, stream);
}

int spw_device_refuse_capture(struct spw_device *device, void *stream)
{
    struct spw_visit visit;

    if (!device->context.driver)
        return 0;

    int status = spw_context_enter(&device->context, &visit);
    if (!status)
        status = spw_context_refuse_capture(&device->context, stream);
    spw_context_leave(&device->context, &visit);
    return spw_context_judge(&device->context, status);
}
