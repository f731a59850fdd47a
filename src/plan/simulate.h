/* Times a schedule on a model of the machine. */
#ifndef SPW_PLAN_SIMULATE_H
#define SPW_PLAN_SIMULATE_H

#include "plan/machine.h"
#include "plan/schedule.h"

/* The time of a steady iteration, for one frame that has the links to itself. */
int spw_simulate(const struct spw_schedule *schedule, const struct spw_machine *machine,
                 uint64_t *iteration_ns);

#endif
