#include "base/stats.h"

#include "cache/cache.h"

static void add_tier(spw_stats *stats, enum spw_tier tier, const uint64_t numbers[4])
{
    static const char *const groups[] = {"cache.device", "cache.host", "cache.disk"};
    static const char *const names[] = {"blocks", "hits", "used_bytes", "size_bytes"};

    for (size_t i = 0; i < SPW_COUNT(names); i++)
        spw_stats_add_number(stats, groups[tier], names[i], numbers[i]);
}

static void add_tiers(spw_stats *stats, const struct spw_cache *cache)
{
    const struct spw_sectors *sectors = &cache->sectors;

    for (enum spw_tier tier = 0; tier < SPW_TIER_DISK; tier++) {
        const struct spw_cache_memory *memory = &cache->memory[tier];
        uint64_t count = 0;

        for (enum spw_standing standing = 0; standing < SPW_STANDINGS; standing++)
            count += memory->lists[standing].count;
        add_tier(stats, tier,
                 (uint64_t[]){count, cache->counts.hits[tier], memory->slabs.used_bytes,
                              memory->slabs.size_bytes});
    }
    add_tier(stats, SPW_TIER_DISK,
             (uint64_t[]){cache->counts.disk_blocks, cache->counts.hits[SPW_TIER_DISK],
                          sectors->used.disk_bytes, sectors->capacity.disk_bytes});
    spw_stats_add_number(stats, "cache.disk", "free_bytes", sectors->holes.free_bytes);
}

static void add_counts(spw_stats *stats, const struct spw_cache *cache)
{
    const struct spw_cache_counts *counts = &cache->counts;
    const struct {
        const char *name;
        uint64_t number;
    } entries[] = {
        {"blocks", cache->index.linked_count},
        {"payload_bytes", counts->bytes},
        {"hits",
         counts->hits[SPW_TIER_DEVICE] + counts->hits[SPW_TIER_HOST] + counts->hits[SPW_TIER_DISK]},
        {"misses", counts->misses},
        {"puts", counts->puts},
        {"duplicate_puts", counts->duplicates},
        {"evictions", counts->evictions},
        {"corrupt_blocks", counts->corrupt_blocks},
        {"shared_reads", counts->shared_reads},
        {"reads", counts->reads},
        {"read_bytes", counts->read_bytes},
        {"writes", counts->writes},
        {"written_bytes", counts->written_bytes},
        {"skipped_writes", counts->skipped_writes},
        {"failed_writes", counts->failed_writes},
        {"commits", cache->commits.ended_count},
        {"commit_failing", cache->commits.status != 0},
        {"leases", counts->leases},
        {"requests", cache->requests.count},
        {"yielded_bytes", counts->yielded_bytes},
        {"metadata_bytes", spw_index_bytes(&cache->index) + spw_ranking_bytes(cache->ranking)},
    };

    for (size_t i = 0; i < SPW_COUNT(entries); i++)
        spw_stats_add_number(stats, "cache", entries[i].name, entries[i].number);
    spw_stats_add_histogram(stats, "cache", "get_latency", &counts->get_latency);
    spw_stats_add_histogram(stats, "cache", "put_latency", &counts->put_latency);
}

int spw_cache_stats(spw_cache *cache, spw_stats **stats)
{
    int status = stats ? spw_cache_enter(cache) : spw_fail_null();
    if (status)
        return status;

    spw_stats *snapshot = spw_stats_begin(SPW_OF_CACHE);
    spw_stats_add_text(snapshot, "cache", "policy",
                       spw_eviction_names[cache->settings.cache_policy]);
    spw_stats_add_text(snapshot, "cache", "path", cache->settings.cache_path);
    add_counts(snapshot, cache);
    add_tiers(snapshot, cache);
    pthread_mutex_unlock(&cache->lock);
    return spw_stats_finish(snapshot, stats);
}
