#include "layout/occupancy.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/*
 * A segment tree over the sections. A piece is entered `throughout` the few nodes that make up its
 * sections, and `somewhere` in all above them. Ranges that touch are merged, so a search
 * crosses a solid block of any number of items in one step.
 */

struct range {
    uint64_t from, to;
};

struct ranges {
    struct range *items; /* in rising order, and apart */
    uint32_t count, capacity;
};

struct spw_occupancy_node {
    struct ranges throughout, somewhere;
};

/* One piece's way up through one list. */
struct spw_occupancy_cursor {
    const struct range *next, *end;
    uint64_t from_bytes, to_bytes;
};

enum { MAX_NODES = 4 * 32, STEPS_PER_NODE = 25, STEPS_PER_RANGE = 4 };

/* The nodes that make up a piece's sections, then those that lie only partly in them. */
struct cover {
    struct spw_occupancy_node *nodes[MAX_NODES];
    size_t inside_count, count;
};

int spw_occupancy_init(struct spw_occupancy *occupancy, const struct spw_problem *problem,
                       struct spw_meter *meter)
{
    *occupancy = (struct spw_occupancy){.problem = problem, .leaf_count = 1, .meter = meter};
    while (occupancy->leaf_count < problem->section_count)
        occupancy->leaf_count *= 2;
    occupancy->nodes = spw_allocate(2 * occupancy->leaf_count, sizeof *occupancy->nodes);
    return occupancy->nodes ? 0 : -ENOMEM;
}

void spw_occupancy_free(struct spw_occupancy *occupancy)
{
    for (size_t i = 0; occupancy->nodes && i < 2 * occupancy->leaf_count; i++) {
        free(occupancy->nodes[i].throughout.items);
        free(occupancy->nodes[i].somewhere.items);
    }
    free(occupancy->nodes);
    free(occupancy->cursors.items);
}

static void find_cover(struct spw_occupancy *occupancy, const struct spw_piece *piece,
                       struct cover *cover)
{
    size_t first = occupancy->leaf_count + piece->first, end = occupancy->leaf_count + piece->end;

    cover->count = 0;
    for (size_t left = first, right = end; left < right; left /= 2, right /= 2) {
        if (left % 2)
            cover->nodes[cover->count++] = &occupancy->nodes[left++];
        if (right % 2)
            cover->nodes[cover->count++] = &occupancy->nodes[--right];
    }
    cover->inside_count = cover->count;
    for (unsigned level = 1; first >> level; level++) {
        size_t left = first >> level, right = end >> level;
        bool cuts_left = left << level != first, cuts_right = right << level != end;

        if (cuts_left)
            cover->nodes[cover->count++] = &occupancy->nodes[left];
        if (cuts_right && !(cuts_left && left == right))
            cover->nodes[cover->count++] = &occupancy->nodes[right];
    }
    occupancy->meter->steps += STEPS_PER_NODE * cover->count;
}

/* How many ranges end short of `address`. */
static uint32_t count_below(const struct ranges *list, uint64_t address)
{
    uint32_t first = 0, end = list->count;

    if (!end || list->items[end - 1].to < address)
        return end;
    while (first < end) {
        uint32_t middle = (first + end) / 2;

        if (list->items[middle].to < address)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* There is room for it. */
static void add_cursor(struct spw_occupancy *occupancy, const struct ranges *list,
                       const struct spw_piece *piece, uint64_t offset)
{
    uint32_t passed = offset ? count_below(list, offset) : 0;

    if (passed < list->count)
        occupancy->cursors.items[occupancy->cursors.count++] = (struct spw_occupancy_cursor){
            list->items + passed, list->items + list->count, piece->from_bytes, piece->to_bytes};
}

static int add_cursors(struct spw_occupancy *occupancy, const struct spw_piece *piece,
                       uint64_t offset)
{
    struct cover cover;

    find_cover(occupancy, piece, &cover);
    if (!SPW_ARRAY_RESERVE(&occupancy->cursors, cover.count + cover.inside_count))
        return -ENOMEM;
    for (size_t i = 0; i < cover.count; i++) {
        add_cursor(occupancy, &cover.nodes[i]->throughout, piece, offset);
        if (i < cover.inside_count)
            add_cursor(occupancy, &cover.nodes[i]->somewhere, piece, offset);
    }
    return 0;
}

int spw_occupancy_find(struct spw_occupancy *occupancy, const struct spw_item *item,
                       uint64_t highest, uint64_t *offset)
{
    uint64_t at = spw_align(*offset, item->alignment_bytes), tried, steps = 0;

    occupancy->cursors.count = 0;
    for (uint32_t i = 0; i < item->piece_count; i++)
        if (add_cursors(occupancy, &occupancy->problem->pieces[item->first_piece + i], at))
            return -ENOMEM;
    do {
        tried = at;
        for (size_t i = 0; i < occupancy->cursors.count; i++, steps++) {
            struct spw_occupancy_cursor *cursor = &occupancy->cursors.items[i];
            const struct range *range = cursor->next;

            for (; at <= highest && range != cursor->end && range->from < at + cursor->to_bytes;
                 range++, steps++)
                if (range->to > at + cursor->from_bytes)
                    at = spw_align(range->to - cursor->from_bytes, item->alignment_bytes);
            cursor->next = range;
        }
    } while (at != tried);
    occupancy->meter->steps += STEPS_PER_RANGE * steps;
    *offset = at;
    return 0;
}

static int unite(struct ranges *list, struct range range)
{
    uint32_t first = count_below(list, range.from), end = first;

    for (; end < list->count && list->items[end].from <= range.to; end++)
        range = (struct range){spw_min(range.from, list->items[end].from),
                               spw_max(range.to, list->items[end].to)};
    if (first == end && list->count == list->capacity) {
        uint32_t capacity = 2 * list->capacity + 1;
        struct range *items = reallocarray(list->items, capacity, sizeof *items);

        if (!items)
            return spw_fail_memory();
        *list = (struct ranges){items, list->count, capacity};
    }
    if (end != first + 1)
        memmove(&list->items[first + 1], &list->items[end], (list->count - end) * sizeof range);
    list->items[first] = range;
    list->count += first + 1 - end;
    return 0;
}

int spw_occupancy_take(struct spw_occupancy *occupancy, const struct spw_item *item,
                       uint64_t offset)
{
    for (uint32_t i = 0; i < item->piece_count; i++) {
        const struct spw_piece *piece = &occupancy->problem->pieces[item->first_piece + i];
        struct range range = {offset + piece->from_bytes, offset + piece->to_bytes};
        struct cover cover;

        find_cover(occupancy, piece, &cover);
        for (size_t k = 0; k < cover.count; k++) {
            struct spw_occupancy_node *node = cover.nodes[k];

            if (unite(k < cover.inside_count ? &node->throughout : &node->somewhere, range))
                return -ENOMEM;
        }
    }
    return 0;
}
