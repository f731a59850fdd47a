/* The CUDA runtime, as a backend. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/units.h"
#include "device/cuda_calls.h"
#include "device/cuda_context.h"
#include "device/pci.h"
#include "spillway.h"

static bool is_callers_mistake(cudaError_t error)
{
    return error == cudaErrorInvalidResourceHandle || error == cudaErrorInvalidValue ||
           error == cudaErrorStreamCaptureInvalidated || error == cudaErrorStreamCaptureImplicit;
}

/* For calls that may be given one of the caller's streams. */
static int check_on_stream(const char *function, cudaError_t error)
{
    int status = check(function, error);

    return is_callers_mistake(error) ? -EINVAL : status;
}

#define CALL_ON_STREAM(function, ...) check_on_stream(#function, function(__VA_ARGS__))

bool spw_cuda_pci_id(int index, char id[static SPW_PCI_ID_BYTES])
{
    char bus_id[SPW_PCI_ID_BYTES];

    if (!succeeded(cudaDeviceGetPCIBusId(bus_id, sizeof bus_id, index)))
        return false;

    /* The kernel writes the id in lower case, and pads its domain to four digits only. */
    char *after_domain;
    unsigned long domain = strtoul(bus_id, &after_domain, 16);
    for (char *c = after_domain; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    snprintf(id, SPW_PCI_ID_BYTES, "%04lx%s", domain, after_domain);
    return true;
}

static int numa_node_from_sysfs(int index)
{
    char id[SPW_PCI_ID_BYTES], path[96], line[16];

    if (!spw_cuda_pci_id(index, id))
        return -1;
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%s/numa_node", id);

    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    int node = fgets(line, sizeof line, file) ? (int)strtol(line, NULL, 10) : -1;
    fclose(file);
    return node;
}

static int numa_node(int index)
{
#if CUDART_VERSION >= 12020
    int node;

    if (succeeded(cudaDeviceGetAttribute(&node, cudaDevAttrHostNumaId, index)) && node >= 0)
        return node;
#endif
    return numa_node_from_sysfs(index);
}

static int read_properties(int index, struct spw_device_info *info)
{
    struct cudaDeviceProp properties;
    size_t free_bytes, total_bytes;
    int status = CALL(cudaGetDeviceProperties, &properties, index);

    if (!status)
        status = CALL(cudaMemGetInfo, &free_bytes, &total_bytes);
    if (status)
        return status;
    snprintf(info->name, sizeof info->name, "%s", properties.name);
    info->free_bytes = free_bytes;
    info->numa_node = numa_node(index);
    return 0;
}

static int describe(int index, struct spw_device_info *info)
{
    struct spw_visit visit = {0};
    int count;

    if (CALL(cudaGetDeviceCount, &count))
        return spw_fail(-ENODEV, "CUDA is unusable; it needs a GPU and a driver for CUDA %d: %s",
                        CUDART_VERSION / 1000, spw_last_error());
    if (index < 0 || index >= count)
        return spw_fail(-ENODEV, "there is no GPU %d: CUDA sees %d, numbered from 0", index, count);

    int status = spw_cuda_start_context(index, &info->driver_context);
    if (!status)
        status = spw_cuda_enter(index, info->driver_context, &visit);
    if (!status)
        status = read_properties(index, info);
    spw_cuda_leave(&visit);
    return status ? spw_fail(-ENODEV, "GPU %d is unusable: %s", index, spw_last_error()) : 0;
}

static int allocate(uint64_t size_bytes, void **memory)
{
    size_t free_bytes, total_bytes;
    int status = CALL(cudaMalloc, memory, size_bytes);

    if (status == -ENOMEM && succeeded(cudaMemGetInfo(&free_bytes, &total_bytes)))
        return spw_fail(status,
                        "cannot allocate %s on the GPU, which has %s of %s free; lower device.size",
                        SPW_SIZE(size_bytes), SPW_SIZE(free_bytes), SPW_SIZE(total_bytes));
    if (status)
        return spw_fail(status, "cannot allocate %s on the GPU: %s", SPW_SIZE(size_bytes),
                        spw_last_error());
    return 0;
}

static void release(void *memory, uint64_t size_bytes)
{
    (void)size_bytes;
    succeeded(cudaFree(memory));
}

/* Up to the roundest address within a range of at least two bytes. */
static uint64_t bytes_to_roundest(uintptr_t start, uint64_t size_bytes)
{
    uint64_t last = start + size_bytes - 1;

    return spw_round_down(last, UINT64_C(1) << (63 - __builtin_clzll(start ^ last))) - start;
}

/*
 * The driver refuses a copy that crosses the edge of a pinned range, and the caller may have pinned
 * its own memory in any pieces. A refusal queues nothing, so smaller parts can find those edges.
 */
static int copy(enum spw_direction direction, void *to, const void *from, uint64_t size_bytes,
                void *stream)
{
    enum cudaMemcpyKind kind =
        direction == SPW_TO_DEVICE ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    uintptr_t host = (uintptr_t)(direction == SPW_TO_DEVICE ? from : to);

    for (uint64_t offset = 0, part_bytes = size_bytes; offset < size_bytes;) {
        cudaError_t error = cudaMemcpyAsync((char *)to + offset, (const char *)from + offset,
                                            part_bytes, kind, stream);

        if (succeeded(error)) {
            offset += part_bytes;
            part_bytes = size_bytes - offset;
        } else if (error == cudaErrorInvalidValue && part_bytes > 1) {
            part_bytes = bytes_to_roundest(host + offset, part_bytes);
        } else {
            return check_on_stream("cudaMemcpyAsync", error);
        }
    }
    return 0;
}

static int copy_within(void *to, const void *from, uint64_t size_bytes, void *stream)
{
    return CALL_ON_STREAM(cudaMemcpyAsync, to, from, size_bytes, cudaMemcpyDeviceToDevice, stream);
}

static int fill(void *to, uint8_t byte, uint64_t size_bytes, void *stream)
{
    return CALL_ON_STREAM(cudaMemsetAsync, to, byte, size_bytes, stream);
}

static int check_pinning(int index)
{
    int supported;
    int status = CALL(cudaDeviceGetAttribute, &supported, cudaDevAttrHostRegisterSupported, index);

    if (!status && !supported)
        return spw_fail(-ENODEV, "its driver does not support cudaHostRegister");
    return status;
}

static int pin(void *base, uint64_t size_bytes)
{
    return CALL(cudaHostRegister, base, size_bytes, cudaHostRegisterPortable);
}

static void unpin(void *base)
{
    succeeded(cudaHostUnregister(base));
}

/* A blocking stream would wait for, and hold up, the caller's default stream. */
static int create_stream(void **stream)
{
    cudaStream_t created;
    int status = CALL(cudaStreamCreateWithFlags, &created, cudaStreamNonBlocking);

    *stream = status ? NULL : created;
    return status;
}

static void destroy_stream(void *stream)
{
    succeeded(cudaStreamDestroy(stream));
}

static int is_capturing(void *stream, bool *capturing)
{
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaError_t error = cudaStreamIsCapturing(stream, &capture);
    int status = check_on_stream("cudaStreamIsCapturing", error);

    /* The error says that this is the default stream, and one that it waits for is captured. */
    *capturing =
        error ? error == cudaErrorStreamCaptureImplicit : capture != cudaStreamCaptureStatusNone;
    return *capturing ? 0 : status;
}

/* "Not ready" is an answer to a query, and no failure. */
static cudaError_t take_answer(cudaError_t error, bool *ready)
{
    *ready = error == cudaSuccess;
    if (error != cudaErrorNotReady)
        return error;
    if (cudaPeekAtLastError() == cudaErrorNotReady) /* any other is the caller's to find */
        cudaGetLastError();
    return cudaSuccess;
}

static int is_idle(void *stream, bool *idle)
{
    return check_on_stream("cudaStreamQuery", take_answer(cudaStreamQuery(stream), idle));
}

/* If this fails too, the context is lost, and the hardware has dropped its work. */
static void quiesce(void *stream)
{
    succeeded(cudaStreamSynchronize(stream));
}

static int create_sleeping_event(unsigned flags, void **event)
{
    cudaEvent_t created;
    int status = CALL(cudaEventCreateWithFlags, &created, flags | cudaEventBlockingSync);

    *event = status ? NULL : created;
    return status;
}

static int create_event(void **event)
{
    return create_sleeping_event(cudaEventDisableTiming, event);
}

static int create_timed_event(void **event)
{
    return create_sleeping_event(cudaEventDefault, event);
}

static void destroy_event(void *event)
{
    succeeded(cudaEventDestroy(event));
}

static int record(void *event, void *stream)
{
    return CALL_ON_STREAM(cudaEventRecord, event, stream);
}

static int order_after(void *event, void *stream)
{
    return CALL_ON_STREAM(cudaStreamWaitEvent, stream, event, 0);
}

static int has_happened(void *event, bool *happened)
{
    return check("cudaEventQuery", take_answer(cudaEventQuery(event), happened));
}

static int sleep_until(void *event)
{
    return CALL(cudaEventSynchronize, event);
}

static int time_between(void *earlier, void *later, uint64_t *time_ns)
{
    float time_ms;
    int status = CALL(cudaEventElapsedTime, &time_ms, earlier, later);

    if (!status)
        *time_ns = time_ms > 0 ? (uint64_t)((double)time_ms * 1e6) : 0;
    return status;
}

static const struct spw_driver driver = {
    .enter = spw_cuda_enter,
    .leave = spw_cuda_leave,
    .check_pinning = check_pinning,
    .pin = pin,
    .unpin = unpin,
    .create_stream = create_stream,
    .destroy_stream = destroy_stream,
    .is_capturing = is_capturing,
    .is_idle = is_idle,
    .quiesce = quiesce,
    .fill = fill,
    .copy_within = copy_within,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record = record,
    .order_after = order_after,
    .has_happened = has_happened,
    .sleep_until = sleep_until,
    .create_timed_event = create_timed_event,
    .time_between = time_between,
};

const struct spw_backend spw_cuda_backend = {
    .describe = describe,
    .alignment_bytes = 256,
    .granule_bytes = 2 * SPW_MIB,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .driver = &driver,
};
