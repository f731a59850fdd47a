/* What many small blocks cost a cache on disk alone: in memory, and to reopen. */
#ifndef TOOLS_CACHE_BENCH_CENSUS_H
#define TOOLS_CACHE_BENCH_CENSUS_H

#include "cache_bench/testbed.h"

/* How the cache came to hold the blocks. */
struct census_stage {
    uint64_t time_ns, read_bytes;
    uint64_t resident_bytes; /* that the process grew by, from before the cache was opened */
    uint64_t metadata_bytes; /* as the cache counts them */
};

struct block_census {
    uint64_t block_count, block_bytes;

    /* What it found. Only a store is reopened. */
    struct census_stage filled, reopened;
    bool is_persistent;
};

/* It fails unless every block is present, and a sample of them has the right bytes. */
int block_census_run(struct block_census *census, struct testbed *testbed);

void block_census_print_text(const struct block_census *census);
int block_census_print_json(const struct block_census *census);

#endif
