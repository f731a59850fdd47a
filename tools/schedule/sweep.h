/* Simulating a program on machines that differ in the size of their device or host. */
#ifndef TOOLS_SCHEDULE_SWEEP_H
#define TOOLS_SCHEDULE_SWEEP_H

#include "schedule/forecast.h"
#include "value_list.h"

enum { SWEPT_TIERS = SPW_TIER_HOST + 1 };

/* All zero is no sweep. With sizes for both tiers, it tries every pair. */
struct sweep {
    struct value_list sizes_bytes[SWEPT_TIERS];
};

static inline bool sweep_is_wanted(const struct sweep *sweep)
{
    return sweep->sizes_bytes[SPW_TIER_DEVICE].count || sweep->sizes_bytes[SPW_TIER_HOST].count;
}

/* Prints a row for each machine, also if the program does not fit it. Changes `options`. */
int sweep_run(const struct sweep *sweep, const struct forecast *forecast, spw_options *options,
              bool wants_json);

#endif
