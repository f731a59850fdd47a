#include "layout/passes.h"

#include <stdlib.h>

#include "layout/occupancy.h"
#include "layout/skyline.h"

enum { STEPS_PER_SORTED = 30, MAX_DROPPED_PIECES = 1 << 18 };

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

/* Takes the items of one kind in order. A hint is passed over if its place is not free. */
static int pin(struct spw_pass *pass, struct spw_occupancy *occupancy, enum spw_offset_kind kind)
{
    for (uint32_t i = 0; i < pass->problem->item_count; i++) {
        const struct spw_item *item = &pass->problem->items[pass->order[i].index];
        uint64_t offset = item->offset_bytes;

        if (item->offset_kind != kind)
            continue;
        if (kind == SPW_OFFSET_HINT && spw_occupancy_find(occupancy, item, offset, &offset))
            return -ENOMEM;
        if (offset != item->offset_bytes)
            continue;
        pass->offsets[pass->order[i].index] = offset;
        if (spw_occupancy_take(occupancy, item, offset))
            return -ENOMEM;
        if (spw_meter_interrupts(pass->meter))
            return -EINTR;
    }
    return 0;
}

/* In the order of the keys, puts each item into the lowest gap that holds it. */
static int drop_by_keys(struct spw_pass *pass)
{
    const struct spw_problem *problem = pass->problem;
    struct spw_occupancy occupancy;
    int status = spw_occupancy_init(&occupancy, problem, pass->meter);

    sort(pass);
    if (!status && problem->has_fixed)
        status = pin(pass, &occupancy, SPW_OFFSET_FIXED);
    for (uint32_t i = 0; !status && i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[pass->order[i].index];
        uint64_t *offset = &pass->offsets[pass->order[i].index];

        if (item->offset_kind == SPW_OFFSET_FIXED)
            continue;
        *offset = 0;
        status = spw_occupancy_find(&occupancy, item, UINT64_MAX, offset);
        if (!status)
            status = spw_occupancy_take(&occupancy, item, *offset);
        if (!status && spw_meter_interrupts(pass->meter))
            status = -EINTR;
    }
    spw_occupancy_free(&occupancy);
    return status;
}

static int fill_skyline(struct spw_pass *pass, const uint32_t *scores, struct spw_occupancy *pinned)
{
    if (scores) {
        for (uint32_t i = 0; i < pass->problem->item_count; i++)
            pass->order[i] = (struct spw_keyed){~scores[i], i};
        sort(pass);
    }
    return spw_fill_skyline(pass->problem, scores ? pass->order : NULL, pinned, pass->offsets,
                            pass->meter);
}

static int fill_around_pins(struct spw_pass *pass, const uint32_t *scores, bool follows_hints)
{
    const struct spw_problem *problem = pass->problem;
    struct spw_occupancy pinned;

    if (!problem->has_fixed && !follows_hints)
        return fill_skyline(pass, scores, NULL);
    for (uint32_t i = 0; i < problem->item_count; i++) {
        pass->offsets[i] = SPW_NO_OFFSET;
        pass->order[i] = (struct spw_keyed){problem->items[i].offset_bytes, i};
    }
    sort(pass);
    int status = spw_occupancy_init(&pinned, problem, pass->meter);
    if (!status)
        status = pin(pass, &pinned, SPW_OFFSET_FIXED);
    if (!status && follows_hints)
        status = pin(pass, &pinned, SPW_OFFSET_HINT);
    if (!status)
        status = fill_skyline(pass, scores, &pinned);
    spw_occupancy_free(&pinned);
    return status;
}

int spw_pass_earliest_first(struct spw_pass *pass, bool follows_hints)
{
    return fill_around_pins(pass, NULL, follows_hints);
}

int spw_pass_lowest_first(struct spw_pass *pass, const uint32_t *scores)
{
    const struct spw_problem *problem = pass->problem;
    int status = fill_around_pins(pass, scores, false);

    if (status || !(problem->has_fixed || problem->has_gaps || problem->has_windows) ||
        !spw_pass_can_drop(pass))
        return status;
    /* Into the gaps, and the holes that were left under fixed items. */
    for (uint32_t i = 0; i < problem->item_count; i++)
        pass->order[i] = (struct spw_keyed){pass->offsets[i], i};
    return drop_by_keys(pass);
}

bool spw_pass_can_drop(const struct spw_pass *pass)
{
    return spw_problem_piece_count(pass->problem) <= MAX_DROPPED_PIECES;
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
