/* Quick seatings: a division of the compute tier into homes and a window, and a walk through that.
 */
#ifndef SPW_PLAN_RECIPES_H
#define SPW_PLAN_RECIPES_H

#include "plan/contest.h"
#include "plan/short_lived.h"

/* Tries to have everything stay put. */
int spw_enter_resident(struct spw_contest *contest, struct spw_short_lived *layout);

/* Tries ever barer windows until one fits, however long that takes. */
int spw_enter_first_fit(struct spw_contest *contest, struct spw_short_lived *layout);

/* Tries a range of windows with the leader's stowage, while the contest is open. */
int spw_enter_windows(struct spw_contest *contest, struct spw_short_lived *layout);

/* Starts a seating in which tensors swap. Returns 1 if its window cannot hold the largest step. */
int spw_seat_bound_tensors(const struct spw_brief *brief, enum spw_statics statics,
                           struct spw_short_lived *layout, struct spw_seating *seating);

/* The least window in which all that has no slot can swap. */
uint64_t spw_least_window_bytes(const struct spw_seating *seating);

#endif
