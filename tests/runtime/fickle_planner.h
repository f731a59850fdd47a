/* A double that has every replanning come up with another plan, which always looks better. */
#ifndef TESTS_RUNTIME_FICKLE_PLANNER_H
#define TESTS_RUNTIME_FICKLE_PLANNER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* All zero leaves planning alone. Change it only while nothing is being planned. */
extern struct fickleness {
    atomic_bool is_on;  /* times have always drifted, and budgets are cut at random */
    atomic_bool stalls; /* planning in the background takes until it is cancelled */
    uint64_t seed;
    _Atomic uint64_t plan_time_ns; /* that the latest planning was given; only to be read */
} fickleness;

#endif
