/*
 * Keeping a store's index up with the cache, on a thread of its own. Changes are committed in
 * groups: each second, at a flush, and when the room of removed blocks is needed. Without a store,
 * these calls do nothing.
 */
#ifndef SPW_CACHE_COMMITS_H
#define SPW_CACHE_COMMITS_H

#include <pthread.h>

#include "base/array.h"
#include "cache/sectors.h"

typedef SPW_ARRAY(spw_block_id) spw_block_ids;

struct spw_commits {
    pthread_t thread;
    pthread_cond_t called;
    bool has_thread, is_wanted, is_stopping;
    bool renews; /* the next commit writes the whole index, with each block's age as it is now */

    spw_block_ids additions;
    spw_block_id removals;      /* that no commit has taken up */
    spw_block_id leaving;       /* and that one has, but none has seen through */
    struct spw_footprint limbo; /* of both, and of additions that are gone already */

    uint64_t begun_count, ended_count, failed_count;
    int status;  /* of the latest */
    int failure; /* of the latest that failed, as is the message */
    char message[SPW_MESSAGE_BYTES];
};

/* Both come without the lock. Stopping commits nothing, and is allowed if it never started. */
int spw_commits_start(struct spw_cache *cache);
void spw_commits_stop(struct spw_cache *cache);

/*
 * Makes sure that the next spw_commits_add() cannot fail. `failed_count` is from when the block's
 * write began: a commit that has failed since may have lost it, so this then gives that error.
 */
int spw_commits_reserve(struct spw_cache *cache, uint64_t failed_count);

void spw_commits_add(struct spw_cache *cache, struct spw_block *block);

/* It is no longer present, nor a shadow. */
void spw_commits_remove(struct spw_cache *cache, struct spw_block *block);

/* Asks for one soon, unless the latest failed: that is tried again in its own time. */
void spw_commits_want(struct spw_cache *cache);

bool spw_commits_are_busy(const struct spw_cache *cache);

/* Until all changes so far are durable, for a caller in a hurry. A timeout sets no message. */
int spw_commits_await(struct spw_cache *cache, uint64_t deadline_ns);

#endif
