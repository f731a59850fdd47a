/* A way to improve a part's layout, in turns of bounded work. */
#ifndef SPW_LAYOUT_TACTIC_H
#define SPW_LAYOUT_TACTIC_H

#include "base/random.h"
#include "layout/meter.h"
#include "layout/problem.h"

/* All that a tactic sees. It keeps `state`, `meter` and `random` from one turn to the next. */
struct spw_turn {
    const struct spw_problem *problem;
    uint64_t *offsets;     /* the best layout so far, which the tactic replaces with a lower one */
    uint64_t height_bytes; /* of `offsets` */
    uint64_t goal_bytes;   /* low enough */
    uint64_t proved_bytes; /* no lower layout exists or is of use; the tactic may raise it */
    uint64_t until_steps;
    struct spw_meter meter;
    struct spw_random random;
    void *state; /* NULL in the first turn on a part */
};

struct spw_tactic {
    int (*play)(struct spw_turn *turn);
    void (*forget)(void *state); /* is not given NULL */
};

/* The exact search, aimed at the goal or at heights between that and the best. */
extern const struct spw_tactic spw_search_for_goal, spw_search_downwards;

/* Whole layouts, again and again, giving way to whatever stuck out of the last. */
extern const struct spw_tactic spw_squeaky_wheel;

/* The exact search on the items around the highest one, with all others fixed. */
extern const struct spw_tactic spw_repair;

/* Takes the layout if it is lower than the turn's. Returns its height. */
static inline uint64_t spw_turn_offer(struct spw_turn *turn, const uint64_t *offsets)
{
    turn->meter.steps += 2 * (uint64_t)turn->problem->item_count;
    return spw_problem_keep_lower(turn->problem, offsets, turn->offsets, &turn->height_bytes);
}

static inline bool spw_turn_goes_on(const struct spw_turn *turn)
{
    return turn->meter.steps < turn->until_steps &&
           turn->height_bytes > spw_max(turn->goal_bytes, turn->proved_bytes) &&
           !spw_alarm_rings(turn->meter.alarm);
}

#endif
