/* Chooses the tier in which const, state and output tensors rest, and where spills go. */
#ifndef SPW_PLAN_HOMES_H
#define SPW_PLAN_HOMES_H

#include "plan/draft.h"

/* Gives homes in `tier`, within `room_bytes`, to the homeless tensors that gain most by it. */
int spw_settle_homes(struct spw_draft *draft, enum spw_tier tier, uint64_t room_bytes);

/*
 * Places the spills and the remaining homes below the compute tier, and replaces the stand-ins.
 * The lowest tier takes all that is left, even beyond its budget.
 */
int spw_place_below(struct spw_draft *draft);

#endif
