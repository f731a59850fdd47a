/* Searches for better seatings, by planning absences and then seats that allow them. */
#ifndef SPW_PLAN_REFINE_H
#define SPW_PLAN_REFINE_H

#include "plan/contest.h"
#include "plan/short_lived.h"

/* Goes on while the contest is open and the search gains. */
int spw_refine(struct spw_contest *contest, struct spw_short_lived *layout);

#endif
