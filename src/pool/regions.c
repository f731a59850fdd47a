#include "pool/regions.h"

#include <stdlib.h>

#include "base/units.h"
#include "config/settings.h"
#include "pool/sanitizer.h"

#define AUTO_UNIT_BYTES (2 * SPW_MIB)
#define AUTO_MOST_BYTES SPW_GIB

enum { AUTO_REGIONS = 8 };

static uint64_t start_of(const struct spw_region *region)
{
    return (uintptr_t)region->reservation.start.memory;
}

static int tell(struct spw_visitor visitor, enum spw_region_event event,
                const struct spw_region *region)
{
    int status = visitor.visit(visitor.context, event, region->reservation.start.memory,
                               region->reservation.size_bytes);

    if (status >= 0 || event == SPW_REGION_LEAVING)
        return 0;
    /* To a caller these would say that the pool is only full. */
    bool would_mislead =
        status == -EAGAIN || status == -ENOMEM || status == -ETIMEDOUT || status == -E2BIG;
    return spw_fail(would_mislead ? -EIO : status, "a visitor refused a region of %s: %s",
                    SPW_SIZE(region->reservation.size_bytes), spw_errno_text(status));
}

/* A visitor may touch all of a region that leaves, such as to wipe it. */
static void expose(const struct spw_regions *regions, const struct spw_region *region)
{
    spw_sanitizer_allow(regions->is_watched, start_of(region), region->reservation.size_bytes);
}

/* Only the first `told_count` visitors know of it. */
static void release(struct spw_regions *regions, struct spw_region *region, size_t told_count)
{
    expose(regions, region);
    while (told_count--)
        tell(regions->visitors.items[told_count], SPW_REGION_LEAVING, region);
    if (regions->owner)
        spw_tier_release(regions->owner, &region->reservation);
}

int spw_regions_add(struct spw_regions *regions, struct spw_reservation reservation)
{
    struct spw_region region = {.reservation = reservation};
    int status = SPW_ARRAY_RESERVE(&regions->taken, 1) ? 0 : -ENOMEM;
    size_t told_count = 0;

    while (!status && told_count < regions->visitors.count) {
        status = tell(regions->visitors.items[told_count], SPW_REGION_TAKEN, &region);
        told_count += !status;
    }
    if (!status)
        region.span =
            spw_ranges_add_span(regions->ranges, start_of(&region), reservation.size_bytes);
    if (!region.span) {
        release(regions, &region, told_count);
        return status ? status : -ENOMEM;
    }
    spw_sanitizer_forbid(regions->is_watched, start_of(&region), reservation.size_bytes);
    regions->taken.items[regions->taken.count++] = region;
    regions->size_bytes += reservation.size_bytes;
    regions->peak_bytes = spw_max(regions->peak_bytes, regions->size_bytes);
    return 0;
}

static uint64_t wanted_bytes(const struct spw_regions *regions, uint64_t block_bytes)
{
    if (regions->region_bytes != SPW_AUTO)
        return regions->region_bytes;

    uint64_t size_bytes = spw_min(
        spw_align_up(regions->most_bytes / AUTO_REGIONS + 1, AUTO_UNIT_BYTES), AUTO_MOST_BYTES);
    /* More of the same size are likely to follow, and would leave the rest unusable. */
    if (block_bytes > size_bytes / 32)
        size_bytes = spw_round_down(size_bytes, block_bytes);
    return spw_align_up(size_bytes, SPW_SECTOR_BYTES);
}

struct spw_region_request spw_regions_request(const struct spw_regions *regions,
                                              uint64_t block_bytes, uint64_t alignment_bytes)
{
    return (struct spw_region_request){
        .block_bytes = spw_align_up(block_bytes, SPW_SECTOR_BYTES),
        .alignment_bytes = alignment_bytes,
        .wanted_bytes = wanted_bytes(regions, block_bytes),
        .most_bytes = spw_regions_spare_bytes(regions),
    };
}

int spw_regions_grow(struct spw_regions *regions, uint64_t block_bytes, uint64_t alignment_bytes)
{
    struct spw_region_request request = spw_regions_request(regions, block_bytes, alignment_bytes);
    struct spw_reservation reservation;

    if (!regions->owner)
        return -EAGAIN;
    int status = spw_tier_reserve_region(regions->owner, &request, &reservation);
    return status ? status : spw_regions_add(regions, reservation);
}

uint64_t spw_regions_largest_block(const struct spw_regions *regions, uint64_t alignment_bytes)
{
    if (regions->owner)
        return spw_tier_largest_block(regions->owner, alignment_bytes, regions->most_bytes);
    return spw_excess(regions->most_bytes, -start_of(regions->taken.items) & (alignment_bytes - 1));
}

void spw_regions_give_back_idle(struct spw_regions *regions)
{
    for (size_t i = regions->taken.count; regions->owner && i--;) {
        struct spw_region *region = &regions->taken.items[i];

        if (region->span->is_taken || region->span->after)
            continue;
        spw_ranges_remove_span(regions->ranges, region->span);
        regions->size_bytes -= region->reservation.size_bytes;
        /* A device's next region may lie anywhere, so labels would pile up. */
        spw_labels_shed(regions->labels, start_of(region), region->reservation.size_bytes);
        release(regions, region, regions->visitors.count);
        *region = regions->taken.items[--regions->taken.count];
    }
}

static void take_leave(const struct spw_regions *regions, struct spw_visitor visitor,
                       size_t region_count)
{
    while (region_count--)
        tell(visitor, SPW_REGION_LEAVING, &regions->taken.items[region_count]);
}

int spw_regions_add_visitor(struct spw_regions *regions, struct spw_visitor visitor)
{
    if (!SPW_ARRAY_RESERVE(&regions->visitors, 1))
        return -ENOMEM;
    for (size_t i = 0; i < regions->taken.count; i++) {
        int status = tell(visitor, SPW_REGION_TAKEN, &regions->taken.items[i]);

        if (status) {
            take_leave(regions, visitor, i);
            return status;
        }
    }
    regions->visitors.items[regions->visitors.count++] = visitor;
    return 0;
}

void spw_regions_dismiss_visitors(struct spw_regions *regions)
{
    for (size_t i = 0; regions->visitors.count && i < regions->taken.count; i++)
        expose(regions, &regions->taken.items[i]);
    while (regions->visitors.count)
        take_leave(regions, regions->visitors.items[--regions->visitors.count],
                   regions->taken.count);
}

void spw_regions_free(struct spw_regions *regions)
{
    for (size_t i = 0; i < regions->taken.count; i++)
        release(regions, &regions->taken.items[i], regions->visitors.count);
    free(regions->taken.items);
    free(regions->visitors.items);
}
