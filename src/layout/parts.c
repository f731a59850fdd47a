#include "layout/parts.h"

#include <stdlib.h>
#include <string.h>

/* Marks each item that a later one starts in and outlives. The first to outlive it decides. */
static void mark_crossed(const struct spw_problem *whole, uint32_t *stack, bool *crossed)
{
    const struct spw_item *items = whole->items;
    size_t depth = 0;

    for (uint32_t i = 0; i < whole->item_count; i++) {
        for (; depth && items[stack[depth - 1]].end < items[i].end; depth--)
            crossed[stack[depth - 1]] = items[i].first < items[stack[depth - 1]].end;
        stack[depth++] = i;
    }
}

/* The part that starts with item `first`, and takes in all that is chained to it. */
static struct spw_part carve(struct spw_problem *whole, uint32_t first, uint64_t base_bytes)
{
    struct spw_part part = {.problem = *whole, .base_bytes = base_bytes};
    struct spw_item *item = &whole->items[first], *end = whole->items + whole->item_count;
    uint32_t origin = item->first, reach = item->end;

    for (; item != end && item->first < reach; item++) {
        reach = (uint32_t)spw_max(reach, item->end);
        item->first -= origin;
        item->end -= origin;
        for (uint32_t i = 0; origin && i < item->piece_count; i++) {
            whole->pieces[item->first_piece + i].first -= origin;
            whole->pieces[item->first_piece + i].end -= origin;
        }
    }
    for (uint32_t section = origin; section < reach; section++)
        whole->live_bytes[section] -= base_bytes;

    part.problem.items += first;
    part.problem.item_count = (uint32_t)(item - part.problem.items);
    part.problem.live_bytes += origin;
    part.problem.section_count = reach - origin;
    part.height_bytes = UINT64_MAX;
    return part;
}

int spw_parts_split(struct spw_parts *parts, struct spw_problem *whole, uint64_t *offsets)
{
    uint32_t *beneath = spw_allocate(whole->item_count, sizeof *beneath);
    bool *crossed = spw_allocate(whole->item_count, sizeof *crossed);
    bool may_sink = !whole->has_fixed && !whole->has_hints;
    int status = beneath && crossed ? 0 : -ENOMEM;
    uint64_t base_bytes = 0;
    size_t depth = 0;

    if (!status)
        mark_crossed(whole, beneath, crossed);
    for (uint32_t i = 0; !status && i < whole->item_count;) {
        const struct spw_item *item = &whole->items[i];

        while (depth && whole->items[beneath[depth - 1]].end <= item->first)
            base_bytes = offsets[beneath[--depth]];
        if (may_sink && !crossed[i] && spw_item_can_sink(whole, item)) {
            offsets[i] = base_bytes;
            base_bytes += item->size_bytes;
            beneath[depth++] = i++;
        } else {
            struct spw_part part = carve(whole, i, base_bytes);

            part.offsets = &offsets[i];
            i += part.problem.item_count;
            status = SPW_ARRAY_PUSH(&parts->list, part);
        }
    }
    free(beneath);
    free(crossed);
    return status;
}

void spw_parts_join(struct spw_parts *parts)
{
    for (size_t i = 0; i < parts->list.count; i++) {
        const struct spw_part *part = &parts->list.items[i];

        for (uint32_t item = 0; item < part->problem.item_count; item++)
            part->offsets[item] += part->base_bytes;
    }
    free(parts->list.items);
}

void spw_part_offer(struct spw_part *part, const uint64_t *offsets)
{
    uint64_t height_bytes = spw_problem_height(&part->problem, offsets);

    if (height_bytes < part->height_bytes) {
        part->height_bytes = height_bytes;
        memcpy(part->offsets, offsets, part->problem.item_count * sizeof *offsets);
    }
}
