/*
 * A lock for sections that mostly take less time than going to sleep would. It spins first, and
 * unlocking is a plain store. Without a barrier after that store, a thread that is just then going
 * to sleep can be missed, so sleepers also wake by themselves. All zero is unlocked.
 */
#ifndef SPW_BASE_LATCH_H
#define SPW_BASE_LATCH_H

#include <stdatomic.h>

#include "base/numbers.h"

struct spw_latch {
    _Atomic uint32_t is_held, has_sleepers;
    _Atomic uint32_t signals;
};

void spw_latch_contend(struct spw_latch *latch);
void spw_latch_wake_sleeper(struct spw_latch *latch);

static inline void spw_latch_lock(struct spw_latch *latch)
{
    if (SPW_UNLIKELY(atomic_exchange_explicit(&latch->is_held, 1, memory_order_acquire)))
        spw_latch_contend(latch);
}

/* The latch must outlive the call, even if another thread takes it meanwhile. */
static inline void spw_latch_unlock(struct spw_latch *latch)
{
    atomic_store_explicit(&latch->is_held, 0, memory_order_release);
    if (SPW_UNLIKELY(atomic_load_explicit(&latch->has_sleepers, memory_order_relaxed)))
        spw_latch_wake_sleeper(latch);
}

/* As with a condition variable. Both need the lock, and a wait may end for no reason. */
void spw_latch_wait(struct spw_latch *latch, uint64_t deadline_ns);
void spw_latch_broadcast(struct spw_latch *latch);

#endif
