/* Finds the latest version of a tensor in a run that has come to rest. */
#ifndef SPW_PLAN_WHEREABOUTS_H
#define SPW_PLAN_WHEREABOUTS_H

#include "plan/progress.h"

/* The operations that touch each tensor that swaps, in order. All zero can be freed. */
struct spw_whereabouts {
    uint32_t *first_ops; /* by tensor, and then their count */
    uint32_t *ops;
};

int spw_whereabouts_init(struct spw_whereabouts *whereabouts, const struct spw_schedule *schedule);
void spw_whereabouts_free(struct spw_whereabouts *whereabouts);

/*
 * Where a tensor's bytes from `offset_bytes` on are, for as far as they lie end to end, when no
 * copy is moving and `steps_run` steps of the latest iteration have ended. Copies may have failed.
 * A tensor without a home must be one that a later step of this iteration reads.
 */
struct spw_piece spw_find_latest(const struct spw_whereabouts *whereabouts,
                                 const struct spw_progress *progress, uint32_t steps_run,
                                 uint32_t tensor, uint64_t offset_bytes);

#endif
