/* The keys of the benchmark's blocks. A block's bytes follow from its key. */
#ifndef TOOLS_CACHE_BENCH_BLOCK_KEY_H
#define TOOLS_CACHE_BENCH_BLOCK_KEY_H

#include "run/pattern.h"

struct block_key {
    uint64_t low, high;
};

static inline uint64_t block_seed(struct block_key key)
{
    return pattern_seed(key.low, key.high);
}

#endif
