/*
 * Proves that a schedule is safe to run for any number of iterations, in any order that its
 * dependencies allow. It shares no code with the planner, and takes near-linear time.
 */
#ifndef SPW_PLAN_VERIFY_H
#define SPW_PLAN_VERIFY_H

#include "plan/machine.h"
#include "plan/schedule.h"

/* Gives -EFAULT, and names the operation, the tensor and the bytes at fault; or -ENOMEM. */
int spw_verify_schedule(const struct spw_schedule *schedule, const struct spw_machine *machine);

#endif
