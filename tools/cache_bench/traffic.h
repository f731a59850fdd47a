/* Keeps batches of puts and of random gets under way in a cache, from one thread. */
#ifndef TOOLS_CACHE_BENCH_TRAFFIC_H
#define TOOLS_CACHE_BENCH_TRAFFIC_H

#include "progress.h"
#include "spillway.h"

/* A block's stamps are words. */
enum { LEAST_STAMPED_BYTES = sizeof(uint64_t) };

enum direction { PUTS, GETS, DIRECTIONS };

struct traffic_shape {
    uint64_t block_bytes;
    uint64_t batch_blocks; /* in a request */
    uint64_t batch_count;  /* under way in each direction */
};

struct spell {
    const char *name; /* for the line of progress */
    bool runs[DIRECTIONS];
    /* It starts no more requests once either is reached. */
    uint64_t time_ns, put_count;
};

struct spell_figures {
    struct {
        uint64_t moved_bytes;
        uint64_t p50_ns, p99_ns; /* of a request */
    } of[DIRECTIONS];
    uint64_t miss_count; /* of blocks that were evicted just as they were asked for */
    uint64_t time_ns, cpu_ns;
};

struct traffic;

uint64_t traffic_buffer_bytes(struct traffic_shape shape);

/* The cache must be empty. Close it before `buffers` go, if a spell has failed. */
int traffic_open(spw_cache *cache, struct traffic_shape shape, char *buffers,
                 struct traffic **traffic);
void traffic_close(struct traffic *traffic);

/* A refused put fails it, and so does a block that is corrupt or has the wrong stamps. */
int traffic_run(struct traffic *traffic, struct spell spell, struct progress *progress,
                struct spell_figures *figures);

#endif
