/* The first layout, from a few fast heuristics. Nothing interrupts it. */
#ifndef SPW_LAYOUT_OPENING_H
#define SPW_LAYOUT_OPENING_H

#include "layout/parts.h"

/* Gives every part a layout. One that ends at or below `goal_bytes` is good enough. */
int spw_open_parts(struct spw_parts *parts, uint64_t goal_bytes);

#endif
