/* What the parts of the soak test share. */
#ifndef TESTS_SOAK_SOAK_H
#define TESTS_SOAK_SOAK_H

#include <stdatomic.h>

#include "support/rig.h"

/* A defect that is put in on purpose, to show that it is caught. */
enum plant {
    PLANT_NOTHING,
    PLANT_HEAP_LEAK,
    PLANT_DESCRIPTOR_LEAK,
    PLANT_WRONG_BYTES,
    PLANT_UNEXPLAINED_ERROR,
    PLANT_HANG
};

enum tally {
    TALLY_MANAGERS,
    TALLY_STRIPED_MANAGERS,
    TALLY_THREADED_MANAGERS,
    TALLY_DELAYED_MANAGERS,
    TALLY_PROGRAMS,
    TALLY_DECLARED,
    TALLY_LEARNING,
    TALLY_RECORDING,
    TALLY_ABANDONED,
    TALLY_OUTPUTS,
    TALLY_OUTPUTS_ON_DISK,
    TALLY_BLOCKS,
    TALLY_CACHES,
    TALLY_REOPENED_STORES,
    TALLY_CACHE_PUTS,
    TALLY_CACHE_HITS,
    TALLY_YIELDED_BYTES,
    TALLY_SCRAPES,
    TALLY_CHECKED_BYTES,
    TALLY_DISK_BYTES,
    TALLIES
};

extern struct soak {
    uint64_t seed;
    enum plant plant;
    atomic_ulong tallies[TALLIES];
} soak;

/* Ends the process, from any thread. */
_Noreturn void soak_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline bool one_time_in(uint64_t *seed, uint64_t odds)
{
    return !random_below(seed, odds);
}

#endif
