/* The offsets that fixed items deny to each of the others. */
#ifndef SPW_LAYOUT_OBSTACLES_H
#define SPW_LAYOUT_OBSTACLES_H

#include "layout/meter.h"
#include "layout/problem.h"

struct spw_denial {
    uint64_t from, to;
};

struct spw_obstacles {
    SPW_ARRAY(struct spw_denial) denials; /* by item, then rising and apart */
    size_t *starts;                       /* of each item's denials, and the end of the last */
};

/* `obstacles` starts as all zero. */
int spw_obstacles_init(struct spw_obstacles *obstacles, const struct spw_problem *problem,
                       struct spw_meter *meter);
void spw_obstacles_free(struct spw_obstacles *obstacles);

/* The denial that `offset` is in, or NULL. */
const struct spw_denial *spw_obstacles_find(const struct spw_obstacles *obstacles, uint32_t item,
                                            uint64_t offset);

static inline bool spw_obstacles_meet(const struct spw_obstacles *obstacles, uint32_t item)
{
    return obstacles->starts[item] != obstacles->starts[item + 1];
}

#endif
