#include "layout/opening.h"

#include <stdlib.h>

#include "layout/passes.h"
#include "layout/scores.h"

struct opening {
    struct spw_pass pass;
    uint32_t *scores;
    uint64_t goal_bytes;
    bool
        retries; /* a large problem gets only the fastest pass, and leaves the rest to the search */
};

static bool is_too_high(const struct opening *opening, const struct spw_part *part)
{
    return part->height_bytes > opening->goal_bytes - part->base_bytes;
}

static int open_part(struct opening *opening, struct spw_part *part)
{
    struct spw_pass *pass = &opening->pass;
    int status = 0;

    pass->problem = &part->problem;
    if (part->problem.has_hints && !(status = spw_pass_earliest_first(pass, true)))
        spw_part_offer(part, pass->offsets);
    if (!status && is_too_high(opening, part) && !(status = spw_pass_earliest_first(pass, false)))
        spw_part_offer(part, pass->offsets);
    for (size_t i = 0; opening->retries && i < SPW_SAFE_WEIGHT_COUNT; i++) {
        if (status || !is_too_high(opening, part))
            break;
        status = spw_score_items(&part->problem, spw_safe_weights[i], NULL, opening->scores);
        if (!status && !(status = spw_pass_lowest_first(pass, opening->scores)))
            spw_part_offer(part, pass->offsets);
    }
    return status;
}

int spw_open_parts(struct spw_parts *parts, uint64_t goal_bytes)
{
    struct spw_meter uninterrupted = {0};
    uint32_t most_items = 0, all_items = 0;

    for (size_t i = 0; i < parts->list.count; i++) {
        most_items = (uint32_t)spw_max(most_items, parts->list.items[i].problem.item_count);
        all_items += parts->list.items[i].problem.item_count;
    }
    struct opening opening = {
        .scores = spw_allocate(most_items, sizeof *opening.scores),
        .goal_bytes = goal_bytes,
        .retries = all_items <= SPW_FEW_ITEMS,
    };
    int status =
        opening.scores ? spw_pass_init(&opening.pass, most_items, &uninterrupted) : -ENOMEM;
    for (size_t i = 0; !status && i < parts->list.count; i++)
        status = open_part(&opening, &parts->list.items[i]);
    spw_pass_free(&opening.pass);
    free(opening.scores);
    return status;
}
