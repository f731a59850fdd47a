#include "pool/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/units.h"

enum { LISTED_HOLDERS = 8, LISTED_LEAKERS = 4, LISTED_REGIONS = 16 };

static SPW_PRINTF(2) void say(struct spw_report *report, const char *format, ...)
{
    size_t room_bytes = sizeof report->text - report->length;
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(report->text + report->length, room_bytes, format, arguments);
    va_end(arguments);
    report->length += spw_min(length > 0 ? (size_t)length : 0, room_bytes - 1);
}

/* Takes the largest holder that is left out of the census. Gives 0 if there is none. */
static uint64_t next_holder(const struct spw_pool *pool, struct spw_census *census,
                            const char **name)
{
    uint32_t largest = 0;

    for (uint32_t i = 1; i < pool->holder_count; i++)
        if (census->holder_bytes[i] > census->holder_bytes[largest])
            largest = i;
    uint64_t size_bytes = census->holder_bytes[largest];
    census->holder_bytes[largest] = 0;
    *name = pool->holders[largest].name;
    return size_bytes;
}

static void list_classes(const struct spw_census *census, struct spw_report *report)
{
    say(report, "\n%12s %10s %12s %12s %14s %14s\n", "Size up to", "blocks", "requested",
        "allocated", "allocations", "frees");
    for (unsigned i = 0; i < SPW_CLASSES; i++)
        if (census->tallies[i].allocations)
            say(report, "%12s %10" PRIu64 " %12s %12s %14" PRIu64 " %14" PRIu64 "\n",
                SPW_SIZE(spw_class_bytes(i)), census->classes[i].blocks,
                SPW_SIZE(census->classes[i].requested_bytes),
                SPW_SIZE(census->classes[i].allocated_bytes), census->tallies[i].allocations,
                census->tallies[i].frees);
}

static void list_regions(const struct spw_regions *regions, struct spw_report *report)
{
    say(report, "\n%-18s %12s %12s %14s\n", "Region", "size", "free", "largest free");
    for (size_t i = 0; i < spw_min(regions->taken.count, LISTED_REGIONS); i++) {
        const struct spw_region *region = &regions->taken.items[i];
        uint64_t free_bytes = 0, largest_bytes = 0;

        for (const struct spw_range *range = region->span; range; range = range->after) {
            uint64_t size_bytes = range->is_taken ? 0 : spw_range_bytes(range);

            free_bytes += size_bytes;
            largest_bytes = spw_max(largest_bytes, size_bytes);
        }
        say(report, "%-18p %12s %12s %14s\n", (void *)region->reservation.start.memory,
            SPW_SIZE(region->reservation.size_bytes), SPW_SIZE(free_bytes),
            SPW_SIZE(largest_bytes));
    }
    if (regions->taken.count > LISTED_REGIONS)
        say(report, "and %zu more\n", regions->taken.count - LISTED_REGIONS);
}

static void list_largest(const struct spw_pool *pool, struct spw_census *census,
                         struct spw_report *report)
{
    const char *name;
    uint64_t size_bytes;

    say(report, "\nLargest holders\n");
    for (int i = 0; i < LISTED_HOLDERS && (size_bytes = next_holder(pool, census, &name)); i++)
        say(report, "%12s  %s\n", SPW_SIZE(size_bytes), name);
    say(report, "\nLargest blocks\n");
    for (size_t i = 0; i < SPW_LISTED_BLOCKS && census->largest[i].requested_bytes; i++)
        say(report, "%12s  %#" PRIx64 "  %s\n", SPW_SIZE(census->largest[i].requested_bytes),
            census->largest[i].address, pool->holders[census->largest[i].holder].name);
}

void spw_report_memory(const struct spw_pool *pool, const char *heading, struct spw_report *report)
{
    uint64_t borrowed_bytes =
        pool->regions.owner ? spw_tier_usage(pool->regions.owner).borrowed_bytes : 0;
    struct spw_census census;

    spw_census_take(pool, false, &census);
    report->length = 0;
    if (heading)
        say(report, "%s\n\n", heading);
    say(report, "The %s pool has taken %s of at most %s.\n", spw_tier_names[pool->tier],
        SPW_SIZE(pool->regions.size_bytes), SPW_SIZE(pool->regions.most_bytes));
    say(report, "Live %s, free %s, largest free range %s, still in use on streams %s.\n",
        SPW_SIZE(census.total.allocated_bytes), SPW_SIZE(census.free_bytes),
        SPW_SIZE(spw_ranges_largest(&pool->ranges)), SPW_SIZE(pool->backlog.size_bytes));
    if (borrowed_bytes)
        say(report, "KV caches have %s of the tier, and yield what is not leased or in use.\n",
            SPW_SIZE(borrowed_bytes));
    list_classes(&census, report);
    list_regions(&pool->regions, report);
    list_largest(pool, &census, report);
}

bool spw_report_leaks(const struct spw_pool *pool, struct spw_report *report)
{
    struct spw_census census;
    const char *name;
    uint64_t size_bytes;

    spw_census_take(pool, true, &census);
    report->length = 0;
    say(report, "the %s pool was closed with %" PRIu64 " block%s not freed, %s in all; by holder",
        spw_tier_names[pool->tier], census.total.blocks, census.total.blocks == 1 ? "" : "s",
        SPW_SIZE(census.total.requested_bytes));
    for (int i = 0; i < LISTED_LEAKERS && (size_bytes = next_holder(pool, &census, &name)); i++)
        say(report, "%s %s %s", i ? "," : ":", name, SPW_SIZE(size_bytes));
    for (size_t i = 0; i < SPW_LISTED_BLOCKS && census.largest[i].requested_bytes; i++)
        say(report, "%s %s at %#" PRIx64,
            i ? "," : "; the largest:", SPW_SIZE(census.largest[i].requested_bytes),
            census.largest[i].address);
    return census.total.blocks != 0;
}

struct spw_remedy spw_pool_remedy(const struct spw_pool *pool, uint64_t size_bytes)
{
    const struct spw_tier_owner *owner = pool->regions.owner;
    const char *tier = spw_tier_names[pool->tier];
    uint64_t room_bytes =
        spw_round_down(owner->size_bytes - owner->staging_bytes, SPW_SECTOR_BYTES);
    uint64_t pool_bytes = spw_round_up(spw_min(size_bytes, INT64_MAX), SPW_SECTOR_BYTES);
    uint64_t tier_bytes = pool_bytes + owner->staging_bytes;
    struct spw_remedy remedy;

    if (pool_bytes <= room_bytes)
        snprintf(remedy.text, sizeof remedy.text, "raise pool.size to at least %" PRIu64 " bytes",
                 pool_bytes);
    else if (pool->regions.most_bytes == room_bytes)
        snprintf(remedy.text, sizeof remedy.text, "raise %s.size to at least %" PRIu64 " bytes",
                 tier, tier_bytes);
    else
        snprintf(remedy.text, sizeof remedy.text,
                 "raise pool.size to at least %" PRIu64 " bytes, and %s.size to %" PRIu64,
                 pool_bytes, tier, tier_bytes);
    return remedy;
}
