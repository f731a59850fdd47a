#include "layout/parts.h"

#include <stdlib.h>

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

/* Item `first` and all that is chained to it in time. Its sections still count as the whole's. */
static struct spw_problem view_chain(const struct spw_problem *whole, uint32_t first)
{
    struct spw_problem chain = *whole;
    uint32_t end = first;

    chain.section_count = whole->items[first].end;
    for (; end < whole->item_count && whole->items[end].first < chain.section_count; end++)
        chain.section_count = (uint32_t)spw_max(chain.section_count, whole->items[end].end);
    chain.items += first;
    chain.item_count = end - first;
    if (whole->period_bytes > 1 || whole->has_fixed || whole->has_hints || whole->has_gaps ||
        whole->has_windows)
        spw_problem_find_traits(&chain);
    return chain;
}

static void make_standalone(struct spw_problem *chain)
{
    uint32_t origin = chain->items[0].first;

    for (uint32_t i = 0; origin && i < chain->item_count; i++) {
        struct spw_item *item = &chain->items[i];

        item->first -= origin;
        item->end -= origin;
        for (uint32_t k = 0; k < item->piece_count; k++) {
            chain->pieces[item->first_piece + k].first -= origin;
            chain->pieces[item->first_piece + k].end -= origin;
        }
    }
    chain->live_bytes += origin;
    chain->section_count -= origin;
    spw_problem_round_and_sum(chain);
}

/* `beneath` is room for the stack of items that have sunk and are still live. */
static int split_chain(struct spw_parts *parts, const struct spw_problem *chain,
                       const bool *crossed, uint32_t *beneath, uint64_t *offsets)
{
    bool may_sink = !chain->has_fixed && !chain->has_hints;
    uint64_t base_bytes = 0;
    size_t depth = 0;

    for (uint32_t i = 0; i < chain->item_count;) {
        const struct spw_item *item = &chain->items[i];

        while (depth && chain->items[beneath[depth - 1]].end <= item->first)
            base_bytes = offsets[beneath[--depth]];
        if (may_sink && !crossed[i] && spw_item_can_sink(chain, item)) {
            offsets[i] = base_bytes;
            base_bytes += item->size_bytes;
            beneath[depth++] = i++;
            continue;
        }
        struct spw_part part = {view_chain(chain, i), base_bytes, &offsets[i], UINT64_MAX};
        make_standalone(&part.problem);
        if (SPW_ARRAY_PUSH(&parts->list, part))
            return -ENOMEM;
        i += part.problem.item_count;
    }
    return 0;
}

int spw_parts_split(struct spw_parts *parts, struct spw_problem *whole, uint64_t *offsets)
{
    uint32_t *stack = spw_allocate(whole->item_count, sizeof *stack);
    bool *crossed = spw_allocate(whole->item_count, sizeof *crossed);
    int status = stack && crossed ? 0 : -ENOMEM;

    if (!status)
        mark_crossed(whole, stack, crossed);
    for (uint32_t i = 0; !status && i < whole->item_count;) {
        struct spw_problem chain = view_chain(whole, i);

        status = split_chain(parts, &chain, &crossed[i], stack, &offsets[i]);
        i += chain.item_count;
    }
    free(stack);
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
    spw_problem_keep_lower(&part->problem, offsets, part->offsets, &part->height_bytes);
}
