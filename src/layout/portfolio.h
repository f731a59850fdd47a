/* Lets the tactics take turns at the highest part, on as many threads as it is given. */
#ifndef SPW_LAYOUT_PORTFOLIO_H
#define SPW_LAYOUT_PORTFOLIO_H

#include "layout/meter.h"
#include "layout/parts.h"

struct spw_effort {
    uint64_t capacity_bytes; /* or 0 */
    uint64_t limit_steps, seed;
    unsigned thread_count;
    struct spw_alarm alarm;
    uint64_t proved_bytes, steps; /* these two grow */
};

static inline uint64_t spw_effort_goal(const struct spw_effort *effort)
{
    return spw_max(effort->capacity_bytes, effort->proved_bytes);
}

/* Every part has a layout already. Stops when all meet the goal, or a capacity is ruled out. */
int spw_improve_parts(struct spw_parts *parts, struct spw_effort *effort);

#endif
