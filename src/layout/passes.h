/* Whole layouts in one pass over the items, and the orders to take them in. */
#ifndef SPW_LAYOUT_PASSES_H
#define SPW_LAYOUT_PASSES_H

#include "base/sort.h"
#include "layout/meter.h"
#include "layout/problem.h"

struct spw_pass {
    const struct spw_problem *problem;
    struct spw_keyed *order; /* scratch space */
    uint64_t *offsets;       /* the latest layout */
    struct spw_meter *meter;
};

/* With room for problems of up to `item_count`. The caller sets `problem`. */
int spw_pass_init(struct spw_pass *pass, uint32_t item_count, struct spw_meter *meter);
void spw_pass_free(struct spw_pass *pass);

/*
 * Lowest first, preferring the earliest and then the longest: the fastest pass. Items give way to
 * fixed ones and, on request, to those at their hints.
 */
int spw_pass_earliest_first(struct spw_pass *pass, bool follows_hints);

/* Lowest first, preferring the highest score. */
int spw_pass_lowest_first(struct spw_pass *pass, const uint32_t *scores);

/* First fit, largest first and ties in the order of the buffers. */
int spw_pass_largest_first(struct spw_pass *pass);

/* First fit can take 600 bytes for each piece, and quadratic time. A search asks this first. */
bool spw_pass_can_drop(const struct spw_pass *pass);

/*
 * Turns the latest layout upside down and lets the items fall, through each other, into the lowest
 * gap that holds them. Project scheduling knows this as forward-backward improvement.
 */
int spw_pass_upend(struct spw_pass *pass);

#endif
