/* Quick seatings: a division of the compute tier into homes and a window, and a walk through it. */
#ifndef SPW_PLAN_RECIPES_H
#define SPW_PLAN_RECIPES_H

#include "base/random.h"
#include "plan/contest.h"

struct spw_recipe {
    enum spw_statics statics;
    double window_steps; /* in units of the largest step; 0 for no more than that */
    double thrift;
    bool settles_giants; /* the few largest tensors get homes first, so the window can be less */
    enum spw_preference preference;
};

/* The best so far, which need not lead the contest. */
struct spw_cookbook {
    struct spw_recipe best;
    uint64_t best_cost_ns;
};

extern const struct spw_cookbook spw_empty_cookbook;

/* Tries to have everything stay put. */
int spw_enter_resident(struct spw_contest *contest);

/* Tries ever barer windows until one fits, however long that takes. */
int spw_enter_first_fit(struct spw_contest *contest);

/* Tries a range of recipes while the contest is open, and notes the best. */
int spw_enter_recipes(struct spw_contest *contest, struct spw_cookbook *cookbook);

/* Tries narrow windows, each with several buffers: the host can read ahead in a window's place. */
int spw_enter_buffered_recipes(struct spw_contest *contest, struct spw_cookbook *cookbook);

/* Tries one that is near the best. */
int spw_enter_varied_recipe(struct spw_contest *contest, struct spw_cookbook *cookbook,
                            struct spw_stowage stowage, struct spw_random *random);

/* Starts a seating in which tensors swap. Returns 1 if its window cannot hold the largest step. */
int spw_seat_bound_tensors(struct spw_contest *contest, enum spw_statics statics,
                           struct spw_seating *seating);

/* The least window in which all that has no slot can swap. */
uint64_t spw_least_window_bytes(const struct spw_seating *seating);

#endif
