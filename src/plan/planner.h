/* Turns a program and a machine into a schedule. It does no I/O, and reads only the clock. */
#ifndef SPW_PLAN_PLANNER_H
#define SPW_PLAN_PLANNER_H

#include "plan/machine.h"
#include "plan/schedule.h"

/* The least budget for one tier with which planning gets past that tier. */
struct spw_shortage {
    enum spw_tier tier;
    uint64_t needed_bytes;
};

/*
 * The graph has at least one step, and must outlive the schedule. If it cannot fit, gives -E2BIG
 * with `shortage` filled in and a message that says what needs the room.
 */
int spw_plan(const struct spw_graph *graph, const struct spw_machine *machine,
             struct spw_schedule *schedule, struct spw_shortage *shortage);

#endif
