#include "pool/census.h"

#include <string.h>

struct taker {
    const struct spw_pool *pool;
    bool leaks_only;
    struct spw_census *census;
};

static void add_usage(struct spw_usage *usage, uint64_t requested_bytes, uint64_t allocated_bytes)
{
    usage->blocks++;
    usage->requested_bytes += requested_bytes;
    usage->allocated_bytes += allocated_bytes;
}

static void count_block(const struct taker *taker, struct spw_listed_block block,
                        uint64_t allocated_bytes)
{
    struct spw_census *census = taker->census;

    if (!block.requested_bytes || (taker->leaks_only && taker->pool->holders[block.holder].is_ours))
        return;
    add_usage(&census->total, block.requested_bytes, allocated_bytes);
    add_usage(&census->classes[spw_class_of(allocated_bytes)], block.requested_bytes,
              allocated_bytes);
    census->holder_bytes[block.holder] += block.requested_bytes;
    for (size_t i = 0; i < SPW_LISTED_BLOCKS; i++) {
        if (block.requested_bytes > census->largest[i].requested_bytes) {
            struct spw_listed_block displaced = census->largest[i];

            census->largest[i] = block;
            block = displaced;
        }
    }
}

static void count_slab(const struct taker *taker, const struct spw_range *range)
{
    uint64_t address = spw_range_offset(range), end = address + spw_range_bytes(range);

    while (address < end) {
        uint32_t label = *spw_label_at(&taker->pool->slabs.map, address);
        uint64_t size_bytes = spw_class_bytes(spw_label_class(label));

        count_block(taker,
                    (struct spw_listed_block){address, spw_label_requested_bytes(label),
                                              spw_label_holder(label)},
                    size_bytes);
        address += size_bytes; /* a unit, where there is no live block */
    }
}

static void add_tallies(const struct spw_pool *pool, struct spw_census *census)
{
    memcpy(census->tallies, pool->tallies, sizeof census->tallies);
    for (const struct spw_thread_cache *cache = pool->caches.all; cache; cache = cache->next) {
        for (size_t i = 0; i < SPW_SMALL_CLASSES; i++) {
            census->tallies[i].allocations += cache->shelves[i].allocations;
            census->tallies[i].frees += cache->shelves[i].frees;
        }
    }
    for (size_t i = 0; i < SPW_CLASSES; i++) {
        census->tally.allocations += census->tallies[i].allocations;
        census->tally.frees += census->tallies[i].frees;
    }
}

void spw_census_take(const struct spw_pool *pool, bool leaks_only, struct spw_census *census)
{
    const struct taker taker = {pool, leaks_only, census};

    memset(census, 0, sizeof *census);
    add_tallies(pool, census);
    for (size_t i = 0; i < pool->regions.taken.count; i++) {
        const struct spw_range *range = pool->regions.taken.items[i].span;

        for (; range; range = range->after) {
            struct spw_listed_block block = {spw_range_offset(range), range->note, range->tag};

            if (!range->is_taken)
                census->free_bytes += spw_range_bytes(range);
            else if (range->tag == SPW_SLAB_TAG)
                count_slab(&taker, range);
            else
                count_block(&taker, block, spw_range_bytes(range));
        }
    }
}
