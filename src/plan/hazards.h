/* Derives a schedule's dependencies from the bytes that its operations read and write. */
#ifndef SPW_PLAN_HAZARDS_H
#define SPW_PLAN_HAZARDS_H

#include "plan/schedule.h"

/*
 * Orders every two operations that touch the same bytes, unless both only read them, within an
 * iteration and from one to the next. So any run that obeys the dependencies gives the same bytes
 * as running the operations one by one, and no planner has to reason about ordering.
 * If it `is_serial`, each also waits for the one before it.
 */
int spw_derive_dependencies(struct spw_schedule *schedule, bool is_serial);

#endif
