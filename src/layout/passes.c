#include "layout/passes.h"

#include <stdlib.h>
#include <string.h>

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

static int take_fixed(struct spw_pass *pass, struct spw_occupancy *occupancy)
{
    int status = 0;

    for (uint32_t i = 0; !status && i < pass->problem->item_count; i++) {
        const struct spw_item *item = &pass->problem->items[pass->order[i].index];

        if (item->offset_kind == SPW_OFFSET_FIXED) {
            pass->offsets[pass->order[i].index] = item->offset_bytes;
            status = spw_occupancy_take(occupancy, item, item->offset_bytes);
            if (!status && spw_meter_interrupts(pass->meter))
                status = -EINTR;
        }
    }
    return status;
}

/* In the order of the keys, moves each item up from its offset into the first gap that holds it. */
static int fit_by_keys(struct spw_pass *pass)
{
    const struct spw_problem *problem = pass->problem;
    struct spw_occupancy occupancy;
    int status = spw_occupancy_init(&occupancy, problem, pass->meter);

    sort(pass);
    if (!status && problem->has_fixed)
        status = take_fixed(pass, &occupancy);
    for (uint32_t i = 0; !status && i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[pass->order[i].index];
        uint64_t *offset = &pass->offsets[pass->order[i].index];

        if (item->offset_kind == SPW_OFFSET_FIXED)
            continue;
        status = spw_occupancy_find(&occupancy, item, offset);
        if (!status)
            status = spw_occupancy_take(&occupancy, item, *offset);
        if (!status && spw_meter_interrupts(pass->meter))
            status = -EINTR;
    }
    spw_occupancy_free(&occupancy);
    return status;
}

static int drop_by_keys(struct spw_pass *pass)
{
    memset(pass->offsets, 0, pass->problem->item_count * sizeof *pass->offsets);
    return fit_by_keys(pass);
}

int spw_pass_earliest_first(struct spw_pass *pass, bool follows_hints)
{
    const struct spw_problem *problem = pass->problem;
    int status = spw_fill_skyline(problem, NULL, pass->offsets, pass->meter);

    if (status || !(problem->has_fixed || follows_hints))
        return status;
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[i];

        if (item->offset_kind == SPW_OFFSET_FIXED ||
            (item->offset_kind == SPW_OFFSET_HINT && follows_hints)) {
            pass->offsets[i] = item->offset_bytes;
            pass->order[i] = (struct spw_keyed){item->offset_bytes, i};
        } else {
            pass->order[i] = (struct spw_keyed){SPW_MAX_HEIGHT_BYTES + 1 + pass->offsets[i], i};
            if (problem->item_count <= SPW_FEW_ITEMS)
                pass->offsets[i] = 0;
        }
    }
    return fit_by_keys(pass);
}

int spw_pass_lowest_first(struct spw_pass *pass, const uint32_t *scores)
{
    const struct spw_problem *problem = pass->problem;

    for (uint32_t i = 0; i < problem->item_count; i++)
        pass->order[i] = (struct spw_keyed){~scores[i], i};
    sort(pass);
    int status = spw_fill_skyline(problem, pass->order, pass->offsets, pass->meter);
    if (status || !(problem->has_fixed || problem->has_gaps || problem->has_windows))
        return status;

    for (uint32_t i = 0; i < problem->item_count; i++)
        pass->order[i] = (struct spw_keyed){pass->offsets[i], i};
    return drop_by_keys(pass);
}

int spw_pass_largest_first(struct spw_pass *pass)
{
    const struct spw_problem *problem = pass->problem;

    for (uint32_t i = 0; i < problem->item_count; i++)
        pass->order[i] = (struct spw_keyed){problem->items[i].buffer, i};
    sort(pass);
    for (uint32_t i = 0; i < problem->item_count; i++)
        pass->order[i].key = ~problem->items[pass->order[i].index].size_bytes;
    return drop_by_keys(pass);
}

int spw_pass_upend(struct spw_pass *pass)
{
    for (uint32_t i = 0; i < pass->problem->item_count; i++)
        pass->order[i] =
            (struct spw_keyed){~(pass->offsets[i] + pass->problem->items[i].size_bytes), i};
    return drop_by_keys(pass);
}
