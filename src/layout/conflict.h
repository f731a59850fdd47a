/*
 * Why the search failed: a few items, each with a range of offsets, that no layout satisfies.
 * Going back along the trail restates it in terms of ever earlier states. Choices that have no part
 * in it are skipped, and the first that has is refuted by a higher lowest offset for its item.
 */
#ifndef SPW_LAYOUT_CONFLICT_H
#define SPW_LAYOUT_CONFLICT_H

#include "layout/nogoods.h"
#include "layout/overload.h"
#include "layout/premises.h"

struct spw_conflict {
    struct spw_premises premises;
    SPW_ARRAY(struct spw_premise) reasons; /* of the refutations on the trail */
    bool is_compound; /* it takes in a refutation, and is not yet among the nogoods */
    struct spw_nogoods nogoods;
    struct spw_overload overload;
};

/* `conflict` starts as all zero. */
int spw_conflict_init(struct spw_conflict *conflict, const struct spw_trail *trail);
void spw_conflict_free(struct spw_conflict *conflict);

/* Starts a new conflict if what has risen on the trail leaves no layout. */
bool spw_conflict_find(struct spw_conflict *conflict, const struct spw_trail *trail);

/* Backs up and refutes a choice. False if none is to blame, so that there is no layout. */
bool spw_conflict_resolve(struct spw_conflict *conflict, struct spw_trail *trail);

#endif
