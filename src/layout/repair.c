/* Large neighbourhood search: lays the items around the highest one out anew, a little lower. */
#include <stdlib.h>
#include <string.h>

#include "layout/passes.h"
#include "layout/patch.h"
#include "layout/search.h"
#include "layout/tactic.h"

enum {
    MIN_FREE = 16,
    MAX_FREE = 512,
    NEARBY = 8 * MAX_FREE, /* items on each side, in order of birth, that may be freed */
    PATIENCE_STEPS = 100,  /* per pair of free items */
    FAILURES_PER_UPEND = 8,
    STEPS_PER_NEARBY = 20,
};

struct repair {
    struct spw_pass pass; /* its offsets wander on from the best layout, never higher */
    uint64_t height_bytes;
    uint32_t free_items[MAX_FREE];
    uint32_t free_count; /* grows while patches are too tight, shrinks while too hard */
    uint32_t failure_count;
};

static uint32_t find_highest(const struct spw_problem *problem, const uint64_t *offsets,
                             struct spw_random *random)
{
    uint32_t highest = 0, ties = 0;
    uint64_t most_bytes = 0;

    for (uint32_t i = 0; i < problem->item_count; i++) {
        uint64_t top = offsets[i] + problem->items[i].size_bytes;

        if (top < most_bytes || problem->items[i].offset_kind == SPW_OFFSET_FIXED)
            continue;
        ties = top > most_bytes ? 1 : ties + 1;
        most_bytes = top;
        if (!spw_random_below(random, ties))
            highest = i;
    }
    return highest;
}

/* Frees the items above the floor that stick out least on either side of the centre. */
static uint32_t free_around(struct spw_turn *turn, struct repair *repair, uint32_t centre,
                            uint64_t floor_bytes)
{
    const struct spw_item *items = turn->problem->items;
    struct spw_keyed *nearest = repair->pass.order;
    uint64_t early_cost = 1 + spw_random_below(&turn->random, 7), late_cost = 8 - early_cost;
    uint32_t end = (uint32_t)spw_min(centre + NEARBY, turn->problem->item_count), count = 0;

    for (uint32_t i = (uint32_t)spw_excess(centre, NEARBY); i < end; i++) {
        uint64_t distance = spw_max(early_cost * spw_excess(items[centre].first, items[i].first),
                                    late_cost * spw_excess(items[i].end, items[centre].end));

        if (repair->pass.offsets[i] >= floor_bytes && items[i].offset_kind != SPW_OFFSET_FIXED)
            nearest[count++] = (struct spw_keyed){i == centre ? 0 : distance + 1, i};
    }
    turn->meter.steps += STEPS_PER_NEARBY * count;
    spw_sort(nearest, count);
    count = (uint32_t)spw_min(count, repair->free_count);
    for (uint32_t i = 0; i < count; i++)
        nearest[i].key = nearest[i].index;
    spw_sort(nearest, count);
    for (uint32_t i = 0; i < count; i++)
        repair->free_items[i] = nearest[i].index;
    return count;
}

static int try_patch(struct spw_turn *turn, struct repair *repair)
{
    static const uint8_t halvings[] = {0, 1, 2, 3, 4, 6, 63};
    static const uint8_t floor_eighths[] = {0, 0, 0, 2, 4, 6, 7};
    const struct spw_problem *problem = turn->problem;
    uint64_t *offsets = repair->pass.offsets;
    uint32_t centre = find_highest(problem, offsets, &turn->random);
    uint64_t step_bytes =
        (repair->height_bytes - turn->goal_bytes) >> SPW_RANDOM_PICK(&turn->random, halvings);
    struct spw_patch patch = {.items = repair->free_items};

    patch.floor_bytes = spw_round_down(
        offsets[centre] / 8 * SPW_RANDOM_PICK(&turn->random, floor_eighths), problem->grain_bytes);
    patch.capacity_bytes =
        spw_round_down(repair->height_bytes - spw_max(step_bytes, 1), problem->grain_bytes);
    patch.seed = spw_random_next(&turn->random);
    patch.item_count = free_around(turn, repair, centre, patch.floor_bytes);
    patch.patience_steps = PATIENCE_STEPS * (uint64_t)repair->free_count * repair->free_count;

    int verdict = spw_patch_solve(&patch, problem, offsets, &turn->meter);
    if (verdict == SPW_IMPOSSIBLE)
        repair->free_count = (uint32_t)spw_min(repair->free_count * 9 / 8, MAX_FREE);
    if (verdict == SPW_UNDECIDED)
        repair->free_count = (uint32_t)spw_max(repair->free_count * 7 / 8, MIN_FREE);
    return verdict;
}

static int create(struct spw_turn *turn)
{
    struct repair *repair = turn->state = spw_allocate(1, sizeof *repair);

    if (!repair)
        return -ENOMEM;
    repair->pass.problem = turn->problem;
    repair->height_bytes = UINT64_MAX;
    repair->free_count = 4 * MIN_FREE;
    return spw_pass_init(&repair->pass, turn->problem->item_count, &turn->meter);
}

static int play(struct spw_turn *turn)
{
    int status = turn->state ? 0 : create(turn);
    struct repair *repair = turn->state;

    if (!status && turn->height_bytes < repair->height_bytes) {
        repair->height_bytes = turn->height_bytes;
        memcpy(repair->pass.offsets, turn->offsets,
               turn->problem->item_count * sizeof *turn->offsets);
    }
    while (status >= 0 && spw_turn_goes_on(turn)) {
        status = try_patch(turn, repair);
        if (status == SPW_FOUND)
            repair->failure_count = 0;
        else if (status >= 0 && ++repair->failure_count % FAILURES_PER_UPEND == 0 &&
                 spw_pass_can_drop(&repair->pass))
            status = spw_pass_upend(&repair->pass);
        if (status >= 0)
            repair->height_bytes = spw_turn_offer(turn, repair->pass.offsets);
    }
    return status < 0 ? status : 0;
}

static void forget(void *state)
{
    spw_pass_free(&((struct repair *)state)->pass);
    free(state);
}

const struct spw_tactic spw_repair = {play, forget};
