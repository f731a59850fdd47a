/*
 * Splits a problem into parts that do not meet in time. An item that lives through all of its part
 * loses nothing by lying at the bottom, so it is put there, and what is left may split again.
 */
#ifndef SPW_LAYOUT_PARTS_H
#define SPW_LAYOUT_PARTS_H

#include "layout/problem.h"

struct spw_part {
    struct spw_problem problem; /* a view into the whole, with sections counted from 0 */
    uint64_t base_bytes;        /* the top of what lies beneath it */
    uint64_t *offsets;          /* its best layout, from the base; a view into the whole's */
    uint64_t height_bytes;      /* of that layout, from the base */
};

struct spw_parts {
    SPW_ARRAY(struct spw_part) list;
};

/* Gives the items in no part their offsets. Only the parts are fit for solvers afterwards. */
int spw_parts_split(struct spw_parts *parts, struct spw_problem *whole, uint64_t *offsets);

/* Makes the parts' offsets count from 0, and frees the list. */
void spw_parts_join(struct spw_parts *parts);

/* Takes the layout if it is lower than the part's. */
void spw_part_offer(struct spw_part *part, const uint64_t *offsets);

static inline uint64_t spw_part_top(const struct spw_part *part)
{
    return part->base_bytes + part->height_bytes;
}

#endif
