/* Keeping count of all that the mover and its users have yet to finish. */
#include "base/thread.h"
#include "transfer/chunk.h"

void spw_mover_expect(struct spw_mover *mover)
{
    mover->expected_count++;
}

void spw_mover_stop_expecting(struct spw_mover *mover)
{
    mover->expected_count--;
}

void spw_mover_enter_call(struct spw_mover *mover, struct spw_blocking_call *call, const char *path)
{
    spw_mover_expect(mover);
    pthread_mutex_lock(&mover->lock);
    *call = (struct spw_blocking_call){path, spw_now_ns(), mover->calls};
    mover->calls = call;
    pthread_mutex_unlock(&mover->lock);
}

void spw_mover_leave_call(struct spw_mover *mover, struct spw_blocking_call *call)
{
    struct spw_blocking_call **link = &mover->calls;

    pthread_mutex_lock(&mover->lock);
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    pthread_mutex_unlock(&mover->lock);
    spw_mover_stop_expecting(mover);
}

/* It naps, so that no transfer has to wake anybody for so rare a wait. */
int spw_mover_await_idle(struct spw_mover *mover, uint64_t deadline_ns)
{
    while (mover->expected_count) {
        uint64_t left_ns = spw_time_left(deadline_ns);
        struct timespec nap = spw_timespec(spw_min(left_ns, SPW_NS_PER_MS / 4));

        if (!left_ns)
            return spw_mover_blame_stall(
                mover, spw_fail(-ETIMEDOUT, "timed out waiting for all copies to end"));
        nanosleep(&nap, NULL);
    }
    return 0;
}
