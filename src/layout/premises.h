/* Ranges of offsets for some of the items, at most one for each. */
#ifndef SPW_LAYOUT_PREMISES_H
#define SPW_LAYOUT_PREMISES_H

#include "base/numbers.h"

#define SPW_UNBOUNDED UINT64_MAX

/* The item's offset is in [from, to). */
struct spw_premise {
    uint64_t from, to;
    uint32_t item;
};

/* A sparse set: setting `count` to 0 empties it. */
struct spw_premises {
    struct spw_premise *list;
    uint32_t count;
    uint32_t *index_of; /* each item's premise, if that names the item */
};

static inline struct spw_premise *spw_premise_of(const struct spw_premises *premises, uint32_t item)
{
    uint32_t index = premises->index_of[item];

    return index < premises->count && premises->list[index].item == item ? &premises->list[index]
                                                                         : NULL;
}

/* Adds that an item is at `from` or above. */
static inline struct spw_premise *spw_assume(struct spw_premises *premises, uint32_t item,
                                             uint64_t from)
{
    struct spw_premise *premise = spw_premise_of(premises, item);

    if (!premise) {
        premises->index_of[item] = premises->count;
        premise = &premises->list[premises->count++];
        *premise = (struct spw_premise){0, SPW_UNBOUNDED, item};
    }
    premise->from = spw_max(premise->from, from);
    return premise;
}

#endif
