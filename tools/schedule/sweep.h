/* Simulating a program on machines that differ in the size of their device or host. */
#ifndef TOOLS_SCHEDULE_SWEEP_H
#define TOOLS_SCHEDULE_SWEEP_H

#include "flags.h"
#include "schedule/forecast.h"

enum { SWEPT_TIERS = SPW_TIER_HOST + 1, MOST_SWEPT_SIZES = 100 };

/* All zero is no sweep. With sizes for both tiers, it tries every pair. */
struct sweep {
    uint64_t sizes_bytes[SWEPT_TIERS][MOST_SWEPT_SIZES];
    size_t counts[SWEPT_TIERS];
};

/* Takes a list of SIZE, FROM:TO:STEP and FROM:TO, which doubles. Does nothing without a value. */
int sweep_read(struct sweep *sweep, enum spw_tier tier, const struct flag *flag);

static inline bool sweep_is_wanted(const struct sweep *sweep)
{
    return sweep->counts[SPW_TIER_DEVICE] || sweep->counts[SPW_TIER_HOST];
}

/* Prints a row for each machine, also if the program does not fit it. Changes `options`. */
int sweep_run(const struct sweep *sweep, const struct forecast *forecast, spw_options *options,
              bool wants_json);

#endif
