/* A small problem cut out of a layout: a few items are free, and all around them is fixed. */
#ifndef SPW_LAYOUT_PATCH_H
#define SPW_LAYOUT_PATCH_H

#include "layout/meter.h"
#include "layout/problem.h"

struct spw_patch {
    const uint32_t *items; /* the free ones, in rising order, and none below the floor */
    uint32_t item_count;
    uint64_t floor_bytes; /* a multiple of the grain */
    uint64_t capacity_bytes;
    uint64_t seed, patience_steps;
};

/* Returns an enum spw_verdict, or an error. If it finds a layout, it changes `offsets`. */
int spw_patch_solve(const struct spw_patch *patch, const struct spw_problem *whole,
                    uint64_t *offsets, struct spw_meter *meter);

#endif
