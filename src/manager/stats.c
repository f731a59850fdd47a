/* The manager's statistics: what the machine really gave, and how it has been used. */
#include "base/stats.h"

#include "manager/disk_stats.h"

static void add_device(spw_stats *stats, const struct spw_manager *manager)
{
    const struct spw_device_info *info = spw_device_info(manager->device);

    spw_stats_add_text(stats, "device", "kind", spw_device_kind_names[info->kind]);
    spw_stats_add_text(stats, "device", "name", info->name);
}

static void add_host(spw_stats *stats, const struct spw_manager *manager)
{
    const struct spw_arena *arena = &manager->arena;

    spw_stats_add_text(stats, "host", "pages",
                       arena->base ? spw_pages_names[arena->pages] : "none");
    if (arena->base && arena->node != SPW_NO_NODE)
        spw_stats_add_number(stats, "host", "numa_node", (uint64_t)arena->node);
    else
        spw_stats_add_text(stats, "host", "numa_node", "unknown");
    spw_stats_add_number(stats, "host", "mapped_bytes", arena->mapped_bytes);
    spw_stats_add_number(stats, "host", "huge_bytes", arena->huge_bytes);
    spw_stats_add_number(stats, "host", "staging_bytes", manager->staging.size_bytes);
    spw_stats_add_number(stats, "host", "locked", arena->locked);
    spw_stats_add_number(stats, "host", "registered_pieces", manager->registered_pieces);
    spw_stats_add_number(stats, "host", "populate_ns", arena->populate_ns);
    spw_stats_add_number(stats, "host", "lock_ns", arena->lock_ns);
    spw_stats_add_number(stats, "host", "register_ns", manager->register_ns);
}

static void add_usage(spw_stats *stats, struct spw_manager *manager)
{
    struct spw_link_usage links[SPW_LINKS];

    for (int tier = 0; tier < SPW_TIERS; tier++) {
        struct spw_tier_usage usage = spw_tier_usage(&manager->tiers[tier]);
        const char *name = spw_tier_names[tier];

        spw_stats_add_number(stats, name, "size_bytes", manager->tiers[tier].size_bytes);
        spw_stats_add_number(stats, name, "reserved_bytes", usage.reserved_bytes);
        spw_stats_add_number(stats, name, "peak_bytes", usage.peak_bytes);
        spw_stats_add_number(stats, name, "borrowed_bytes", usage.borrowed_bytes);
    }
    spw_mover_usage(manager->mover, links);
    for (int link = 0; link < SPW_LINKS; link++) {
        spw_stats_add_number(stats, spw_link_names[link], "bytes", links[link].bytes);
        spw_stats_add_number(stats, spw_link_names[link], "busy_ns", links[link].busy_ns);
        spw_stats_add_number(stats, spw_link_names[link], "errors", links[link].errors);
        spw_stats_add_histogram(stats, spw_link_names[link], "latency", &links[link].latency);
    }
    spw_stats_add_number(stats, "disk", "checksum_errors",
                         links[SPW_LINK_DISK_READ].checksum_errors);
}

static void add_fallbacks(spw_stats *stats, const struct spw_fallbacks *fallbacks)
{
    size_t count = fallbacks->count;

    spw_stats_add_number(stats, "manager", "fallbacks", count);
    for (size_t i = 0; i < count; i++)
        spw_stats_add_text(stats, "fallback", fallbacks->entries[i].topic,
                           fallbacks->entries[i].message);
}

int spw_manager_stats(spw_manager *manager, spw_stats **stats)
{
    int status = manager && stats ? spw_manager_check_process(manager) : spw_fail_null();
    if (status)
        return status;

    spw_stats *snapshot = spw_stats_begin(SPW_OF_MANAGER);
    add_device(snapshot, manager);
    add_host(snapshot, manager);
    spw_add_disk_stats(snapshot, manager);
    add_usage(snapshot, manager);
    add_fallbacks(snapshot, &manager->fallbacks);
    return spw_stats_finish(snapshot, stats);
}
