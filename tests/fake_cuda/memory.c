/* Device memory, pinned memory and registrations. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "fake_cuda/internal.h"

/* cudaMalloc() promises this alignment, so it gives no better, except to whole granules. */
enum { DEVICE_ALIGNMENT_BYTES = 256, GRANULE_BYTES = 2 << 20, MAX_REGIONS = 4096 };

enum origin { DEVICE_ALLOCATION, HOST_ALLOCATION, REGISTRATION };

static struct region {
    enum origin origin;
    int device;
    char *start; /* for device memory, in a mapping that allows no access */
    char *view;
    size_t size_bytes;
    size_t lead_bytes; /* of each mapping, before the region */
} regions[MAX_REGIONS];

static size_t region_count;

static struct region *overlapping(const void *start, size_t size_bytes)
{
    for (struct region *region = regions; region < regions + region_count; region++)
        if ((uintptr_t)start < (uintptr_t)region->start + region->size_bytes &&
            (uintptr_t)region->start < (uintptr_t)start + size_bytes)
            return region;
    return NULL;
}

enum fake_memory fake_classify(const void *start, size_t size_bytes, char **view)
{
    const struct region *region = overlapping(start, size_bytes);

    *view = (char *)start;
    if (!region)
        return FAKE_PAGEABLE;

    size_t offset = (uintptr_t)start - (uintptr_t)region->start;
    if (offset >= region->size_bytes || size_bytes > region->size_bytes - offset)
        return FAKE_MIXED;
    *view = region->view + offset;
    return region->origin == DEVICE_ALLOCATION ? FAKE_DEVICE : FAKE_PINNED;
}

void *fake_cuda_view(const void *device_pointer)
{
    char *view;

    pthread_mutex_lock(&fake.lock);
    enum fake_memory memory = fake_classify(device_pointer, 1, &view);
    pthread_mutex_unlock(&fake.lock);
    return memory == FAKE_DEVICE ? view : NULL;
}

static uint64_t used_bytes(enum origin origin)
{
    uint64_t total_bytes = 0;

    for (const struct region *region = regions; region < regions + region_count; region++)
        if (region->origin == origin &&
            (origin != DEVICE_ALLOCATION || region->device == fake_current_device))
            total_bytes += region->size_bytes;
    return total_bytes;
}

static uint64_t free_device_bytes(void)
{
    return spw_excess(fake.machine.memory_bytes, used_bytes(DEVICE_ALLOCATION));
}

/* NULL on failure. */
static char *map(const struct region *region, int protection)
{
    size_t mapped_bytes = region->lead_bytes + region->size_bytes;
    char *mapping =
        mmap(NULL, mapped_bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, mapped_bytes, MADV_HUGEPAGE);
    return mapping + region->lead_bytes;
}

static void unmap(const struct region *region)
{
    size_t mapped_bytes = region->lead_bytes + region->size_bytes;

    if (region->view)
        munmap(region->view - region->lead_bytes, mapped_bytes);
    if (region->start && region->start != region->view)
        munmap(region->start - region->lead_bytes, mapped_bytes);
}

static cudaError_t allocate(enum origin origin, size_t size_bytes, void **memory)
{
    bool on_device = origin == DEVICE_ALLOCATION;
    cudaError_t error = fake_check_unsafe_call();

    *memory = NULL;
    if (error || size_bytes == 0)
        return error;
    if (region_count == MAX_REGIONS || (on_device && size_bytes > free_device_bytes()))
        return cudaErrorMemoryAllocation;

    struct region region = {origin, fake_current_device, .size_bytes = size_bytes};
    if (size_bytes % GRANULE_BYTES || fake.machine.aligns_least)
        region.lead_bytes = DEVICE_ALIGNMENT_BYTES;
    region.view = map(&region, PROT_READ | PROT_WRITE);
    region.start = on_device ? map(&region, PROT_NONE) : region.view;
    if (!region.view || !region.start) {
        unmap(&region);
        return cudaErrorMemoryAllocation;
    }
    regions[region_count++] = region;
    fake.counts.allocations++;
    *memory = region.start;
    return cudaSuccess;
}

/* Takes the region that begins exactly at `start` out of the table. */
static bool take_region(enum origin origin, const void *start, struct region *taken)
{
    struct region *region = overlapping(start, 1);

    if (!region || region->origin != origin || region->start != start)
        return false;
    /* Callers ignore a failure to release, so an error would go unnoticed. */
    if (!fake.fatal_error && fake_is_being_copied(region->view, region->size_bytes)) {
        fprintf(stderr, "fake CUDA: %p was released while a copy was using it\n", start);
        abort();
    }
    *taken = *region;
    *region = regions[--region_count];
    return true;
}

static cudaError_t release(const char *function, enum origin origin, void *memory)
{
    cudaError_t injected = fake_begin(function);
    cudaError_t error = fake_check_unsafe_call();
    struct region region;

    if (!error && memory) {
        if (fake_chooses_to_wait())
            fake_wait_for_device();
        if (take_region(origin, memory, &region)) {
            unmap(&region);
            fake.counts.allocations--;
        } else {
            error = cudaErrorInvalidValue;
        }
    }
    return fake_end(injected ? injected : error);
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    cudaError_t error = fake_begin(__func__);

    return fake_end(error ? error : allocate(DEVICE_ALLOCATION, size, devPtr));
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    cudaError_t error = fake_begin(__func__);

    return fake_end(error ? error : allocate(HOST_ALLOCATION, size, ptr));
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags)
{
    cudaError_t error = fake_begin(__func__);

    return fake_end(error ? error : allocate(HOST_ALLOCATION, size, pHost));
}

cudaError_t cudaFree(void *devPtr)
{
    return release(__func__, DEVICE_ALLOCATION, devPtr);
}

cudaError_t cudaFreeHost(void *ptr)
{
    return release(__func__, HOST_ALLOCATION, ptr);
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    cudaError_t error = fake_begin(__func__);

    if (!error) {
        *free = free_device_bytes();
        *total = fake.machine.memory_bytes;
    }
    return fake_end(error);
}

static bool exceeds(uint64_t size_bytes, uint64_t limit_bytes)
{
    return limit_bytes && size_bytes > limit_bytes;
}

static cudaError_t check_registration(const void *start, size_t size_bytes)
{
    if (fake.machine.cannot_register)
        return cudaErrorNotSupported;
    if (!start || !size_bytes || exceeds(size_bytes, fake.machine.max_registration_bytes))
        return cudaErrorInvalidValue;
    if (overlapping(start, size_bytes))
        return cudaErrorHostMemoryAlreadyRegistered;
    if (region_count == MAX_REGIONS ||
        exceeds(used_bytes(REGISTRATION) + size_bytes, fake.machine.max_registered_bytes))
        return cudaErrorMemoryAllocation;
    return fake_check_unsafe_call();
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned flags)
{
    cudaError_t error = fake_begin(__func__);

    (void)flags;
    if (!error)
        error = check_registration(ptr, size);
    if (!error) {
        regions[region_count++] = (struct region){REGISTRATION, .start = ptr, ptr, size};
        fake.counts.registrations++;
    }
    return fake_end(error);
}

cudaError_t cudaHostUnregister(void *ptr)
{
    cudaError_t error = fake_begin(__func__);
    struct region region;

    if (take_region(REGISTRATION, ptr, &region))
        fake.counts.registrations--;
    else if (!error)
        error = cudaErrorHostMemoryNotRegistered;
    return fake_end(error);
}
