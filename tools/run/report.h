/* What a run found, for people and for scripts. */
#ifndef TOOLS_RUN_REPORT_H
#define TOOLS_RUN_REPORT_H

#include <stdint.h>
#include <stdio.h>

#include "stat.h"

struct report {
    const char *program_name;
    const char *verify;
    uint64_t iterations;
    uint64_t iteration_ns; /* the median, with the first left out if there are others */
    uint64_t untimed_iterations;
    uint64_t mismatches;
    spw_stats *program;
    spw_stats *before, *after; /* the manager's, around the iterations */
};

/* How many the program has run by. */
uint64_t report_plan_count(const struct report *report);

/* A link's speed during the iterations, counting only the time in which it had work. */
double report_busy_bytes_per_s(const struct report *report, const char *link);

void report_print_text(FILE *stream, const struct report *report);
int report_print_json(const struct report *report);

#endif
