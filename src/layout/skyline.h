/*
 * Lowest first: fills each valley of the skyline with the best item that lies within it, and gives
 * a valley up when there is none (Burke, Kendall and Whitwell's best fit for strip packing).
 */
#ifndef SPW_LAYOUT_SKYLINE_H
#define SPW_LAYOUT_SKYLINE_H

#include "base/sort.h"
#include "layout/occupancy.h"

/*
 * `order` lists the items, best first; NULL means as the problem does. If there is a `pinned`, it
 * holds the items whose offset is not SPW_NO_OFFSET, and the others go around them. Leaves gaps
 * unused.
 */
int spw_fill_skyline(const struct spw_problem *problem, const struct spw_keyed *order,
                     struct spw_occupancy *pinned, uint64_t *offsets, struct spw_meter *meter);

#endif
