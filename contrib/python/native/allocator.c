#include "allocator.h"

#include <errno.h>
#include <stdatomic.h>

/* cudaStreamLegacy, which is the library's name for the stream that PyTorch calls 0. */
#define LEGACY_STREAM ((void *)1)

static _Atomic(spw_pool *) pools[SPW_TORCH_MAX_GPUS];
static _Atomic(spw_torch_allocate_call *) pool_allocate;
static _Atomic(spw_torch_free_call *) pool_free_after;

static spw_pool *pool_of(int gpu)
{
    return gpu >= 0 && gpu < SPW_TORCH_MAX_GPUS ? atomic_load(&pools[gpu]) : NULL;
}

int spw_torch_serve(int gpu, spw_pool *pool, spw_torch_allocate_call *allocate,
                    spw_torch_free_call *free_after)
{
    spw_pool *earlier = NULL;

    if (gpu < 0 || gpu >= SPW_TORCH_MAX_GPUS)
        return -ERANGE;
    atomic_store(&pool_allocate, allocate);
    atomic_store(&pool_free_after, free_after);
    if (atomic_compare_exchange_strong(&pools[gpu], &earlier, pool) || earlier == pool)
        return 0;
    return -EBUSY;
}

void *spw_torch_allocate(size_t size_bytes, int gpu, void *stream)
{
    /* As aligned as the blocks of PyTorch's own allocator. */
    struct spw_allocation allocation = {sizeof allocation, .alignment_bytes = 512,
                                        .stream = stream ? stream : LEGACY_STREAM};
    spw_pool *pool = pool_of(gpu);
    void *block = NULL;

    if (pool)
        (void)atomic_load (&pool_allocate)(pool, size_bytes, &allocation, &block);
    return block;
}

void spw_torch_free(void *block, size_t size_bytes, int gpu, void *stream)
{
    spw_pool *pool = pool_of(gpu);

    (void)size_bytes;
    /* After a failure the block stays taken, since the stream may still use it. */
    if (pool)
        (void)atomic_load (&pool_free_after)(pool, block, stream ? stream : LEGACY_STREAM);
}
