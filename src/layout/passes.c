#include "layout/passes.h"

#include <stdlib.h>

#include "layout/occupancy.h"
#include "layout/skyline.h"

enum { STEPS_PER_SORTED = 30 };

int spw_pass_init(struct spw_pass *pass, uint32_t item_count, struct spw_meter *meter)
{
    pass->order = spw_sortable(item_count);
    pass->offsets = spw_allocate(item_count, sizeof *pass->offsets);
    pass->meter = meter;
    return pass->order && pass->offsets ? 0 : -ENOMEM;
}

void spw_pass_free(struct spw_pass *pass)
{
    free(pass->order);
    free(pass->offsets);
}

static void sort(struct spw_pass *pass)
{
    spw_sort(pass->order, pass->problem->item_count);
    pass->meter->steps += STEPS_PER_SORTED * (uint64_t)pass->problem->item_count;
}

/* First fit in the order of the keys, around the fixed items. */
static int fit_by_keys(struct spw_pass *pass, bool follows_hints)
{
    const struct spw_problem *problem = pass->problem;
    struct spw_occupancy occupancy;
    int status = spw_occupancy_init(&occupancy, problem, pass->meter);

    sort(pass);
    for (uint32_t i = 0; !status && problem->has_fixed && i < problem->item_count; i++) {
        if (problem->items[i].offset_kind == SPW_OFFSET_FIXED) {
            pass->offsets[i] = problem->items[i].offset_bytes;
            status = spw_occupancy_take(&occupancy, &problem->items[i], pass->offsets[i]);
        }
    }
    for (uint32_t i = 0; !status && i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[pass->order[i].index];
        uint64_t *offset = &pass->offsets[pass->order[i].index];

        if (item->offset_kind == SPW_OFFSET_FIXED)
            continue;
        *offset = follows_hints ? item->offset_bytes : 0;
        status = spw_occupancy_find(&occupancy, item, offset);
        if (!status)
            status = spw_occupancy_take(&occupancy, item, *offset);
        if (!status && spw_meter_interrupts(pass->meter))
            status = -EINTR;
    }
    spw_occupancy_free(&occupancy);
    return status;
}

int spw_pass_lowest_first(struct spw_pass *pass, const uint32_t *scores)
{
    const struct spw_problem *problem = pass->problem;

    if (scores) {
        for (uint32_t i = 0; i < problem->item_count; i++)
            pass->order[i] = (struct spw_keyed){~scores[i], i};
        sort(pass);
    }
    int status = spw_fill_skyline(problem, scores ? pass->order : NULL, pass->offsets, pass->meter);
    if (status || !(problem->has_fixed || problem->has_gaps || problem->has_windows))
        return status;

    for (uint32_t i = 0; i < problem->item_count; i++)
        pass->order[i] = (struct spw_keyed){pass->offsets[i], i};
    return fit_by_keys(pass, false);
}

static int fit_by_size(struct spw_pass *pass, bool follows_hints)
{
    const struct spw_problem *problem = pass->problem;

    for (uint32_t i = 0; i < problem->item_count; i++)
        pass->order[i] = (struct spw_keyed){problem->items[i].buffer, i};
    sort(pass);
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[pass->order[i].index];
        bool hinted = follows_hints && item->offset_kind == SPW_OFFSET_HINT;

        pass->order[i].key = hinted ? item->offset_bytes : ~item->size_bytes;
    }
    return fit_by_keys(pass, follows_hints);
}

int spw_pass_largest_first(struct spw_pass *pass)
{
    return fit_by_size(pass, false);
}

int spw_pass_hinted_first(struct spw_pass *pass)
{
    return fit_by_size(pass, true);
}

int spw_pass_upend(struct spw_pass *pass)
{
    for (uint32_t i = 0; i < pass->problem->item_count; i++)
        pass->order[i] =
            (struct spw_keyed){~(pass->offsets[i] + pass->problem->items[i].size_bytes), i};
    return fit_by_keys(pass, false);
}
