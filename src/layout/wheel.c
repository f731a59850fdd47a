/*
 * Squeaky wheel optimization (Joslin and Clements, 1999). A run draws scores, and lays the items
 * out lowest first. After each pass those that stuck out, or all that meet them, score higher. When
 * that stops helping, the run's best layout is upended for as long as that lowers it.
 */
#include <stdlib.h>
#include <string.h>

#include "layout/passes.h"
#include "layout/scores.h"
#include "layout/tactic.h"

enum { UPENDS_WITHOUT_GAIN = 2, STEPS_PER_SCORED = 15, MAX_SCORE = 1 << 30 };

struct wheel {
    struct spw_pass pass;
    uint32_t *scores;
    uint32_t *over_before;              /* how many sections before each one are too high */
    uint64_t *best_offsets, best_bytes; /* of this run */
    uint32_t patience, passes_left, upends_left;
    uint32_t boost;
    bool boosts_neighbours;
};

static struct spw_weights draw_weights(struct spw_random *random)
{
    struct spw_weights weights = {0};

    if (!spw_random_below(random, 4))
        return SPW_RANDOM_PICK(random, spw_safe_weights);
    weights.length = spw_random_below(random, spw_random_below(random, 4) ? SPW_ONE : SPW_ONE / 20);
    weights.size = spw_random_below(random, spw_random_below(random, 4) ? SPW_ONE : SPW_ONE / 20);
    if (spw_random_below(random, 4))
        weights.crowding = (uint32_t)SPW_ONE << spw_random_below(random, 10);
    if (spw_random_below(random, 2))
        weights.noise = (uint32_t)SPW_ONE >> spw_random_below(random, 6);
    return weights;
}

static int begin_run(struct spw_turn *turn, struct wheel *wheel)
{
    static const uint32_t patiences[] = {4, 4, 16};
    static const uint32_t boosts[] = {SPW_ONE / 2, SPW_ONE * 3 / 2, 6 * SPW_ONE};
    struct spw_random *random = &turn->random;

    wheel->boost = SPW_RANDOM_PICK(random, boosts);
    wheel->boosts_neighbours = spw_random_below(random, 4);
    wheel->patience = wheel->passes_left = SPW_RANDOM_PICK(random, patiences);
    wheel->best_bytes = UINT64_MAX;

    int status = spw_score_items(turn->problem, draw_weights(random), random, wheel->scores);
    uint32_t crown = spw_find_crown(turn->problem);
    /* At the very bottom, it is on top once the layout is upended. */
    if (crown < turn->problem->item_count && spw_random_below(random, 2))
        wheel->scores[crown] = MAX_SCORE + 1;
    turn->meter.steps += 2 * STEPS_PER_SCORED * (uint64_t)turn->problem->item_count;
    return status;
}

static void count_sections_over(const struct spw_problem *problem, struct wheel *wheel,
                                uint64_t limit_bytes)
{
    uint32_t reach = 0, item = 0;

    for (uint32_t section = 0; section < problem->section_count; section++) {
        for (; item < problem->item_count && problem->items[item].first == section; item++)
            if (wheel->pass.offsets[item] + problem->items[item].size_bytes > limit_bytes)
                reach = (uint32_t)spw_max(reach, problem->items[item].end);
        wheel->over_before[section + 1] = wheel->over_before[section] + (section < reach);
    }
}

static void boost(struct spw_turn *turn, struct wheel *wheel)
{
    const struct spw_problem *problem = turn->problem;
    uint64_t limit_bytes = turn->goal_bytes + spw_excess(turn->height_bytes, turn->goal_bytes) / 2;

    count_sections_over(problem, wheel, limit_bytes);
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[i];
        bool squeaks = wheel->boosts_neighbours
                           ? wheel->over_before[item->end] != wheel->over_before[item->first]
                           : wheel->pass.offsets[i] + item->size_bytes > limit_bytes;

        if (squeaks && wheel->scores[i] < MAX_SCORE - wheel->boost)
            wheel->scores[i] += spw_random_below(&turn->random, wheel->boost);
    }
    turn->meter.steps += STEPS_PER_SCORED * (uint64_t)problem->item_count;
}

static int spin(struct spw_turn *turn, struct wheel *wheel)
{
    size_t layout_bytes = turn->problem->item_count * sizeof *wheel->best_offsets;
    int status = spw_pass_lowest_first(&wheel->pass, wheel->scores);
    if (status)
        return status;

    uint64_t height_bytes = spw_turn_offer(turn, wheel->pass.offsets);
    if (height_bytes < wheel->best_bytes) {
        wheel->best_bytes = height_bytes;
        wheel->passes_left = wheel->patience;
        memcpy(wheel->best_offsets, wheel->pass.offsets, layout_bytes);
    }
    if (--wheel->passes_left) {
        boost(turn, wheel);
        return 0;
    }
    if (!spw_pass_can_drop(&wheel->pass))
        return 0;
    /* Upending costs several passes, so a run that ended far above the best seldom gets it. */
    uint64_t gap_bytes = spw_excess(turn->height_bytes, turn->goal_bytes);
    if (wheel->best_bytes - turn->height_bytes <= gap_bytes ||
        !spw_random_below(&turn->random, 4)) {
        wheel->upends_left = UPENDS_WITHOUT_GAIN;
        memcpy(wheel->pass.offsets, wheel->best_offsets, layout_bytes);
    }
    return 0;
}

static int upend(struct spw_turn *turn, struct wheel *wheel)
{
    int status = spw_pass_upend(&wheel->pass);
    if (status)
        return status;

    uint64_t height_bytes = spw_turn_offer(turn, wheel->pass.offsets);
    wheel->upends_left--;
    if (height_bytes < wheel->best_bytes) {
        wheel->best_bytes = height_bytes;
        wheel->upends_left = UPENDS_WITHOUT_GAIN;
    }
    return 0;
}

static int create(struct spw_turn *turn)
{
    const struct spw_problem *problem = turn->problem;
    struct wheel *wheel = turn->state = spw_allocate(1, sizeof *wheel);

    if (!wheel)
        return -ENOMEM;
    wheel->pass.problem = problem;
    wheel->scores = spw_allocate(problem->item_count, sizeof *wheel->scores);
    wheel->over_before = spw_allocate(problem->section_count + 1, sizeof *wheel->over_before);
    wheel->best_offsets = spw_allocate(problem->item_count, sizeof *wheel->best_offsets);
    if (!wheel->scores || !wheel->over_before || !wheel->best_offsets)
        return -ENOMEM;
    return spw_pass_init(&wheel->pass, problem->item_count, &turn->meter);
}

static int play(struct spw_turn *turn)
{
    int status = turn->state ? 0 : create(turn);
    struct wheel *wheel = turn->state;

    while (!status && spw_turn_goes_on(turn))
        status = wheel->passes_left   ? spin(turn, wheel)
                 : wheel->upends_left ? upend(turn, wheel)
                                      : begin_run(turn, wheel);
    return status;
}

static void forget(void *state)
{
    struct wheel *wheel = state;

    spw_pass_free(&wheel->pass);
    free(wheel->scores);
    free(wheel->over_before);
    free(wheel->best_offsets);
    free(wheel);
}

const struct spw_tactic spw_squeaky_wheel = {play, forget};
