/* What a simulation found, for people and for scripts. */
#ifndef TOOLS_SCHEDULE_FORECAST_H
#define TOOLS_SCHEDULE_FORECAST_H

#include <stdio.h>

#include "stat.h"
#include "timeline/stalls.h"

struct forecast {
    const char *policy;
    uint64_t iterations;
    spw_stats *stats;
    struct recording recording;
    struct stalls stalls; /* ranked */
};

/* The steps' own time over the iteration's "predicted_ns" or "bound_ns". */
double forecast_efficiency(const spw_stats *stats, const char *time_name);

/* The link that sets the bound, or SPW_LINKS. */
enum spw_link forecast_limit(const spw_stats *stats);

/* Adds all that one simulation's statistics say. */
void forecast_put_figures(json_t **object, const spw_stats *stats);

/* An object that says what was simulated. */
json_t *forecast_start_json(const struct forecast *forecast);

void forecast_print_text(FILE *stream, const struct forecast *forecast);
int forecast_print_json(const struct forecast *forecast);

#endif
