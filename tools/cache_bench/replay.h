/* Serves a log of requests from the cache, and checks every byte of every hit. */
#ifndef TOOLS_CACHE_BENCH_REPLAY_H
#define TOOLS_CACHE_BENCH_REPLAY_H

#include "cache_bench/request_log.h"
#include "cache_bench/testbed.h"

struct log_replay {
    const struct request_log *log;
    uint64_t block_bytes;

    /* What it found. */
    uint64_t capacity_count; /* cache.max_blocks */
    uint64_t warm_count;     /* of blocks that a store had at the start */
    uint64_t hit_count, mismatch_count, refused_count;
    uint64_t first_mismatch_line;
    uint64_t time_ns;
    spw_stats *stats; /* the cache's, at the end; the caller destroys them */
};

/* Sizes what the options leave open. A mismatch is counted, and is no failure. */
int log_replay_run(struct log_replay *replay, struct testbed *testbed);

void log_replay_print_text(const struct log_replay *replay);
int log_replay_print_json(const struct log_replay *replay);

#endif
