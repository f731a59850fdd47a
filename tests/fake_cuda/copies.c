/* Copies and fills. Where the real runtime's behaviour would be undefined, this one refuses. */
#include "fake_cuda/internal.h"

static bool fits_kind(enum cudaMemcpyKind kind, enum fake_memory to, enum fake_memory from)
{
    bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;

    if (to == FAKE_MIXED || from == FAKE_MIXED)
        return false;
    return kind == cudaMemcpyDefault ||
           (to_device == (to == FAKE_DEVICE) && from_device == (from == FAKE_DEVICE));
}

static cudaError_t enqueue_copy(struct fake_copy copy, enum cudaMemcpyKind kind,
                                cudaStream_t stream, bool synchronous)
{
    if (copy.row_bytes == 0 || copy.row_count == 0)
        return cudaSuccess;
    if (copy.row_bytes > copy.to_pitch || copy.row_bytes > copy.from_pitch)
        return cudaErrorInvalidPitchValue;

    size_t to_bytes = (copy.row_count - 1) * copy.to_pitch + copy.row_bytes;
    size_t from_bytes = (copy.row_count - 1) * copy.from_pitch + copy.row_bytes;
    char *to_view, *from_view;
    enum fake_memory to = fake_classify(copy.to, to_bytes, &to_view);
    enum fake_memory from = fake_classify(copy.from, from_bytes, &from_view);
    bool overlaps = copy.row_count == 1 && (uintptr_t)to_view < (uintptr_t)from_view + from_bytes &&
                    (uintptr_t)from_view < (uintptr_t)to_view + to_bytes;
    if (!copy.to || !copy.from || overlaps || !fits_kind(kind, to, from))
        return cudaErrorInvalidValue;

    bool pageable = to == FAKE_PAGEABLE || from == FAKE_PAGEABLE;
    bool host_to_host = to != FAKE_DEVICE && from != FAKE_DEVICE;
    copy.to = to_view;
    copy.from = from_view;
    fake.counts.pageable_copies += pageable;

    cudaError_t error = fake_enqueue(stream, (struct fake_work){.copy = copy});
    if (error || fake_is_capturing(stream))
        return error;
    bool waits = synchronous || host_to_host || (pageable && fake_chooses_to_wait());
    return waits ? fake_wait(fake_tail(stream)) : cudaSuccess;
}

static cudaError_t call(const char *function, struct fake_copy copy, enum cudaMemcpyKind kind,
                        cudaStream_t stream, bool synchronous)
{
    cudaError_t error = fake_begin(function);

    if (!error)
        error = fake_resolve(&stream);
    return fake_end(error ? error : enqueue_copy(copy, kind, stream, synchronous));
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    return call(__func__, (struct fake_copy){dst, src, count, count, count, .row_count = 1}, kind,
                NULL, true);
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    struct fake_copy copy = {dst, src, count, count, count, .row_count = 1};

    return call(__func__, copy, kind, stream, false);
}

cudaError_t cudaMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream)
{
    struct fake_copy copy = {dst, src, dpitch, spitch, width, .row_count = height};

    return call(__func__, copy, kind, stream, false);
}

static cudaError_t enqueue_fill(struct fake_copy fill, cudaStream_t stream)
{
    if (fill.row_bytes == 0)
        return cudaSuccess;
    if (fake_classify(fill.to, fill.row_bytes, &fill.to) != FAKE_DEVICE)
        return cudaErrorInvalidValue;
    return fake_enqueue(stream, (struct fake_work){.copy = fill});
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    struct fake_copy fill = {devPtr, .row_bytes = count, .row_count = 1, .fill_byte = value};
    cudaError_t error = fake_begin(__func__);

    if (!error)
        error = fake_resolve(&stream);
    return fake_end(error ? error : enqueue_fill(fill, stream));
}
