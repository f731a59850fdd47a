#include "pool/cuda_pool_rig.h"

#include "device/device_rig.h"

struct held_stream ours, theirs;

struct stamping {
    void *block;
    uint64_t size_bytes, mark;
};

static void open_stream(struct held_stream *held)
{
    sem_init(&held->may_run, 0, 0);
    assert_int_equal(cudaStreamCreateWithFlags(&held->handle, cudaStreamNonBlocking), cudaSuccess);
}

void open_cuda_pool(void)
{
    site = ON_CUDA;
    open_stream(&ours);
    open_stream(&theirs);
    open_pool(CUDA_POOL_BYTES, "pool.region_size=8M");
}

static void close_stream(struct held_stream *held)
{
    if (!held->handle)
        return;
    let_go(held);
    if (held->handle != cudaStreamPerThread)
        cudaStreamDestroy(held->handle);
    held->handle = NULL;
}

int close_cuda_pool(void **state)
{
    close_stream(&ours);
    close_stream(&theirs);
    assert_int_equal(fake_cuda_counts().unrecorded_waits, 0);
    return close_pool(state);
}

void hold(struct held_stream *held)
{
    held->is_held = fake_cuda_launch(held->handle, hold_stream, &held->may_run) == cudaSuccess;
}

void let_go(struct held_stream *held)
{
    if (held->is_held)
        sem_post(&held->may_run);
    held->is_held = false;
    cudaStreamSynchronize(held->handle);
}

static void run_stamping(void *argument)
{
    struct stamping *stamping = argument;

    stamp(stamping->block, stamping->size_bytes, stamping->mark);
}

void launch_stamp(struct held_stream *held, void *block, uint64_t size_bytes, uint64_t mark)
{
    static struct stamping launched[4096]; /* more than any test has in flight */
    static size_t count;
    struct stamping *stamping = &launched[count++ % SPW_COUNT(launched)];

    *stamping = (struct stamping){block, size_bytes, mark};
    assert_int_equal(fake_cuda_launch(held->handle, run_stamping, stamping), cudaSuccess);
}

void begin_capture(struct held_stream *held)
{
    assert_int_equal(cudaStreamBeginCapture(held->handle, cudaStreamCaptureModeGlobal),
                     cudaSuccess);
}

void end_capture(struct held_stream *held)
{
    cudaGraph_t graph;

    assert_int_equal(cudaStreamEndCapture(held->handle, &graph), cudaSuccess);
    cudaGraphDestroy(graph);
}
