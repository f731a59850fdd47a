#include "plan/spills.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/tree.h"

struct entry {
    struct spw_spill *spill;
    struct spw_node live; /* keyed by the spill's last moment */
};

struct sweep {
    struct spw_ranges ranges;
    struct spw_tree live;
};

static int by_birth_then_largest(const void *left, const void *right)
{
    const struct spw_spill *a = ((const struct entry *)left)->spill;
    const struct spw_spill *b = ((const struct entry *)right)->spill;

    if (a->first != b->first)
        return spw_compare(a->first, b->first);
    if (a->size_bytes != b->size_bytes)
        return spw_compare(b->size_bytes, a->size_bytes);
    return spw_compare((uintptr_t)a, (uintptr_t)b);
}

static struct spw_spill *release(struct sweep *sweep, struct spw_node *node)
{
    struct spw_spill *spill = SPW_CONTAINER(node, struct entry, live)->spill;

    spw_tree_remove(&sweep->live, node);
    spw_ranges_give(&sweep->ranges, spw_ranges_find(&sweep->ranges, spill->offset));
    return spill;
}

static int place(struct sweep *sweep, struct entry *entry, size_t order)
{
    struct spw_spill *spill = entry->spill;
    struct spw_node *node;

    while ((node = spw_tree_first(&sweep->live)) && node->key < spill->first)
        release(sweep, node);
    while (!spw_ranges_fit(&sweep->ranges, spill->size_bytes, 1)) {
        node = spw_tree_last(&sweep->live);
        if (!node || node->key <= spill->last)
            return 0;
        release(sweep, node)->offset = SPW_LEFT_OUT;
    }
    spw_tree_insert(&sweep->live, &entry->live, spill->last, order);
    return spw_ranges_take(&sweep->ranges, spill->size_bytes, &spill->offset);
}

int spw_fit_spills(struct spw_spill *spills, size_t count, uint64_t capacity_bytes,
                   uint64_t *height_bytes)
{
    struct sweep sweep = {0};
    struct entry *entries = spw_allocate(count, sizeof *entries);
    size_t entry_count = 0;

    if (!entries)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        spills[i].offset = SPW_LEFT_OUT;
        if (spills[i].size_bytes && spills[i].size_bytes <= capacity_bytes)
            entries[entry_count++].spill = &spills[i];
    }
    qsort(entries, entry_count, sizeof *entries, by_birth_then_largest);

    int status = spw_ranges_init(&sweep.ranges, capacity_bytes);
    for (size_t i = 0; !status && i < entry_count; i++)
        status = place(&sweep, &entries[i], i);
    spw_ranges_free(&sweep.ranges);
    free(entries);

    *height_bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (spills[i].offset != SPW_LEFT_OUT)
            *height_bytes = spw_max(*height_bytes, spills[i].offset + spills[i].size_bytes);
    return status;
}
