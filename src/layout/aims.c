/* The tactics that run the exact search on a whole part. They differ in the capacity. */
#include <stdlib.h>

#include "layout/search.h"
#include "layout/tactic.h"

/* The least work for an aim, per pair of items. It is enough to place them all some dozen times. */
enum { PATIENCE_STEPS = 200 };

struct aim {
    struct spw_search *search;
    uint64_t capacity_bytes;
    uint64_t give_up_steps;
    uint64_t count;
};

static uint64_t draw_capacity(struct spw_turn *turn)
{
    static const uint8_t halvings[] = {1, 1, 2, 2, 3, 4, 6, 63};
    uint64_t least_bytes = spw_max(turn->goal_bytes, turn->proved_bytes);
    uint64_t step_bytes =
        (turn->height_bytes - least_bytes) >> SPW_RANDOM_PICK(&turn->random, halvings);
    uint64_t capacity_bytes = turn->height_bytes - spw_max(step_bytes, 1);

    /* Part of a grain gains little, and takes a harder search. */
    uint64_t whole_bytes = spw_round_down(capacity_bytes, turn->problem->grain_bytes);
    return whole_bytes >= least_bytes ? whole_bytes : capacity_bytes;
}

static int take_aim(struct spw_turn *turn, struct aim *aim, bool at_goal)
{
    uint64_t item_count = turn->problem->item_count;

    spw_search_destroy(aim->search);
    aim->search = NULL;
    if (at_goal) {
        aim->capacity_bytes = spw_max(turn->goal_bytes, turn->proved_bytes);
        aim->give_up_steps = UINT64_MAX;
    } else {
        aim->capacity_bytes = draw_capacity(turn);
        aim->give_up_steps =
            turn->meter.steps + spw_luby(++aim->count) * PATIENCE_STEPS * item_count * item_count;
    }
    return spw_search_create(turn->problem, aim->capacity_bytes, spw_random_next(&turn->random),
                             &turn->meter, &aim->search);
}

static int play(struct spw_turn *turn, bool at_goal)
{
    if (!turn->state && !(turn->state = spw_allocate(1, sizeof(struct aim))))
        return -ENOMEM;
    struct aim *aim = turn->state;

    while (spw_turn_goes_on(turn)) {
        bool is_stale = !aim->search || turn->meter.steps >= aim->give_up_steps ||
                        aim->capacity_bytes >= turn->height_bytes ||
                        aim->capacity_bytes < turn->proved_bytes;
        int status = is_stale ? take_aim(turn, aim, at_goal) : 0;

        if (!status)
            status = spw_search_run(aim->search, spw_min(turn->until_steps, aim->give_up_steps));
        if (status < 0)
            return status;
        if (status == SPW_FOUND)
            spw_turn_offer(turn, spw_search_offsets(aim->search));
        if (status == SPW_IMPOSSIBLE)
            turn->proved_bytes = aim->capacity_bytes + 1;
        /* Proving one byte after another impossible is no way to get on. */
        if (status == SPW_IMPOSSIBLE && at_goal)
            break;
    }
    return 0;
}

static int play_for_goal(struct spw_turn *turn)
{
    return play(turn, true);
}

static int play_downwards(struct spw_turn *turn)
{
    return play(turn, false);
}

static void forget(void *state)
{
    spw_search_destroy(((struct aim *)state)->search);
    free(state);
}

const struct spw_tactic spw_search_for_goal = {play_for_goal, forget};
const struct spw_tactic spw_search_downwards = {play_downwards, forget};
