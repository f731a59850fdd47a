/* What no layout can beat, known without search. */
#ifndef SPW_LAYOUT_BOUNDS_H
#define SPW_LAYOUT_BOUNDS_H

#include "layout/problem.h"

struct spw_bounds {
    uint64_t peak_bytes;  /* of live bytes, as declared */
    uint64_t least_bytes; /* counts padding and fixed offsets too */
};

/* For a problem that has not been split. */
int spw_find_bounds(const struct spw_problem *problem, const struct spw_buffers *buffers,
                    struct spw_bounds *bounds);

#endif
