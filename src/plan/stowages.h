/* Tries other divisions of the host for the seating that leads a contest. */
#ifndef SPW_PLAN_STOWAGES_H
#define SPW_PLAN_STOWAGES_H

#include "base/random.h"
#include "plan/contest.h"

/* Whether the leader has the host between a device and a disk that it uses. */
bool spw_stowage_matters(const struct spw_contest *contest);

/* The usual one if the lowest tier has room to spare, and else the tight one. */
struct spw_stowage spw_first_stowage(const struct spw_brief *brief);

/* A few that span the range. A tight one is always challenged, even if the contest has closed. */
int spw_enter_stowages(struct spw_contest *contest);

/* One that is near the leader's. */
struct spw_stowage spw_vary_stowage(const struct spw_contest *contest, struct spw_random *random);

/* Mostly the same one. */
enum spw_preference spw_vary_preference(enum spw_preference preference, struct spw_random *random);

#endif
