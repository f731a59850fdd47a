#include "base/latch.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/thread.h"

#define LONGEST_SLEEP_NS SPW_NS_PER_MS

/* Pauses double between looks, which leaves the holder its cache lines. */
enum { MOST_PAUSES = 128 };

static void sleep_while(_Atomic uint32_t *word, uint32_t value, uint64_t deadline_ns)
{
    struct timespec deadline = spw_timespec(deadline_ns);

    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, &deadline, NULL,
            FUTEX_BITSET_MATCH_ANY);
}

static void wake(_Atomic uint32_t *word, int count)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static bool spin(struct spw_latch *latch)
{
    for (unsigned pauses = 1; pauses <= MOST_PAUSES; pauses *= 2) {
        for (unsigned i = 0; i < pauses; i++)
            relax();
        if (!atomic_load_explicit(&latch->is_held, memory_order_relaxed) &&
            !atomic_exchange_explicit(&latch->is_held, 1, memory_order_acquire))
            return true;
    }
    return false;
}

/* The flag is taken down by whoever wakes a sleeper, so that later unlocks make no system call. */
void spw_latch_contend(struct spw_latch *latch)
{
    if (spin(latch))
        return;
    do {
        latch->has_sleepers = 1;
        sleep_while(&latch->is_held, 1, spw_deadline(LONGEST_SLEEP_NS));
    } while (!spin(latch));
    latch->has_sleepers = 1; /* there may be more, and this thread's unlock must pass the turn on */
}

void spw_latch_wake_sleeper(struct spw_latch *latch)
{
    if (atomic_exchange(&latch->has_sleepers, 0))
        wake(&latch->is_held, 1);
}

void spw_latch_wait(struct spw_latch *latch, uint64_t deadline_ns)
{
    uint32_t signals = latch->signals;

    spw_latch_unlock(latch);
    sleep_while(&latch->signals, signals, deadline_ns);
    spw_latch_lock(latch);
}

void spw_latch_broadcast(struct spw_latch *latch)
{
    latch->signals++;
    wake(&latch->signals, INT_MAX);
}
