/* A few iterations of a recording, boiled down to one value for each pixel of a picture's row. */
#ifndef TOOLS_TIMELINE_PROFILE_H
#define TOOLS_TIMELINE_PROFILE_H

#include "timeline/stalls.h"

enum { PROFILE_COLUMNS = 744, MOST_PROFILED_ITERATIONS = 2 };

enum row {
    ROW_STEPS,
    ROW_STALLS,
    ROW_FIRST_LINK,
    ROW_FIRST_TIER = ROW_FIRST_LINK + SPW_LINKS,
    ROWS = ROW_FIRST_TIER + SPW_TIERS
};

struct profile {
    uint64_t first_iteration, iteration_count;
    uint64_t starts_ns[MOST_PROFILED_ITERATIONS]; /* of each: when the one before it ended */
    uint64_t span_ns;                             /* of all; more than 0 */
    /* Means over each column's time: bytes for a tier, and else the share in which it is busy. */
    double rows[ROWS][PROFILE_COLUMNS];
    uint64_t peak_bytes[SPW_TIERS];
    struct stall longest_stall; /* all zero if there is none */
};

/* Takes the last steady iterations, but not the very last, after which nothing is needed. */
int profile_make(const struct recording *recording, struct profile *profile);

/* Where a time falls, from 0 to PROFILE_COLUMNS. */
double profile_column(const struct profile *profile, uint64_t time_ns);

double profile_mean(const struct profile *profile, enum row row);

#endif
