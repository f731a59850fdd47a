#include "cache/invariants.h"

#include <stdlib.h>

#include "base/thread.h"
#include "cache/cache.h"

#define HOLDS(condition) \
    (void)(audit->broken = audit->broken || (condition) ? audit->broken : #condition)

typedef SPW_ARRAY(struct spw_extent) extents;

/* What the blocks and requests add up to. */
struct audit {
    struct spw_cache *cache;
    const char *broken;
    bool is_idle;

    uint64_t block_count, present_count, bytes, disk_blocks, leases, key_heap_bytes;
    uint64_t shadow_count, shadowed_count, reading_count, unpublished_count;
    uint64_t state_counts[SPW_BEING_REMOVED + 1], removal_count, open_counts[2];
    struct spw_footprint used, limbo;
    extents taken[SPW_TIERS];
    uint64_t cold_bytes[SPW_TIER_DISK], listed_counts[SPW_TIER_DISK][SPW_STANDINGS];
};

static void add(extents *list, struct spw_extent extent)
{
    if (SPW_ARRAY_PUSH(list, extent))
        abort();
}

static void add_footprint(struct spw_footprint *sum, const struct spw_block *block)
{
    sum->disk_bytes += spw_footprint_of(block).disk_bytes;
    sum->index_bytes += spw_footprint_of(block).index_bytes;
}

static uint64_t node_count(const struct spw_tree *tree)
{
    uint64_t count = 0;

    for (struct spw_node *node = spw_tree_first(tree); node; node = spw_tree_next(tree, node))
        count++;
    return count;
}

static bool is_idle(const struct spw_cache *cache)
{
    return !cache->writes.load.count && !cache->filling_count && !cache->fetching_count;
}

static void audit_sectors_of(struct audit *audit, const struct spw_block *block)
{
    bool is_wanted = block->rank || block->is_shadow;
    struct spw_extent sole;
    uint64_t size_bytes = 0;

    for (uint32_t i = 0; i < spw_extent_count(block); i++) {
        add(&audit->taken[SPW_TIER_DISK], spw_extents_of(block, &sole)[i]);
        size_bytes += spw_extents_of(block, &sole)[i].size_bytes;
    }
    HOLDS(size_bytes == spw_disk_bytes(block->size_bytes));
    add_footprint(&audit->used, block);
    if (block->disk_state > SPW_WRITTEN && !is_wanted)
        add_footprint(&audit->limbo, block);
    audit->removal_count += block->disk_state == SPW_RECORDED && !is_wanted;
    HOLDS(audit->cache->store || block->disk_state <= SPW_WRITTEN);
    HOLDS(!audit->cache->store || !is_wanted || block->disk_state != SPW_WRITTEN);
    HOLDS(!is_wanted || block->disk_state != SPW_BEING_REMOVED);
    HOLDS(!block->rank || block->disk_state != SPW_BEING_WRITTEN || block->pins);
}

static enum spw_standing standing_of(const struct spw_block *block)
{
    return !block->rank                          ? SPW_UNLISTED
           : block->is_due && !block->disk_state ? SPW_DUE
           : block->pins                         ? SPW_PINNED
           : block->is_sinking                   ? SPW_SINKING
           : block->is_cold                      ? SPW_COLD
                                                 : SPW_WARM;
}

static void audit_memory_of(struct audit *audit, const struct spw_block *block)
{
    enum spw_tier tier = spw_block_tier(block);
    uint64_t size_bytes = spw_memory_bytes(block->size_bytes);

    add(&audit->taken[tier], (struct spw_extent){(uintptr_t)block->memory, size_bytes});
    audit->cold_bytes[tier] += block->is_cold * size_bytes;
    audit->listed_counts[tier][block->standing]++;
    HOLDS((uintptr_t)block->memory % spw_memory_alignment(block->size_bytes) == 0);
    HOLDS(block->standing == standing_of(block));
    HOLDS(block->rank || block->pins);
    HOLDS(!block->is_sinking || block->is_on_device);
    HOLDS(!audit->is_idle || block->pins <= block->leases);
}

static void audit_block(struct audit *audit, const struct spw_block *block)
{
    const struct spw_cache *cache = audit->cache;
    bool is_found = spw_index_find(&cache->index, block->space, spw_block_key(block)) == block;

    audit->block_count++;
    audit->present_count += is_found;
    audit->bytes += is_found ? block->size_bytes : 0;
    audit->disk_blocks += is_found && spw_is_on_disk(block);
    audit->leases += block->leases;
    audit->key_heap_bytes += block->key_bytes > sizeof block->key ? block->key_bytes : 0;
    audit->shadow_count += block->is_shadow;
    audit->shadowed_count += block->has_shadow;
    audit->reading_count += block->is_being_read;
    audit->state_counts[block->disk_state]++;
    audit->open_counts[block->has_odd_epoch] += block->is_due;
    audit->unpublished_count += !is_found && !block->is_shadow && !block->leases && !block->pins &&
                                !block->is_being_read && block->disk_state <= SPW_WRITTEN;

    HOLDS(is_found == (block->rank != 0));
    HOLDS(!is_found || block->memory || spw_is_on_disk(block));
    HOLDS(!spw_is_on_disk(block) || block->has_checksum);
    HOLDS(!block->is_due || (is_found && !spw_is_on_disk(block)));
    HOLDS(!block->has_shadow || (is_found && !spw_is_on_disk(block)));
    HOLDS(!block->is_shadow || (!is_found && spw_is_on_disk(block)));
    HOLDS(!cache->store || !is_found || spw_is_on_disk(block) || block->is_due ||
          cache->writes.has_left_some);
    HOLDS(block->memory || !(block->pins || block->standing || block->is_cold));
    if (block->memory)
        audit_memory_of(audit, block);
    if (block->disk_state)
        audit_sectors_of(audit, block);
}

static void audit_requests(struct audit *audit)
{
    const struct spw_requests *requests = &audit->cache->requests;
    uint64_t running_count = 0, unnamed_count = 0, open_count = 0, block_count = 0;

    for (struct spw_node *node = spw_tree_first(&requests->all); node;
         node = spw_tree_next(&requests->all, node)) {
        const struct spw_cache_request *request = spw_request_at(node);

        running_count += request->open_count != 0;
        unnamed_count += request->is_unnamed;
        open_count += request->open_count;
        for (uint32_t i = request->published_count; i < request->job_count; i++) {
            const struct spw_landing *landing = &request->jobs[i].landing;

            audit->open_counts[request->epoch % 2] += request->kind == SPW_PUT;
            block_count += request->kind == SPW_PUT && request->jobs[i].block;
            if (landing->room)
                add(&audit->taken[landing->memory->tier],
                    (struct spw_extent){(uintptr_t)landing->room,
                                        spw_memory_bytes(landing->size_bytes)});
        }
    }
    HOLDS(requests->count == node_count(&requests->all));
    HOLDS(requests->running_count == running_count);
    HOLDS(unnamed_count == node_count(&requests->unnamed));
    HOLDS(requests->open_job_count <= open_count);
    HOLDS(requests->open_job_count + running_count >= open_count);
    HOLDS(audit->unpublished_count == block_count);
}

static int by_offset(const void *a, const void *b)
{
    const struct spw_extent *left = a, *right = b;

    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* Neither what is taken within the bounds nor the holes there overlap. Gives the holes' bytes. */
static uint64_t audit_tiling(struct audit *audit, const extents *taken,
                             const struct spw_holes *holes, struct spw_extent bounds,
                             uint64_t *taken_bytes)
{
    uint64_t end = bounds.offset + bounds.size_bytes, reached = UINT64_MAX, free_bytes = 0;
    extents tiles = {0};

    for (struct spw_node *node = spw_tree_ceiling(&holes->by_offset, bounds.offset);
         node && node->key < end; node = spw_tree_next(&holes->by_offset, node)) {
        struct spw_extent hole = spw_holes_at(holes, node->key);

        HOLDS(hole.offset != reached); /* or they should have merged */
        reached = hole.offset + hole.size_bytes;
        free_bytes += hole.size_bytes;
        add(&tiles, hole);
    }
    *taken_bytes = 0;
    for (size_t i = 0; i < taken->count; i++)
        if (taken->items[i].offset - bounds.offset < bounds.size_bytes) {
            add(&tiles, taken->items[i]);
            *taken_bytes += taken->items[i].size_bytes;
        }
    add(&tiles, (struct spw_extent){end, 0});
    qsort(tiles.items, tiles.count, sizeof *tiles.items, by_offset);
    for (size_t i = 1; i < tiles.count; i++)
        HOLDS(tiles.items[i - 1].offset + tiles.items[i - 1].size_bytes <= tiles.items[i].offset);
    free(tiles.items);
    return free_bytes;
}

static uint64_t pins_within(const struct spw_cache *cache, struct spw_extent bounds)
{
    uint64_t count = 0;
    spw_block_id id = 0;

    for (const struct spw_block *block; (block = spw_index_after(&cache->index, &id));)
        count += (uintptr_t)block->memory - bounds.offset < bounds.size_bytes ? block->pins : 0;
    return count;
}

/* Only the thread that moves a block to the host knows of its room there, so that may be missing.
 */
static void audit_slabs(struct audit *audit, const struct spw_cache_memory *memory)
{
    const struct spw_cache_slabs *slabs = &memory->slabs;
    uint64_t size_bytes = 0, used_bytes = 0, largest_bytes = 0, taken_bytes;

    for (struct spw_cache_slab *slab = NULL; (slab = spw_cache_slab_after(slabs, slab));) {
        struct spw_extent bounds = {slab->node.key, slab->loan.reservation.size_bytes};
        uint64_t free_bytes =
            audit_tiling(audit, &audit->taken[memory->tier], &slabs->holes, bounds, &taken_bytes);
        uint64_t pin_count = pins_within(audit->cache, bounds);

        HOLDS(slab->used_bytes + free_bytes == bounds.size_bytes);
        HOLDS(slab->used_bytes == taken_bytes || audit->cache->filling_count);
        HOLDS(slab->pin_count >= pin_count && pin_count >= slab->loan.lease_count);
        HOLDS(slab->pin_count == slab->loan.lease_count || !audit->is_idle);
        HOLDS(!slab->is_recalled || memory->is_recalled);
        size_bytes += bounds.size_bytes;
        used_bytes += slab->used_bytes;
        largest_bytes = spw_max(largest_bytes, bounds.size_bytes);
    }
    HOLDS(slabs->size_bytes == size_bytes && size_bytes <= slabs->most_bytes);
    HOLDS(slabs->used_bytes == used_bytes);
    HOLDS(slabs->largest_bytes == largest_bytes);
    HOLDS(slabs->holes.free_bytes == size_bytes - used_bytes);
    HOLDS(memory->cold_bytes == audit->cold_bytes[memory->tier]);
}

static void audit_list(struct audit *audit, enum spw_tier tier, enum spw_standing standing)
{
    const struct spw_block_list *list = &audit->cache->memory[tier].lists[standing];
    uint64_t count = 0, size_bytes = 0;
    spw_block_id older = 0;

    for (spw_block_id id = list->oldest; id && !audit->broken; count++) {
        const struct spw_block *block = spw_block_at(&audit->cache->index, id);

        HOLDS(block->older == older);
        HOLDS(block->standing == standing && spw_block_tier(block) == tier);
        size_bytes += spw_memory_bytes(block->size_bytes);
        older = id;
        id = block->newer;
    }
    HOLDS(list->newest == older);
    HOLDS(list->count == count && count == audit->listed_counts[tier][standing]);
    HOLDS(list->size_bytes == size_bytes);
}

static uint64_t chain_length(const struct spw_cache *cache, spw_block_id id)
{
    uint64_t length = 0;

    for (; id; length++)
        id = spw_block_at(&cache->index, id)->next;
    return length;
}

static bool is_same(struct spw_footprint a, struct spw_footprint b)
{
    return a.disk_bytes == b.disk_bytes && a.index_bytes == b.index_bytes;
}

static void audit_disk(struct audit *audit)
{
    const struct spw_cache *cache = audit->cache;
    const struct spw_sectors *sectors = &cache->sectors;
    const struct spw_commits *commits = &cache->commits;
    struct spw_extent all = {0, sectors->capacity.disk_bytes};
    uint64_t taken_bytes, free_bytes = audit_tiling(audit, &audit->taken[SPW_TIER_DISK],
                                                    &sectors->holes, all, &taken_bytes);

    HOLDS(sectors->holes.free_bytes == free_bytes && free_bytes + taken_bytes == all.size_bytes);
    HOLDS(is_same(sectors->used, audit->used) && audit->used.disk_bytes == taken_bytes);
    HOLDS(!cache->store || sectors->used.index_bytes <= sectors->capacity.index_bytes);
    HOLDS(is_same(commits->limbo, audit->limbo));
    HOLDS(commits->additions.count == audit->state_counts[SPW_TO_RECORD]);
    HOLDS(chain_length(cache, commits->removals) == audit->removal_count);
    HOLDS(chain_length(cache, commits->leaving) == audit->state_counts[SPW_BEING_REMOVED]);
    HOLDS(!audit->is_idle || !audit->state_counts[SPW_BEING_WRITTEN]);
    HOLDS(!audit->is_idle || !(cache->reads.size_bytes || cache->prefetches.size_bytes ||
                               cache->writes.load.size_bytes));
    HOLDS(cache->writes.pack_count <= cache->writes.load.count);
    HOLDS(!cache->waiting_reads.head || !spw_load_has_room(&cache->reads));
}

static void audit_counts(struct audit *audit)
{
    const struct spw_cache *cache = audit->cache;
    bool is_recalled =
        cache->memory[SPW_TIER_DEVICE].is_recalled || cache->memory[SPW_TIER_HOST].is_recalled;

    HOLDS(cache->index.linked_count == audit->present_count);
    HOLDS(cache->index.key_heap_bytes == audit->key_heap_bytes);
    HOLDS(audit->present_count <= cache->settings.cache_max_blocks);
    HOLDS(cache->counts.bytes == audit->bytes);
    HOLDS(cache->counts.disk_blocks == audit->disk_blocks);
    HOLDS(cache->counts.leases == audit->leases);
    HOLDS(node_count(&cache->shadows) == audit->shadow_count);
    HOLDS(audit->shadowed_count == audit->shadow_count);
    HOLDS(node_count(&cache->readings) == audit->reading_count);
    HOLDS(cache->epochs.open_counts[0] == audit->open_counts[0]);
    HOLDS(cache->epochs.open_counts[1] == audit->open_counts[1]);
    HOLDS(!cache->writes.pack);
    /* Nothing waits unless something is under way that will pump. */
    HOLDS(!(cache->waiting_puts.head || cache->waiting_prefetches.head) || !audit->is_idle ||
          spw_commits_are_busy(cache) || is_recalled);
}

static void audit_all(struct audit *audit)
{
    struct spw_cache *cache = audit->cache;
    spw_block_id id = 0;

    audit->is_idle = is_idle(cache);
    for (const struct spw_block *block; (block = spw_index_after(&cache->index, &id));)
        audit_block(audit, block);
    audit_requests(audit);
    audit_counts(audit);
    audit_disk(audit);
    for (enum spw_tier tier = 0; tier < SPW_TIER_DISK; tier++) {
        audit_slabs(audit, &cache->memory[tier]);
        for (enum spw_standing standing = SPW_DUE; standing < SPW_STANDINGS; standing++)
            audit_list(audit, tier, standing);
    }
    for (enum spw_tier tier = 0; tier < SPW_TIERS; tier++)
        free(audit->taken[tier].items);
}

const char *cache_broken_invariant(spw_cache *cache)
{
    struct audit audit = {.cache = cache};

    pthread_mutex_lock(&cache->lock);
    audit_all(&audit);
    pthread_mutex_unlock(&cache->lock);
    return audit.broken;
}

const char *cache_leftover(spw_cache *cache)
{
    struct audit *audit = &(struct audit){.cache = cache};
    uint64_t deadline_ns = spw_deadline(60 * SPW_NS_PER_S);

    pthread_mutex_lock(&cache->lock);
    spw_cache_hurry(cache);
    while (!is_idle(cache) && spw_wait_until(&cache->changed, &cache->lock, deadline_ns))
        continue;
    cache->hurry_count--;
    audit_all(audit);
    HOLDS(audit->is_idle && !cache->hurry_count);
    HOLDS(!audit->block_count && !cache->requests.count);
    pthread_mutex_unlock(&cache->lock);
    return audit->broken;
}

bool cache_has_recorded(spw_cache *cache, struct spw_key key)
{
    pthread_mutex_lock(&cache->lock);
    const struct spw_block *block = spw_cache_find(cache, key);
    bool is_recorded = !block || block->disk_state == SPW_RECORDED;
    pthread_mutex_unlock(&cache->lock);
    return is_recorded;
}
