/* Seeded numbers that are the same on every machine: SplitMix64. */
#ifndef SPW_BASE_RANDOM_H
#define SPW_BASE_RANDOM_H

#include "base/numbers.h"

struct spw_random {
    uint64_t state;
};

static inline uint64_t spw_random_next(struct spw_random *random)
{
    return spw_mix(random->state += UINT64_C(0x9e3779b97f4a7c15));
}

/* From 0 to `bound` - 1, or 0 if `bound` is 0. */
static inline uint32_t spw_random_below(struct spw_random *random, uint32_t bound)
{
    return (uint32_t)((spw_random_next(random) >> 32) * bound >> 32);
}

/* From 0 to just under 1. */
static inline double spw_random_share(struct spw_random *random)
{
    return (double)(spw_random_next(random) >> 11) * 0x1p-53;
}

#define SPW_RANDOM_PICK(random, array) ((array)[spw_random_below(random, SPW_COUNT(array))])

#endif
