/*
 * The functions of a torch.cuda.memory.CUDAPluggableAllocator. PyTorch passes them no context, so
 * each GPU's pool is a global, which is why they are not in the library.
 */
#ifndef SPW_TORCH_ALLOCATOR_H
#define SPW_TORCH_ALLOCATOR_H

#include <spillway.h>

#define SPW_TORCH_MAX_GPUS 64

typedef int spw_torch_allocate_call(spw_pool *, uint64_t, const struct spw_allocation *, void **);
typedef int spw_torch_free_call(spw_pool *, void *, void *);

#pragma GCC visibility push(default)

/*
 * Gives a GPU its pool, for good. The calls are spw_pool_allocate() and spw_pool_free_after(),
 * since the extension does not link the library. Gives -EBUSY if it has another, and -ERANGE.
 */
int spw_torch_serve(int gpu, spw_pool *pool, spw_torch_allocate_call *allocate,
                    spw_torch_free_call *free_after);

/* Never waits. Gives NULL if the GPU has no pool, or that has no room. */
void *spw_torch_allocate(size_t size_bytes, int gpu, void *stream);

/* Until the work now on `stream` is done, only that stream gets the block again. */
void spw_torch_free(void *block, size_t size_bytes, int gpu, void *stream);

#pragma GCC visibility pop

#endif
