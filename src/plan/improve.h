/* Improves a plan against the simulator, until the contest closes or nothing more is gained. */
#ifndef SPW_PLAN_IMPROVE_H
#define SPW_PLAN_IMPROVE_H

#include "plan/contest.h"

/* The contest has a leader. Unless time runs out, the result is the same on every run. */
int spw_improve(struct spw_contest *contest);

#endif
