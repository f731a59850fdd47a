/* A reference model that runs a schedule on symbolic bytes, in a random order that it allows. */
#ifndef TESTS_PLAN_SCHEDULE_MODEL_H
#define TESTS_PLAN_SCHEDULE_MODEL_H

#include "plan/schedule.h"

/* The first rule that the run broke, or NULL. */
const char *run_on_model(const struct spw_schedule *schedule, uint64_t seed);

#endif
