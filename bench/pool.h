/* The parts of the pool's benchmark. Each gets a new pool, and prints its own tables. */
#ifndef BENCH_POOL_H
#define BENCH_POOL_H

#include "pool_peers.h"
#include "pool_trials.h"
#include "spillway.h"

struct bench {
    spw_manager *manager;
    spw_pool *pool;
    struct peer peers[PEER_COUNT];
    unsigned round_count;
    uint64_t operation_count; /* of the cheapest kind, in one thread's run */
    uint64_t seed;
};

void bench_small_blocks(const struct bench *bench);
void bench_mixed_blocks(const struct bench *bench);
void bench_threads(const struct bench *bench);
void bench_steps(const struct bench *bench);

#endif
