/* How far a run of a schedule has come, and so which copies may start. Not thread-safe. */
#ifndef SPW_PLAN_PROGRESS_H
#define SPW_PLAN_PROGRESS_H

#include "plan/schedule.h"

struct spw_op_progress {
    uint64_t finished; /* iterations, so also the one that it runs for next */
    uint32_t met;      /* leading dependencies known to be met for that one */
    bool started;
};

struct spw_progress {
    const struct spw_schedule *schedule;
    struct spw_op_progress *ops;
    uint64_t begun; /* iterations; only inputs wait for this, so all else runs ahead */
};

int spw_progress_init(struct spw_progress *progress, const struct spw_schedule *schedule);
void spw_progress_free(struct spw_progress *progress);

/* Back to before the first iteration. */
void spw_progress_reset(struct spw_progress *progress);

/* Marks `op` as started and returns true, if it is idle and all that it waits for is finished. */
bool spw_progress_try_start(struct spw_progress *progress, uint32_t op);

/* Counts one more iteration of `op`. It and its successors may now be able to start. */
void spw_progress_finish(struct spw_progress *progress, uint32_t op);

static inline bool spw_dependency_met(const struct spw_progress *progress,
                                      struct spw_dependency dependency, uint64_t iteration)
{
    return progress->ops[dependency.op].finished + dependency.of_previous_iteration > iteration;
}

#endif
