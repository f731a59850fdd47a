/* Allocating and freeing: from the thread's cache where that can be, and else under the lock. */
#include <inttypes.h>

#include "base/sized.h"
#include "pool/blocks.h"
#include "pool/sanitizer.h"
#include "pool/waiting.h"

/* The struct's first published size. It only grows. */
enum { FIRST_ALLOCATION_BYTES = 40 };

static bool is_usable(const struct spw_pool *pool)
{
    return pool && pool->process_epoch == spw_process_epoch();
}

static uint64_t pop(struct spw_pool *pool, uint64_t size_bytes, uint64_t requested_bytes,
                    uint32_t holder)
{
    unsigned size_class = spw_small_class(size_bytes);

    return spw_thread_cache_pop(&pool->caches, size_class,
                                spw_make_label(requested_bytes, size_class, holder));
}

int spw_pool_serve(struct spw_pool *pool, const struct spw_need *need, void **block)
{
    struct spw_shape shape = spw_shape_of(pool, need);
    uint64_t address =
        shape.is_small ? pop(pool, shape.size_bytes, need->size_bytes, need->holder) : 0;

    *block = NULL;
    if (!address) {
        spw_latch_lock(&pool->lock);
        int status = pool->line.root ? -EAGAIN : spw_blocks_place(pool, need, &address);
        if (SPW_UNLIKELY(spw_lacks_room(status)))
            status = spw_pool_wait_for_room(pool, need, &address);
        spw_latch_unlock(&pool->lock);
        if (status)
            return status;
    }
    spw_sanitizer_allow(pool->is_watched, address, need->size_bytes);
    *block = (void *)address;
    return 0;
}

static int read_allocation(const struct spw_pool *pool, const struct spw_allocation *allocation,
                           struct spw_need *need)
{
    struct spw_allocation own;

    if (allocation->struct_size != sizeof own) {
        int status = spw_sized_read(&own, sizeof own, allocation, FIRST_ALLOCATION_BYTES);

        if (status)
            return status;
        allocation = &own;
    }
    if (allocation->alignment_bytes & (allocation->alignment_bytes - 1))
        return spw_fail(-EINVAL, "the alignment %" PRIu64 " is not a power of two",
                        allocation->alignment_bytes);
    if (allocation->holder >= atomic_load_explicit(&pool->holder_count, memory_order_relaxed))
        return spw_fail(-EINVAL, "%" PRIu64 " is not a holder of this pool", allocation->holder);

    need->alignment_bytes = spw_max(allocation->alignment_bytes, SPW_UNIT_BYTES);
    need->timeout_ns = allocation->timeout_ns;
    need->holder = (uint32_t)allocation->holder;
    if (allocation->stream)
        need->lane = spw_lane_of(pool->device, allocation->stream);
    return 0;
}

static __attribute__((noinline)) int allocate_in_full(spw_pool *pool, uint64_t size_bytes,
                                                      const struct spw_allocation *allocation,
                                                      void **block)
{
    struct spw_need need = {.size_bytes = size_bytes, .alignment_bytes = SPW_UNIT_BYTES};

    if (block)
        *block = NULL;
    if (!pool || !block)
        return spw_fail(-EINVAL, "spw_pool_allocate() was given NULL");
    if (!is_usable(pool))
        return spw_pool_check_process(pool);

    int status = allocation ? read_allocation(pool, allocation, &need) : 0;
    return status || !size_bytes ? status : spw_pool_serve(pool, &need, block);
}

int spw_pool_allocate(spw_pool *pool, uint64_t size_bytes, const struct spw_allocation *allocation,
                      void **block)
{
    if (SPW_LIKELY(is_usable(pool) && block && !allocation &&
                   size_bytes - 1 < pool->cacheable_bytes)) {
        *block = (void *)pop(pool, size_bytes, size_bytes, 0);
        if (SPW_LIKELY(*block))
            return 0;
    }
    return allocate_in_full(pool, size_bytes, allocation, block);
}

static __attribute__((noinline)) int free_under_lock(spw_pool *pool, uint64_t address)
{
    if (!address)
        return 0;
    if (!is_usable(pool))
        return pool ? spw_pool_check_process(pool)
                    : spw_fail(-EINVAL, "spw_pool_free() was given NULL");

    spw_latch_lock(&pool->lock);
    int status = spw_blocks_free(pool, address);
    spw_latch_unlock(&pool->lock);
    return status;
}

static __attribute__((noinline)) int free_small(spw_pool *pool, struct spw_small_block block,
                                                uint32_t label)
{
    unsigned size_class = spw_label_class(label);

    if (!label)
        return free_under_lock(pool, block.address);
    if (spw_label_is_cacheable(label)) {
        spw_sanitizer_forbid(pool->is_watched, block.address, spw_class_bytes(size_class));
        if (spw_thread_cache_push(&pool->caches, size_class, block))
            return 0;
    }
    spw_latch_lock(&pool->lock);
    spw_blocks_free_small(pool, block.address, size_class);
    spw_latch_unlock(&pool->lock);
    return 0;
}

int spw_pool_free(spw_pool *pool, void *block)
{
    struct spw_small_block small = {.address = (uintptr_t)block};

    if (!is_usable(pool) || !(small.label = spw_label_at(&pool->slabs.map, small.address)))
        return free_under_lock(pool, small.address);

    uint32_t label = atomic_exchange_explicit(small.label, 0, memory_order_relaxed);
    if (SPW_LIKELY(spw_label_is_cacheable(label) && !pool->is_watched &&
                   spw_thread_cache_push(&pool->caches, spw_label_class(label), small)))
        return 0;
    return free_small(pool, small, label);
}

int spw_pool_block_size(spw_pool *pool, const void *block, uint64_t *requested_bytes,
                        uint64_t *allocated_bytes)
{
    uint64_t requested = 0, allocated = 0;
    int status = pool ? spw_pool_check_process(pool) : spw_fail_null();

    if (!status && block) {
        spw_latch_lock(&pool->lock);
        status = spw_blocks_size(pool, (uintptr_t)block, &requested, &allocated);
        spw_latch_unlock(&pool->lock);
    }
    if (requested_bytes)
        *requested_bytes = requested;
    if (allocated_bytes)
        *allocated_bytes = allocated;
    return status;
}
