/*
 * Conflicts that took some search to find, kept so that none is searched for twice. Each says that
 * its items cannot all be at their offsets or above. It watches one item that is still lower, and
 * is looked at only when that one rises.
 */
#ifndef SPW_LAYOUT_NOGOODS_H
#define SPW_LAYOUT_NOGOODS_H

#include "layout/trail.h"

struct spw_term {
    uint64_t from;
    uint32_t item;
};

struct spw_nogood {
    struct spw_term watched;
    uint32_t next; /* that watches the same item */
    uint32_t first_term, term_count;
    bool was_met; /* since old ones were last forgotten */
};

struct spw_nogoods {
    SPW_ARRAY(struct spw_nogood) list;
    SPW_ARRAY(struct spw_term) terms;
    uint32_t *watchers; /* the first for each item */
    uint32_t item_count;
};

/* `nogoods` starts as all zero. */
int spw_nogoods_init(struct spw_nogoods *nogoods, uint32_t item_count);
void spw_nogoods_free(struct spw_nogoods *nogoods);

/* Gives room for the caller to write all its terms, or NULL. It may forget others. */
struct spw_term *spw_nogoods_add(struct spw_nogoods *nogoods, uint32_t term_count,
                                 struct spw_term watched);

/* One that what has risen on the trail has made true, or NULL. */
const struct spw_nogood *spw_nogoods_find(struct spw_nogoods *nogoods,
                                          const struct spw_trail *trail);

#endif
