/* Allocates and frees a list's buffers in order of time, in a pool with no memory behind it. */
#ifndef TOOLS_BENCH_POOL_REPLAY_H
#define TOOLS_BENCH_POOL_REPLAY_H

#include "format/buffer_list.h"

struct pool_usage {
    uint64_t block_count;
    uint64_t footprint_bytes; /* the highest end of a block, as allocated */
    uint64_t peak_live_bytes; /* as requested */
};

/* Gives a notice for each kind of thing in the list that a pool has no use for. */
void pool_replay_explain(const struct spw_buffer_list *list);

/* A failure that one buffer causes starts with its id. Gives -E2BIG if that cannot fit. */
int pool_replay(const struct spw_buffer_list *list, struct pool_usage *usage);

#endif
