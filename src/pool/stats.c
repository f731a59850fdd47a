/* A pool's statistics. */
#include "base/stats.h"

#include <inttypes.h>
#include <stdio.h>

#include "pool/report.h"

static void add_usage(spw_stats *stats, const char *group, struct spw_usage usage,
                      struct spw_tally tally)
{
    spw_stats_add_number(stats, group, "blocks", usage.blocks);
    spw_stats_add_number(stats, group, "requested_bytes", usage.requested_bytes);
    spw_stats_add_number(stats, group, "allocated_bytes", usage.allocated_bytes);
    spw_stats_add_number(stats, group, "allocations", tally.allocations);
    spw_stats_add_number(stats, group, "frees", tally.frees);
}

static void add_census(spw_stats *stats, const struct spw_pool *pool)
{
    struct spw_census census;
    char group[sizeof "holder." + SPW_MAX_HOLDER_NAME_BYTES];

    spw_census_take(pool, false, &census);
    add_usage(stats, "pool", census.total, census.tally);
    spw_stats_add_number(stats, "pool", "free_bytes", census.free_bytes);
    for (unsigned i = 0; i < SPW_CLASSES; i++) {
        snprintf(group, sizeof group, "class.%" PRIu64, spw_class_bytes(i));
        if (census.tallies[i].allocations)
            add_usage(stats, group, census.classes[i], census.tallies[i]);
    }
    for (uint32_t i = 0; i < pool->holder_count; i++) {
        snprintf(group, sizeof group, "holder.%s", pool->holders[i].name);
        spw_stats_add_number(stats, group, "requested_bytes", census.holder_bytes[i]);
    }
}

static uint64_t waiting_count(const struct spw_tree *line)
{
    uint64_t count = 0;

    for (struct spw_node *node = spw_tree_first(line); node; node = spw_tree_next(line, node))
        count++;
    return count;
}

int spw_pool_stats(spw_pool *pool, spw_stats **stats)
{
    int status = pool && stats ? spw_pool_check_process(pool) : spw_fail_null();
    if (status)
        return status;

    spw_stats *snapshot = spw_stats_begin(SPW_OF_POOL);
    struct spw_report report;
    spw_latch_lock(&pool->lock);
    spw_stats_add_number(snapshot, "pool", "size_bytes", pool->regions.most_bytes);
    spw_stats_add_number(snapshot, "pool", "regions", pool->regions.taken.count);
    spw_stats_add_number(snapshot, "pool", "reserved_bytes", pool->regions.size_bytes);
    spw_stats_add_number(snapshot, "pool", "peak_bytes", pool->regions.peak_bytes);
    spw_stats_add_number(snapshot, "pool", "largest_free_bytes", spw_ranges_largest(&pool->ranges));
    spw_stats_add_number(snapshot, "pool", "on_streams_bytes", pool->backlog.size_bytes);
    spw_stats_add_number(snapshot, "pool", "waiting", waiting_count(&pool->line));
    spw_stats_add_number(snapshot, "pool", "waits", pool->waits);
    spw_stats_add_number(snapshot, "pool", "exhaustions", pool->exhaustions);
    spw_stats_add_number(snapshot, "pool", "membarrier", pool->caches.has_membarrier);
    add_census(snapshot, pool);
    spw_report_memory(pool, NULL, &report);
    spw_latch_unlock(&pool->lock);
    if (snapshot && spw_stats_put_label(snapshot, "tier", spw_tier_names[pool->tier]))
        snapshot->incomplete = true;
    spw_stats_add_text(snapshot, "pool", "report", report.text);
    return spw_stats_finish(snapshot, stats);
}
