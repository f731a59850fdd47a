/* Writing blocks to disk: the budget, room, and packing small ones together. */
#ifndef SPW_CACHE_WRITES_H
#define SPW_CACHE_WRITES_H

#include "cache/job.h"
#include "cache/load.h"

struct spw_writes {
    struct spw_load load; /* a pack is one */
    unsigned pack_count;  /* of those */
    struct spw_job *pack; /* the first of small jobs that more may join during this pump */
    uint64_t pack_bytes;

    bool is_awaited;      /* something in line needs their room, so none lingers for company */
    bool is_overdue;      /* likewise, since they have lingered long enough */
    bool is_devices_turn; /* to have a block written behind */

    uint64_t period_end_ns, spent_bytes;

    /* Of blocks that could not be written behind. */
    bool has_left_some;
    bool has_lost_some; /* for good, and no flush has said so yet */
    uint64_t failure_count;
    int failure;
    char message[SPW_MESSAGE_BYTES];
};

/* Whether the budget would allow it now. */
bool spw_writes_afford(struct spw_cache *cache, const struct spw_block *block);

/* Whether it would be started at once. */
bool spw_writes_can_start(const struct spw_cache *cache, const struct spw_block *block);
bool spw_writes_is_packing(const struct spw_cache *cache);

/*
 * Gives a block sectors and charges the budget, or else gives -EAGAIN for lack of room, or another
 * error with its message. `run_bytes` is what a pack that it begins may come to.
 */
int spw_writes_reserve(struct spw_cache *cache, struct spw_block *block, uint64_t run_bytes);

/* After -EAGAIN: evicts something, perhaps this very block. False if only waiting can help. */
bool spw_writes_make_room(struct spw_cache *cache, struct spw_block *block);

/* Why waiting cannot help either. */
int spw_writes_explain(const struct spw_cache *cache, const struct spw_block *block);

/* Takes a job whose block has just been given sectors. It may evict any block that is not in use.
 */
void spw_writes_add(struct spw_job *job);

/* Starts the pack that was being filled. */
void spw_writes_dispatch(struct spw_cache *cache);

#endif
