/* Timing a run's iterations, once its plan has settled. */
#ifndef TOOLS_RUN_TIMING_H
#define TOOLS_RUN_TIMING_H

#include "run/replay.h"
#include "run/report.h"

/* Unless program.plan_time is set, keeps a short run from being spent mostly on planning. */
int limit_plan_time(spw_options *options, spw_program *program, uint64_t iterations);

/*
 * Runs `report->iterations`, and fills in the time and the manager's statistics. What the first
 * one measures may have the program planned again; it is then run once more, as a cold start.
 */
int time_iterations(struct replay *replay, spw_manager *manager, struct report *report);

#endif
