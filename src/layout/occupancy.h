/* Which addresses are taken in which sections, for placing items by first fit in any order. */
#ifndef SPW_LAYOUT_OCCUPANCY_H
#define SPW_LAYOUT_OCCUPANCY_H

#include "layout/meter.h"
#include "layout/problem.h"

struct spw_occupancy {
    const struct spw_problem *problem;
    struct spw_occupancy_node *nodes;
    size_t leaf_count;
    SPW_ARRAY(struct spw_occupancy_cursor) cursors;
    struct spw_meter *meter;
};

int spw_occupancy_init(struct spw_occupancy *occupancy, const struct spw_problem *problem,
                       struct spw_meter *meter);
void spw_occupancy_free(struct spw_occupancy *occupancy);

/*
 * Raises `*offset` to the first one that is aligned, and at which the item overlaps nothing. Gives
 * up as soon as it is past `highest`.
 */
int spw_occupancy_find(struct spw_occupancy *occupancy, const struct spw_item *item,
                       uint64_t highest, uint64_t *offset);

int spw_occupancy_take(struct spw_occupancy *occupancy, const struct spw_item *item,
                       uint64_t offset);

#endif
