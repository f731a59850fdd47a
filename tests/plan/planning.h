/* Random machines and placements, and the tightest plans for them. */
#ifndef TESTS_PLAN_PLANNING_H
#define TESTS_PLAN_PLANNING_H

#include "plan/model_machine.h"

struct spw_machine random_machine(uint64_t *seed);

/* Raises each tier that is refused to the size named, after checking that less would not do. */
void plan_at_least(const struct spw_graph *graph, struct spw_machine *machine,
                   struct spw_schedule *schedule);

/* Gives tensors residences, and lenders with made-up addresses. The graph has no views. */
void place_at_random(struct spw_graph *graph, uint64_t *seed, bool may_lend_state);

#endif
