/* Giving memory back when a program or pool needs it. */
#include "base/thread.h"
#include "cache/cache.h"

static void mark(struct spw_cache_slabs *slabs, const char *start, uint64_t size_bytes)
{
    for (struct spw_cache_slab *slab = NULL; (slab = spw_cache_slab_after(slabs, slab));)
        slab->is_recalled = slab->node.key < (uintptr_t)start + size_bytes &&
                            (uintptr_t)start < slab->node.key + slab->loan.reservation.size_bytes &&
                            !slab->loan.lease_count;
}

/* True if any is left that may still become empty. */
static bool repay_empty(struct spw_cache_memory *memory)
{
    bool is_any_left = false;

    for (struct spw_cache_slab *slab = spw_cache_slab_after(&memory->slabs, NULL), *next; slab;
         slab = next) {
        next = spw_cache_slab_after(&memory->slabs, slab);
        slab->is_recalled &= !slab->loan.lease_count;
        if (slab->is_recalled && !slab->used_bytes) {
            memory->cache->counts.yielded_bytes += slab->loan.reservation.size_bytes;
            spw_cache_slab_repay(&memory->slabs, slab);
        } else {
            is_any_left |= slab->is_recalled;
        }
    }
    return is_any_left;
}

/* Blocks are dropped unwritten only where that frees their slab. */
static void take_by_force(struct spw_cache_memory *memory)
{
    for (struct spw_cache_slab *slab = NULL; (slab = spw_cache_slab_after(&memory->slabs, slab));)
        slab->is_recalled &= !slab->pin_count;
    spw_memory_vacate(memory, true);
    repay_empty(memory);
}

void spw_cache_yield(struct spw_borrower *borrower, const char *start, uint64_t size_bytes,
                     uint64_t deadline_ns)
{
    struct spw_cache_memory *memory =
        SPW_CONTAINER(borrower, struct spw_cache_memory, slabs.borrower);
    struct spw_cache *cache = memory->cache;
    uint64_t left_ns = spw_time_left(deadline_ns);
    /* Writes that have begun cannot be taken back, so no new one begins in the second half. */
    uint64_t halfway_ns = deadline_ns == SPW_FOREVER ? deadline_ns : deadline_ns - left_ns / 2;

    pthread_mutex_lock(&cache->lock);
    memory->is_recalled = true;
    mark(&memory->slabs, start, size_bytes);
    if (left_ns) {
        spw_memory_vacate(memory, false);
        spw_cache_hurry(cache);
        while (repay_empty(memory) && spw_wait_until(&cache->changed, &cache->lock, halfway_ns))
            continue;
        spw_memory_vacate(memory, true);
        spw_cache_pump(cache);
        while (repay_empty(memory) && spw_wait_until(&cache->changed, &cache->lock, deadline_ns))
            continue;
        cache->hurry_count--;
    }
    take_by_force(memory);
    mark(&memory->slabs, NULL, 0);
    memory->is_recalled = false;
    spw_cache_leave(cache);
}
