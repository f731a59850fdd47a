/*
 * Patterns in GPU memory are made and checked on the host, and copied on the frame's stream. That
 * orders them as a kernel would be, and needs no device compiler.
 */
#include <cuda_runtime_api.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "run/compute.h"

struct gpu {
    struct compute compute;
    void *buffer;
};

static int status_of(cudaError_t error, const char *doing)
{
    return error == cudaSuccess
               ? 0
               : spw_fail(-ENODEV, "CUDA failed while %s: %s", doing, cudaGetErrorString(error));
}

static int copy_rows(struct gpu *gpu, char *tensor, struct rows rows, enum cudaMemcpyKind kind)
{
    cudaStream_t stream = gpu->compute.stream;
    char *first = tensor + rows.offset;
    size_t width = rows.width_bytes;
    cudaError_t error = kind == cudaMemcpyHostToDevice
                            ? cudaMemcpy2DAsync(first, SPW_IO_UNIT_BYTES, gpu->buffer, width, width,
                                                rows.count, kind, stream)
                            : cudaMemcpy2DAsync(gpu->buffer, width, first, SPW_IO_UNIT_BYTES, width,
                                                rows.count, kind, stream);

    return status_of(error ? error : cudaStreamSynchronize(stream), "running a step");
}

static int write_on_gpu(struct compute *compute, char *tensor, uint64_t seed, struct rows rows)
{
    struct gpu *gpu = SPW_CONTAINER(compute, struct gpu, compute);

    rows_write(gpu->buffer, rows.width_bytes, seed, rows);
    return copy_rows(gpu, tensor, rows, cudaMemcpyHostToDevice);
}

static int check_on_gpu(struct compute *compute, char *tensor, uint64_t seed, struct rows rows)
{
    struct gpu *gpu = SPW_CONTAINER(compute, struct gpu, compute);
    int status = copy_rows(gpu, tensor, rows, cudaMemcpyDeviceToHost);

    return status ? status : !rows_match(gpu->buffer, rows.width_bytes, seed, rows);
}

static void close_gpu(struct compute *compute)
{
    struct gpu *gpu = SPW_CONTAINER(compute, struct gpu, compute);

    if (gpu->buffer)
        cudaFreeHost(gpu->buffer);
    if (compute->stream)
        cudaStreamDestroy(compute->stream);
    free(gpu);
}

int compute_open_cuda(int device_index, struct compute **compute)
{
    struct gpu *gpu = spw_allocate(1, sizeof *gpu);
    cudaStream_t stream = NULL;

    if (!gpu)
        return -ENOMEM;
    cudaError_t error = cudaSetDevice(device_index);
    if (!error)
        error = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    if (!error)
        error = cudaMallocHost(&gpu->buffer, ROWS_MAX_BYTES);
    gpu->compute = (struct compute){stream, write_on_gpu, check_on_gpu, close_gpu};
    if (error)
        close_gpu(&gpu->compute);
    else
        *compute = &gpu->compute;
    return status_of(error, "preparing a stream for the steps");
}
