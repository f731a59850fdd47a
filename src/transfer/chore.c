#include "transfer/chore.h"

#include <stdio.h>

#include "base/thread.h"
#include "spillway.h"

static int work_in_sight(struct spw_chore *chore)
{
    int status = chore->work(chore->context, chore->goal);

    spw_mover_leave_call(chore->mover, &chore->call);
    return status;
}

static void *run(void *argument)
{
    struct spw_chore *chore = argument;
    int status = work_in_sight(chore);

    pthread_mutex_lock(&chore->lock);
    chore->status = status;
    snprintf(chore->message, sizeof chore->message, "%s", spw_last_error());
    chore->is_done = true;
    pthread_cond_broadcast(&chore->changed);
    pthread_mutex_unlock(&chore->lock);
    return NULL;
}

static int time_out(struct spw_mover *mover, const char *path)
{
    return spw_mover_blame_stall(
        mover, spw_fail(-ETIMEDOUT, "timed out waiting for the file system of '%.400s'", path));
}

/* The lock is held. Afterwards the work is still begun only if time ran out. */
static int collect(struct spw_chore *chore, uint64_t deadline_ns)
{
    while (!chore->is_done)
        if (!spw_wait_until(&chore->changed, &chore->lock, deadline_ns))
            return time_out(chore->mover, chore->call.path);
    pthread_join(chore->thread, NULL);
    chore->is_begun = chore->is_done = false;
    return chore->status ? spw_fail(chore->status, "%s", chore->message) : 0;
}

/* The lock is held, and this caller attends to the chore. */
static int attend(struct spw_chore *chore, struct spw_mover *mover, const char *path, uint64_t goal,
                  uint64_t deadline_ns)
{
    int status = 0;

    if (chore->is_begun) {
        status = collect(chore, deadline_ns);
        if (chore->is_begun || chore->goal == goal || (status && chore->reports_every_failure))
            return status;
    }
    chore->mover = mover;
    chore->goal = goal;
    spw_mover_enter_call(mover, &chore->call, path);
    if (deadline_ns == SPW_FOREVER) {
        pthread_mutex_unlock(&chore->lock);
        status = work_in_sight(chore);
        pthread_mutex_lock(&chore->lock);
        return status;
    }
    status = spw_thread_start(&chore->thread, "spw-chore", run, chore);
    chore->is_begun = !status;
    if (status)
        spw_mover_leave_call(mover, &chore->call);
    return status ? status : collect(chore, deadline_ns);
}

int spw_chore_do(struct spw_chore *chore, struct spw_mover *mover, const char *path, uint64_t goal,
                 uint64_t deadline_ns)
{
    bool in_time = true;
    int status;

    pthread_mutex_lock(&chore->lock);
    while (in_time && chore->is_attended)
        in_time = spw_wait_until(&chore->changed, &chore->lock, deadline_ns);
    if (in_time) {
        chore->is_attended = true;
        status = attend(chore, mover, path, goal, deadline_ns);
        chore->is_attended = false;
        pthread_cond_broadcast(&chore->changed);
    } else {
        status = time_out(mover, path);
    }
    pthread_mutex_unlock(&chore->lock);
    return status;
}

void spw_chore_end(struct spw_chore *chore)
{
    if (chore->is_begun)
        pthread_join(chore->thread, NULL);
    chore->is_begun = chore->is_done = false;
}
