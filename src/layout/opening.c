#include "layout/opening.h"

#include <stdlib.h>

#include "layout/passes.h"
#include "layout/scores.h"

/* After the fastest pass, a small problem gets others for as long as that is still at once. */
enum { MAX_RETRIED_ITEMS = 1 << 15, RETRY_WORK = 100 };

struct opening {
    struct spw_parts *parts;
    uint64_t goal_bytes;
    struct spw_pass pass;
    uint32_t *scores;
};

static bool is_too_high(const struct opening *opening, const struct spw_part *part)
{
    return part->height_bytes > opening->goal_bytes - part->base_bytes;
}

static int try_earliest_first(struct opening *opening, bool follows_hints)
{
    for (size_t i = 0; i < opening->parts->list.count; i++) {
        struct spw_part *part = &opening->parts->list.items[i];

        if (!is_too_high(opening, part) || (follows_hints && !part->problem.has_hints))
            continue;
        opening->pass.problem = &part->problem;
        int status = spw_pass_earliest_first(&opening->pass, follows_hints);
        if (status)
            return status;
        spw_part_offer(part, opening->pass.offsets);
    }
    return 0;
}

static int try_weights(struct opening *opening, struct spw_weights weights)
{
    for (size_t i = 0; i < opening->parts->list.count; i++) {
        struct spw_part *part = &opening->parts->list.items[i];

        if (!is_too_high(opening, part))
            continue;
        opening->pass.problem = &part->problem;
        int status = spw_score_items(&part->problem, weights, NULL, opening->scores);
        if (!status)
            status = spw_pass_lowest_first(&opening->pass, opening->scores);
        if (status)
            return status;
        spw_part_offer(part, opening->pass.offsets);
    }
    return 0;
}

int spw_open_parts(struct spw_parts *parts, uint64_t goal_bytes)
{
    struct opening opening = {.parts = parts, .goal_bytes = goal_bytes};
    struct spw_meter meter = {0};
    uint32_t most_items = 0, all_items = 0;

    for (size_t i = 0; i < parts->list.count; i++) {
        most_items = (uint32_t)spw_max(most_items, parts->list.items[i].problem.item_count);
        all_items += parts->list.items[i].problem.item_count;
    }
    opening.scores = spw_allocate(most_items, sizeof *opening.scores);
    int status = opening.scores ? spw_pass_init(&opening.pass, most_items, &meter) : -ENOMEM;
    if (!status)
        status = try_earliest_first(&opening, true);
    if (!status)
        status = try_earliest_first(&opening, false);

    meter.limit_steps = meter.steps + RETRY_WORK * SPW_STEPS_PER_WORK;
    for (size_t i = 0; !status && all_items <= MAX_RETRIED_ITEMS && i < SPW_SAFE_WEIGHT_COUNT; i++)
        status = try_weights(&opening, spw_safe_weights[i]);
    spw_pass_free(&opening.pass);
    free(opening.scores);
    return status == -EINTR ? 0 : status;
}
