#include "pool/blocks.h"

#include <inttypes.h>

#include "base/units.h"
#include "pool/sanitizer.h"

/*
 * A slab outlives its blocks, so one that is cut from a hole keeps that from ever being whole
 * again. Where a single block is a large share of the pool, this costs as much as such a block. So
 * each buys a spell, in proportion to its size, in which small blocks that find no slab are placed
 * alone.
 */
enum { DOMINANT_SHARE = 64, BYTES_PER_SLABLESS = 8192, LONGEST_SLABLESS_SPELL = 65536 };

static void begin_small(struct spw_pool *pool, const struct spw_need *need, spw_label *label,
                        unsigned size_class, uint32_t flags)
{
    atomic_store_explicit(label, spw_make_label(need->size_bytes, size_class, need->holder) | flags,
                          memory_order_relaxed);
    pool->tallies[size_class].allocations++;
}

static void begin_large(struct spw_pool *pool, const struct spw_need *need, struct spw_range *range)
{
    range->note = need->size_bytes;
    range->tag = need->holder;
    pool->tallies[spw_class_of(spw_range_bytes(range))].allocations++;
}

static int place_small(struct spw_pool *pool, const struct spw_need *need, unsigned size_class,
                       uint64_t *address)
{
    unsigned clan = spw_caches_clan(&pool->caches);
    struct spw_small_block block;

    while (!spw_slabs_take(&pool->slabs, size_class, clan, &block, 1)) {
        int status = pool->slabless_count ? -EAGAIN : spw_slabs_add(&pool->slabs, size_class, clan);

        if (status && !spw_slabs_adopt(&pool->slabs, size_class, clan))
            return status;
    }
    begin_small(pool, need, block.label, size_class, 0);
    spw_caches_stock(&pool->caches, size_class);
    *address = block.address;
    return 0;
}

static inline int place_large(struct spw_pool *pool, const struct spw_need *need,
                              uint64_t size_bytes, uint64_t *address)
{
    struct spw_range *range = spw_ranges_fit(&pool->ranges, size_bytes, need->alignment_bytes);
    if (!range)
        return -EAGAIN;

    *address = spw_align_up(spw_range_offset(range), need->alignment_bytes);
    range = spw_ranges_carve(&pool->ranges, range, *address, size_bytes);
    if (!range)
        return -ENOMEM;
    begin_large(pool, need, range);
    if (SPW_UNLIKELY(size_bytes >= pool->ranges.taken_bytes / DOMINANT_SHARE &&
                     size_bytes > pool->small_bytes))
        pool->slabless_count = spw_max(
            pool->slabless_count, spw_min(size_bytes / BYTES_PER_SLABLESS, LONGEST_SLABLESS_SPELL));
    return 0;
}

static inline int place_in_regions(struct spw_pool *pool, const struct spw_need *need,
                                   struct spw_shape shape, uint64_t *address)
{
    return shape.is_small ? place_small(pool, need, spw_small_class(shape.size_bytes), address)
                          : place_large(pool, need, shape.size_bytes, address);
}

static bool reuse(struct spw_pool *pool, const struct spw_need *need, struct spw_shape shape,
                  uint64_t *address)
{
    struct spw_deferred reused;

    if (!spw_backlog_reuse(&pool->backlog, need->lane, shape.size_bytes, need->alignment_bytes,
                           &reused))
        return false;

    spw_label *label = spw_label_at(&pool->slabs.map, reused.address);
    if (label)
        begin_small(pool, need, label, spw_small_class(reused.size_bytes), SPW_LABEL_LENT);
    else
        begin_large(pool, need, spw_ranges_find(&pool->ranges, reused.address));
    *address = reused.address;
    return true;
}

static int place_or_grow(struct spw_pool *pool, const struct spw_need *need, struct spw_shape shape,
                         uint64_t *address)
{
    int status = place_in_regions(pool, need, shape, address);
    if (status != -EAGAIN)
        return status;

    status =
        shape.is_small
            ? spw_regions_grow(&pool->regions, spw_slab_bytes(spw_small_class(shape.size_bytes)),
                               SPW_GRANULE_BYTES)
            : spw_regions_grow(&pool->regions, shape.size_bytes, need->alignment_bytes);

    return status ? status : place_in_regions(pool, need, shape, address);
}

int spw_blocks_check_size(const struct spw_pool *pool, const struct spw_need *need)
{
    uint64_t largest_bytes = spw_regions_largest_block(&pool->regions, need->alignment_bytes);

    if (need->size_bytes <= largest_bytes)
        return 0;

    bool is_pieces = pool->tier == SPW_TIER_HOST && pool->manager->registered_pieces > 1 &&
                     largest_bytes < pool->regions.most_bytes;
    if (is_pieces)
        return spw_fail(-E2BIG,
                        "a block of %s aligned to %" PRIu64 " can never fit the host pool, whose "
                        "largest would be %s, because the driver pinned the arena in %" PRIu64
                        " pieces and no block may span two; ask for smaller blocks",
                        SPW_SIZE(need->size_bytes), need->alignment_bytes, SPW_SIZE(largest_bytes),
                        pool->manager->registered_pieces);
    return spw_fail(-E2BIG,
                    "a block of %s aligned to %" PRIu64 " can never fit the %s pool, whose "
                    "largest would be %s; raise pool.size or %s.size",
                    SPW_SIZE(need->size_bytes), need->alignment_bytes, spw_tier_names[pool->tier],
                    SPW_SIZE(largest_bytes), spw_tier_names[pool->tier]);
}

uint64_t spw_blocks_room_bytes(const struct spw_pool *pool, const struct spw_need *need)
{
    struct spw_shape shape = spw_shape_of(pool, need);

    return spw_min(shape.is_small ? spw_class_bytes(spw_small_class(shape.size_bytes))
                                  : shape.size_bytes,
                   spw_regions_largest_block(&pool->regions, need->alignment_bytes));
}

static __attribute__((noinline)) int place_with_effort(struct spw_pool *pool,
                                                       const struct spw_need *need,
                                                       struct spw_shape shape, uint64_t *address)
{
    uint64_t largest_bytes = spw_regions_largest_block(&pool->regions, need->alignment_bytes);
    if (need->size_bytes > largest_bytes)
        return -EAGAIN;

    /* If this fails the device has, but a host pool may still have room elsewhere. */
    spw_backlog_collect(&pool->backlog);
    shape.size_bytes = spw_min(shape.size_bytes, largest_bytes); /* gives up the redzone */
    int status = place_or_grow(pool, need, shape, address);
    if (!spw_lacks_room(status) || !shape.is_small)
        return status;

    /* There is no room for a slab, but there may be for the block alone. */
    shape = (struct spw_shape){spw_align_up(need->size_bytes + pool->redzone_bytes, SPW_UNIT_BYTES),
                               false};
    return place_or_grow(pool, need, shape, address);
}

int spw_blocks_place(struct spw_pool *pool, const struct spw_need *need, uint64_t *address)
{
    struct spw_shape shape = spw_shape_of(pool, need);

    if (need->lane.device && reuse(pool, need, shape, address))
        return 0;
    if (SPW_UNLIKELY(pool->slabless_count)) {
        pool->slabless_count--;
        if (shape.is_small && !pool->slabs.unfilled[spw_small_class(shape.size_bytes)].root)
            shape = (struct spw_shape){spw_class_bytes(spw_small_class(shape.size_bytes)), false};
    }
    int status = place_in_regions(pool, need, shape, address);
    return SPW_LIKELY(status != -EAGAIN) ? status : place_with_effort(pool, need, shape, address);
}

static int refuse(const struct spw_pool *pool, uint64_t address)
{
    for (size_t i = 0; i < pool->regions.taken.count; i++) {
        const struct spw_reservation *region = &pool->regions.taken.items[i].reservation;

        if (address - (uintptr_t)region->start.memory < region->size_bytes)
            return spw_fail(-EINVAL,
                            "%#" PRIx64 " is not the start of a live block of the %s pool; it may "
                            "have been freed already",
                            address, spw_tier_names[pool->tier]);
    }
    return spw_fail(-EINVAL, "%#" PRIx64 " is outside the regions of the %s pool", address,
                    spw_tier_names[pool->tier]);
}

static struct spw_range *live_range(const struct spw_pool *pool, uint64_t address)
{
    struct spw_range *range = spw_ranges_find(&pool->ranges, address);

    return range && range->note ? range : NULL;
}

int spw_blocks_end(struct spw_pool *pool, uint64_t address, uint64_t *allocated_bytes)
{
    spw_label *place = spw_label_at(&pool->slabs.map, address);
    uint32_t label = place ? atomic_exchange_explicit(place, 0, memory_order_relaxed) : 0;
    struct spw_range *range = live_range(pool, address);

    if (!label && !range)
        return refuse(pool, address);
    if (range)
        range->note = 0;
    *allocated_bytes = range ? spw_range_bytes(range) : spw_class_bytes(spw_label_class(label));
    pool->tallies[spw_class_of(*allocated_bytes)].frees++;
    return 0;
}

static void tell_the_line(struct spw_pool *pool)
{
    if (SPW_UNLIKELY(pool->line.root))
        spw_latch_broadcast(&pool->lock);
}

/* Makes the room of a block whose life has ended free. */
static void put_back(struct spw_pool *pool, uint64_t address, uint64_t allocated_bytes)
{
    if (spw_backlog_take_back(&pool->backlog, address))
        return;
    spw_sanitizer_forbid(pool->is_watched, address, allocated_bytes);
    if (spw_label_at(&pool->slabs.map, address))
        spw_slabs_give(&pool->slabs, address);
    else
        spw_ranges_give(&pool->ranges, spw_ranges_find(&pool->ranges, address));
    tell_the_line(pool);
}

int spw_blocks_free(struct spw_pool *pool, uint64_t address)
{
    struct spw_range *range = live_range(pool, address);
    uint64_t allocated_bytes = 0;

    if (SPW_UNLIKELY(!range || pool->backlog.lent.root)) {
        int status = spw_blocks_end(pool, address, &allocated_bytes);

        if (!status)
            put_back(pool, address, allocated_bytes);
        return status;
    }
    pool->tallies[spw_class_of(spw_range_bytes(range))].frees++;
    spw_sanitizer_forbid(pool->is_watched, address, spw_range_bytes(range));
    spw_ranges_give(&pool->ranges, range);
    tell_the_line(pool);
    return 0;
}

void spw_blocks_free_small(struct spw_pool *pool, uint64_t address, unsigned size_class)
{
    pool->tallies[size_class].frees++;
    put_back(pool, address, spw_class_bytes(size_class));
    spw_caches_make_room(&pool->caches, size_class);
}

void spw_blocks_release_deferred(void *context, struct spw_deferred deferred)
{
    struct spw_pool *pool = context;
    struct spw_share *share = deferred.share;

    if (!share) {
        put_back(pool, deferred.address, deferred.size_bytes);
    } else if (atomic_fetch_sub(&share->owners, 1) == 1) {
        if (share->block)
            spw_blocks_free(pool, (uintptr_t)share->block);
        share->next_spare = pool->spare_shares;
        pool->spare_shares = share;
    }
}

int spw_blocks_size(struct spw_pool *pool, uint64_t address, uint64_t *requested_bytes,
                    uint64_t *allocated_bytes)
{
    spw_label *place = spw_label_at(&pool->slabs.map, address);
    uint32_t label = place ? *place : 0;
    const struct spw_range *range = live_range(pool, address);

    if (!label && !range)
        return refuse(pool, address);
    *requested_bytes = range ? range->note : spw_label_requested_bytes(label);
    *allocated_bytes = range ? spw_range_bytes(range) : spw_class_bytes(spw_label_class(label));
    return 0;
}
