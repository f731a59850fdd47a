/*
 * Opens the rigs that tuning measures on. Each is a new manager, as a server with those options
 * would get it, except that its tiers are only as large as the measurement needs.
 */
#ifndef TOOLS_TUNE_GAUGE_H
#define TOOLS_TUNE_GAUGE_H

#include "progress.h"
#include "swap/trial.h"
#include "tune/findings.h"

struct gauge {
    spw_options *options;      /* changed for each rig */
    struct spw_settings given; /* as they were at first */
    uint64_t start_ns, limit_ns, stall_timeout_ns;
    struct progress progress;
    struct findings *findings;
    struct spw_fallbacks usual; /* what the machine cannot give to the defaults either */

    uint64_t area_bytes, trial_ns; /* of the search's measurements */
};

/* The time at which this percentage of the limit has passed. */
static inline uint64_t gauge_time_at(const struct gauge *gauge, uint64_t percent)
{
    return gauge->start_ns + gauge->limit_ns / 100 * percent;
}

void gauge_show(struct gauge *gauge, const char *stage);

/* With the options as they are. Each fallback gets one notice, however many rigs meet it. */
int gauge_open(struct gauge *gauge, uint64_t area_bytes, struct swap_rig *rig);

/*
 * With this tuning. One that is not the defaults gives -ENOTSUP if it meets a fallback that they
 * do not, and the findings say why.
 */
int gauge_open_tuned(struct gauge *gauge, const struct tuning *tuning, uint64_t area_bytes,
                     struct swap_rig *rig);

/* Fills in what `trial` leaves 0: blocks like tensors, and a spot check. A retired drive fails. */
int gauge_run(struct swap_rig *rig, struct trial trial, struct trial_result *result);

/* For search_run(). */
struct instruments gauge_instruments(struct gauge *gauge, uint64_t expected_ns);

#endif
