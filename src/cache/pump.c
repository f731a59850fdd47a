/* Who gets room, and who waits for it. Nobody waits unless something under way can make some. */
#include "base/thread.h"
#include "cache/behind.h"
#include "cache/fetches.h"
#include "cache/puts.h"

/* Gets make room by ending, but a stream of them can also go on for ever without making any. */
#define PATIENCE_NS SPW_NS_PER_S

static bool advance(struct spw_cache *cache)
{
    cache->writes.is_awaited = false;
    spw_reads_start(cache);

    /* Or puts that go straight to disk could take every turn from those that came before them. */
    bool has_moved = spw_behind_write(cache, false);
    has_moved |= spw_puts_admit(cache, false);
    has_moved |= spw_prefetches_admit(cache, false);
    for (enum spw_tier tier = 0; tier < SPW_TIER_DISK; tier++)
        has_moved |= spw_memory_cool(&cache->memory[tier]);
    has_moved |= spw_behind_sink(cache, false);
    has_moved |= spw_behind_write(cache, false);
    return has_moved;
}

static bool may_room_come(const struct spw_cache *cache)
{
    return cache->writes.load.count || cache->filling_count || spw_commits_are_busy(cache) ||
           (cache->fetching_count && spw_now_ns() < cache->patience_ns);
}

/* From the bottom up, since a block that is given up below makes room above. */
static bool give_up_one(struct spw_cache *cache)
{
    if (spw_behind_write(cache, true) || spw_behind_sink(cache, true))
        return true;
    if (cache->memory[SPW_TIER_DEVICE].is_recalled || cache->memory[SPW_TIER_HOST].is_recalled)
        return false;
    return spw_puts_admit(cache, true) || spw_prefetches_admit(cache, true);
}

void spw_cache_pump(struct spw_cache *cache)
{
    while (!cache->is_closing) {
        if (advance(cache))
            cache->patience_ns = spw_deadline(PATIENCE_NS);
        else if (may_room_come(cache) || !give_up_one(cache))
            break;
    }
    spw_writes_dispatch(cache);
    if (cache->hurry_count)
        pthread_cond_broadcast(&cache->changed);
}

void spw_cache_join_line(struct spw_cache *cache)
{
    if (!cache->waiting_puts.head && !cache->waiting_prefetches.head)
        cache->patience_ns = spw_deadline(PATIENCE_NS);
}

int spw_cache_enter(struct spw_cache *cache)
{
    int status =
        cache ? spw_manager_check_process(cache->manager) : spw_fail(-EINVAL, "the cache is NULL");

    if (!status)
        pthread_mutex_lock(&cache->lock);
    return status;
}

void spw_cache_leave(struct spw_cache *cache)
{
    spw_cache_pump(cache);
    pthread_mutex_unlock(&cache->lock);
}

void spw_cache_hurry(struct spw_cache *cache)
{
    cache->hurry_count++;
    spw_cache_join_line(cache);
    spw_cache_pump(cache);
}
