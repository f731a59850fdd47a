/* How fast an iteration could be at best, from the links' bandwidths alone. */
#ifndef SPW_PLAN_BOUND_H
#define SPW_PLAN_BOUND_H

#include "plan/machine.h"

struct spw_bound {
    uint64_t iteration_ns;
    enum spw_link link; /* that holds the steps up most; SPW_LINKS if none does */
};

/*
 * No schedule keeps up a shorter iteration. It takes memory to be paged and copies to have no
 * latency, and passes over residences. Takes O(uses * log(steps)).
 */
int spw_find_bound(const struct spw_graph *graph, const struct spw_machine *machine,
                   struct spw_bound *bound);

#endif
