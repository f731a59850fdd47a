#include "layout/symmetry.h"

/*
 * Whether the item lives within the chosen one's lifetime, and is sure to be no lower than `floor`.
 */
static bool is_stacked(const struct spw_trail *trail, uint32_t number,
                       const struct spw_item *chosen, uint64_t floor)
{
    const struct spw_item *item = &trail->problem->items[number];

    return item->first >= chosen->first && item->end <= chosen->end &&
           trail->lowest[number] >= floor;
}

void spw_skip_stacks(struct spw_premises *premises, const struct spw_trail *trail,
                     struct spw_premise *choice)
{
    const struct spw_item *items = trail->problem->items, *chosen = &items[choice->item];
    uint64_t floor = spw_align(choice->from, chosen->alignment_bytes);
    uint64_t way_out = trail->capacity_bytes + 1;

    if (!spw_item_can_sink(trail->problem, chosen) ||
        spw_obstacles_meet(&trail->obstacles, choice->item))
        return;
    for (uint32_t i = 0; i < premises->count; i++) {
        uint32_t other = premises->list[i].item;

        if (SPW_MEET(&items[other], chosen) && !is_stacked(trail, other, chosen, floor))
            way_out = spw_min(way_out, trail->lowest[other] + items[other].size_bytes);
    }
    if (way_out <= choice->to)
        return;

    choice->to = way_out;
    for (uint32_t i = 0; i < premises->count; i++) {
        uint32_t other = premises->list[i].item;

        if (SPW_MEET(&items[other], chosen))
            spw_assume(premises, other,
                       is_stacked(trail, other, chosen, floor)
                           ? floor
                           : spw_excess(way_out, items[other].size_bytes));
    }
}

static bool have_one_lifetime(const struct spw_item *a, const struct spw_item *b)
{
    return a->first == b->first && a->end == b->end;
}

/* The items that could change places with this one in any layout, and can now go as low. */
static uint32_t find_twins(const struct spw_trail *trail, uint32_t number,
                           uint32_t twins[SPW_MAX_TWINS])
{
    const struct spw_item *items = trail->problem->items, *item = &items[number];
    uint32_t count = 0, other = number;

    if (trail->problem->has_windows || item->piece_count > 1)
        return 0;
    while (other && have_one_lifetime(&items[other - 1], item))
        other--;
    for (; other < trail->problem->item_count && have_one_lifetime(&items[other], item); other++)
        if (other != number && count < SPW_MAX_TWINS && items[other].piece_count == 1 &&
            items[other].size_bytes == item->size_bytes &&
            items[other].alignment_bytes == item->alignment_bytes &&
            trail->lowest[other] == trail->lowest[number])
            twins[count++] = other;
    return count;
}

uint32_t spw_enlist_twins(struct spw_premises *premises, const struct spw_trail *trail,
                          struct spw_premise *choice, uint32_t twins[SPW_MAX_TWINS])
{
    uint32_t count = find_twins(trail, choice->item, twins);

    for (uint32_t i = 0; i < count; i++)
        choice->from = spw_max(choice->from, spw_assume(premises, twins[i], 0)->from);
    for (uint32_t i = 0; i < count; i++)
        spw_assume(premises, twins[i], choice->from);
    return count;
}
