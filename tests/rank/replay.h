/* Drives a ranking as a cache would: a request hits its leading run, and then stores the rest. */
#ifndef TESTS_RANK_REPLAY_H
#define TESTS_RANK_REPLAY_H

#include "rank/ranking.h"
#include "rank/traffic.h"

enum caller {
    CALLER_PLAIN,       /* one request at a time, with a capacity in blocks */
    CALLER_AHEAD,       /* room is made before it is needed, as with a capacity in bytes */
    CALLER_INTERLEAVED, /* other requests come between a get and its put */
    CALLER_UNCHAINED,   /* names no chains, and has a use for any block that is present */
    CALLERS
};

extern const char *const caller_names[CALLERS];

/* Aborts for lack of heap. */
double replay_hit_ratio(const struct traffic *traffic, enum spw_eviction kind, uint32_t capacity,
                        enum caller caller);

/* The hit ratio of `auto`, less that of `lru`. */
double replay_gain(const struct traffic *traffic, uint32_t capacity, enum caller caller);

#endif
