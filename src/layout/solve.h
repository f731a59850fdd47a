/* Runs an algorithm, and verifies what it made. */
#ifndef SPW_LAYOUT_SOLVE_H
#define SPW_LAYOUT_SOLVE_H

#include "layout/buffers.h"

/* Gives 0 whenever there is a layout, within the capacity or not. The goal is valid. */
int spw_solve(const struct spw_buffers *buffers, const struct spw_layout_goal *goal,
              uint64_t *offsets, struct spw_layout_result *result);

#endif
