/* Tries other divisions of the host for the seating that leads a contest. */
#ifndef SPW_PLAN_STOWAGES_H
#define SPW_PLAN_STOWAGES_H

#include "base/random.h"
#include "plan/contest.h"

/* Whether the leader has the host between a device and a disk that it uses. */
bool spw_stowage_matters(const struct spw_contest *contest);

/* A few that span the range. The likeliest is tried even if the contest has closed. */
int spw_enter_stowages(struct spw_contest *contest);

/* One that is near the leader's. */
int spw_enter_varied_stowage(struct spw_contest *contest, struct spw_random *random);

#endif
