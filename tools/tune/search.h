/*
 * Finds the best tuning by a deadline, and confirms it against the defaults. It does no I/O and
 * reads no clock but through its instruments, so the same answers give the same result.
 */
#ifndef TOOLS_TUNE_SEARCH_H
#define TOOLS_TUNE_SEARCH_H

#include "tune/gain.h"
#include "tune/tuning.h"

struct sample {
    double bytes_per_s, cpu_s_per_gb;
};

struct instruments {
    void *context;
    uint64_t (*now_ns)(void *context);
    /* -ENOTSUP rules the tuning out. Any other failure ends the search. `stage` is for people. */
    int (*measure)(void *context, const char *stage, const struct tuning *tuning,
                   struct sample *sample);
    uint64_t expected_ns; /* of a measurement, until one has been made */
};

enum verdict {
    VERDICT_FASTER,   /* these two adopt the challenger */
    VERDICT_LESS_CPU, /* at the same speed */
    VERDICT_NO_GAIN,  /* the defaults won the races, or the challenger proved no better */
    VERDICT_NO_TIME,  /* to race, or to confirm */
    VERDICT_ALL_HELD, /* there was nothing to try */
    VERDICTS
};

struct outcome {
    enum verdict verdict;
    struct tuning challenger, chosen;
    size_t trial_count, tuning_count;

    size_t pair_count;                /* of the confirmation; without any, the rest is all zero */
    struct gain speed_gain, cpu_gain; /* the latter in bytes for each CPU second */
    struct sample of_defaults, of_challenger; /* medians */
};

int search_run(const struct space *space, const struct instruments *instruments,
               uint64_t deadline_ns, struct outcome *outcome);

#endif
