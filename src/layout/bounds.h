/* What no layout can beat, known without search. */
#ifndef SPW_LAYOUT_BOUNDS_H
#define SPW_LAYOUT_BOUNDS_H

#include "layout/problem.h"

/* Of live bytes, as declared. For a problem that has not been split. */
int spw_find_peak(const struct spw_problem *problem, const struct spw_buffers *buffers,
                  uint64_t *peak_bytes);

/* Raises `*least_bytes` to what padding and fixed offsets demand of a problem on this base. */
int spw_raise_bound(const struct spw_problem *problem, uint64_t base_bytes, uint64_t *least_bytes);

#endif
