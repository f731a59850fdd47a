#include "learn/worker.h"

#if SPW_WITH_CUDA
#include "fake_cuda/fake_cuda.h"
#endif

atomic_ulong wrong_reads;

static void compute(bool writes, void *tensor, const void *bytes, uint64_t size_bytes)
{
    if (writes)
        memcpy(tensor, bytes, size_bytes);
    else if (memcmp(tensor, bytes, size_bytes) != 0)
        wrong_reads++;
}

#if SPW_WITH_CUDA
struct kernel {
    struct kernel *next;
    bool writes;
    void *tensor;
    uint64_t size_bytes;
    char bytes[];
};

static void run_kernel(void *argument)
{
    struct kernel *kernel = argument;

    compute(kernel->writes, fake_cuda_view(kernel->tensor), kernel->bytes, kernel->size_bytes);
}
#endif

static int launch(struct worker *worker, bool writes, void *tensor, const void *bytes,
                  uint64_t size_bytes)
{
    if (!size_bytes)
        return 0;
#if SPW_WITH_CUDA
    if (worker->stream) {
        struct kernel *kernel = malloc(sizeof *kernel + size_bytes);

        *kernel = (struct kernel){worker->kernels, writes, tensor, size_bytes};
        memcpy(kernel->bytes, bytes, size_bytes);
        worker->kernels = kernel;
        return fake_cuda_launch(worker->stream, run_kernel, kernel) ? -ENODEV : 0;
    }
#endif
    compute(writes, tensor, bytes, size_bytes);
    return 0;
}

int worker_write(struct worker *worker, void *tensor, const void *bytes, uint64_t size_bytes)
{
    return launch(worker, true, tensor, bytes, size_bytes);
}

int worker_check(struct worker *worker, void *tensor, const void *bytes, uint64_t size_bytes)
{
    return launch(worker, false, tensor, bytes, size_bytes);
}

struct worker worker_open(bool is_on_gpu)
{
    struct worker worker = {0};

#if SPW_WITH_CUDA
    cudaStream_t stream = NULL;

    if (is_on_gpu)
        assert_int_equal(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    worker.stream = stream;
#endif
    return worker;
}

void worker_await(struct worker *worker)
{
#if SPW_WITH_CUDA
    if (worker->stream)
        cudaStreamSynchronize(worker->stream);
#endif
}

void worker_close(struct worker *worker)
{
#if SPW_WITH_CUDA
    if (!worker->stream)
        return;
    worker_await(worker);
    cudaStreamDestroy(worker->stream);
    for (struct kernel *kernel; (kernel = worker->kernels); free(kernel))
        worker->kernels = kernel->next;
#endif
}

char *worker_take_memory(const struct worker *worker, uint64_t size_bytes)
{
#if SPW_WITH_CUDA
    void *memory;

    if (worker->stream) {
        assert_int_equal(cudaMallocHost(&memory, size_bytes), cudaSuccess);
        return memory;
    }
#endif
    return malloc(size_bytes);
}

void worker_give_memory(const struct worker *worker, char *memory)
{
#if SPW_WITH_CUDA
    if (worker->stream) {
        cudaFreeHost(memory);
        return;
    }
#endif
    free(memory);
}
