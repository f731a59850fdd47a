/* Waiting until earlier puts are on disk, and committed. */
#include "base/thread.h"
#include "cache/behind.h"

/* Until the current epoch is over and empty. */
static bool outwait_epoch(struct spw_cache *cache, uint64_t deadline_ns)
{
    struct spw_epochs *epochs = &cache->epochs;
    uint64_t last = epochs->current;

    for (;;) {
        if (epochs->current == last && !epochs->open_counts[(last + 1) % 2])
            epochs->current++;
        if (epochs->current > last + 1 ||
            (epochs->current > last && !epochs->open_counts[last % 2]))
            return true;
        if (!spw_wait_until(&cache->changed, &cache->lock, deadline_ns))
            return false;
    }
}

static int flush_store(struct spw_cache *cache, uint64_t deadline_ns)
{
    struct spw_writes *writes = &cache->writes;
    uint64_t failure_count = writes->failure_count - writes->has_lost_some;

    spw_behind_retry(cache);
    spw_cache_pump(cache);
    if (!outwait_epoch(cache, deadline_ns))
        return -ETIMEDOUT;

    int status = spw_commits_await(cache, deadline_ns);
    if (status != -ETIMEDOUT)
        writes->has_lost_some = false;
    if (!status && writes->failure_count > failure_count)
        return spw_fail(writes->failure, "%s", writes->message);
    return status;
}

/* The puts end in one epoch, and the writes that they set off in the next. */
static int flush_scratch(struct spw_cache *cache, uint64_t deadline_ns)
{
    for (int round = 0; round < 2; round++)
        if (!outwait_epoch(cache, deadline_ns))
            return -ETIMEDOUT;
    return 0;
}

int spw_cache_flush_locked(struct spw_cache *cache, uint64_t deadline_ns)
{
    int status = (cache->store ? flush_store : flush_scratch)(cache, deadline_ns);

    if (status != -ETIMEDOUT)
        return status;
    return spw_mover_blame_stall(cache->manager->mover,
                                 spw_fail(status, "timed out flushing the cache"));
}

int spw_cache_flush(spw_cache *cache, uint64_t timeout_ns)
{
    uint64_t deadline_ns = spw_deadline(timeout_ns);

    int status = spw_cache_enter(cache);
    if (status)
        return status;
    spw_cache_hurry(cache);
    status = spw_cache_flush_locked(cache, deadline_ns);
    cache->hurry_count--;
    pthread_mutex_unlock(&cache->lock);
    return status;
}
