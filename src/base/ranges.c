#include "base/ranges.h"

#include <stdlib.h>

#include "base/array.h"

struct free_range {
    struct spw_node by_offset; /* keyed by offset */
    struct spw_node by_size;   /* keyed by size, then offset */
    struct spw_queue_link spare;
};

static void enter(struct spw_ranges *ranges, struct free_range *range, uint64_t offset,
                  uint64_t size_bytes)
{
    spw_tree_insert(&ranges->by_offset, &range->by_offset, offset, 0);
    spw_tree_insert(&ranges->by_size, &range->by_size, size_bytes, offset);
}

static void withdraw(struct spw_ranges *ranges, struct free_range *range)
{
    spw_tree_remove(&ranges->by_offset, &range->by_offset);
    spw_tree_remove(&ranges->by_size, &range->by_size);
}

static struct free_range *at_offset(struct spw_node *node)
{
    return node ? SPW_CONTAINER(node, struct free_range, by_offset) : NULL;
}

int spw_ranges_init(struct spw_ranges *ranges, uint64_t size_bytes)
{
    *ranges = (struct spw_ranges){0};
    if (!size_bytes)
        return 0;

    struct free_range *whole = spw_allocate(1, sizeof *whole);
    if (!whole)
        return -ENOMEM;
    enter(ranges, whole, 0, size_bytes);
    return 0;
}

void spw_ranges_free(struct spw_ranges *ranges)
{
    for (struct spw_node *node; (node = spw_tree_pop(&ranges->by_offset));)
        free(at_offset(node));
    for (struct spw_queue_link *link; (link = spw_queue_pop(&ranges->spares));)
        free(SPW_CONTAINER(link, struct free_range, spare));
    *ranges = (struct spw_ranges){0};
}

uint64_t spw_ranges_largest(const struct spw_ranges *ranges)
{
    const struct spw_node *largest = spw_tree_last(&ranges->by_size);

    return largest ? largest->key : 0;
}

int spw_ranges_take(struct spw_ranges *ranges, uint64_t size_bytes, uint64_t *offset)
{
    struct spw_node *fit = spw_tree_ceiling(&ranges->by_size, size_bytes);
    struct free_range *range = SPW_CONTAINER(fit, struct free_range, by_size);
    uint64_t rest_bytes = fit->key - size_bytes;
    struct free_range *rest = NULL;

    if (rest_bytes && !(rest = spw_allocate(1, sizeof *rest)))
        return -ENOMEM;
    *offset = range->by_offset.key;
    withdraw(ranges, range);
    spw_queue_push(&ranges->spares, &range->spare);
    if (rest)
        enter(ranges, rest, *offset + size_bytes, rest_bytes);
    return 0;
}

void spw_ranges_give(struct spw_ranges *ranges, uint64_t offset, uint64_t size_bytes)
{
    struct free_range *before = at_offset(spw_tree_floor(&ranges->by_offset, offset));
    struct free_range *after = at_offset(spw_tree_ceiling(&ranges->by_offset, offset));
    uint64_t end = offset + size_bytes;

    if (before && before->by_offset.key + before->by_size.key == offset) {
        offset = before->by_offset.key;
        withdraw(ranges, before);
        free(before);
    }
    if (after && after->by_offset.key == end) {
        end += after->by_size.key;
        withdraw(ranges, after);
        free(after);
    }
    enter(ranges, SPW_CONTAINER(spw_queue_pop(&ranges->spares), struct free_range, spare), offset,
          end - offset);
}
