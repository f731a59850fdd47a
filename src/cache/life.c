#include "cache/life.h"

#include <inttypes.h>
#include <stdlib.h>

struct shadow {
    struct spw_node node;
    struct spw_block *block;
};

void spw_block_clear_due(struct spw_cache *cache, struct spw_block *block)
{
    cache->epochs.open_counts[block->has_odd_epoch] -= block->is_due;
    block->is_due = false;
}

bool spw_block_holds_up_flush(const struct spw_cache *cache, const struct spw_block *block)
{
    return block->is_due && block->has_odd_epoch != cache->epochs.current % 2;
}

void spw_block_make_due(struct spw_cache *cache, struct spw_block *block, uint64_t epoch)
{
    if (spw_block_holds_up_flush(cache, block))
        return;
    spw_block_clear_due(cache, block);
    block->is_due = true;
    block->is_unwritable = false;
    block->has_odd_epoch = epoch % 2;
    cache->epochs.open_counts[epoch % 2]++;
}

static bool is_needed(const struct spw_block *block)
{
    return block->rank || block->is_shadow || block->leases || block->pins ||
           block->is_being_read || block->disk_state > SPW_WRITTEN;
}

static void destroy_unless_needed(struct spw_cache *cache, struct spw_block *block)
{
    if (is_needed(block))
        return;
    if (block->disk_state)
        spw_sectors_give(&cache->sectors, block);
    spw_index_destroy(&cache->index, block);
}

static struct shadow *take_shadow(struct spw_cache *cache, struct spw_block *block)
{
    if (!block->has_shadow)
        return NULL;

    struct spw_node *node = spw_tree_ceiling(&cache->shadows, spw_id_of(block));
    spw_tree_remove(&cache->shadows, node);
    block->has_shadow = false;
    return SPW_CONTAINER(node, struct shadow, node);
}

static void end_shadow(struct spw_cache *cache, struct spw_block *block)
{
    struct shadow *shadow = take_shadow(cache, block);

    if (!shadow)
        return;
    shadow->block->is_shadow = false;
    spw_commits_remove(cache, shadow->block);
    destroy_unless_needed(cache, shadow->block);
    free(shadow);
}

void spw_block_evict_shadow(struct spw_cache *cache, struct spw_block *block)
{
    cache->counts.evictions++;
    end_shadow(cache, block);
}

void spw_cache_end_shadows(struct spw_cache *cache)
{
    while (cache->shadows.root)
        end_shadow(cache, spw_block_at(&cache->index, (spw_block_id)cache->shadows.root->key));
}

void spw_shadow_end(struct spw_cache *cache, const struct spw_block *replaced)
{
    struct spw_node *node = spw_tree_first(&cache->shadows);

    while (SPW_CONTAINER(node, struct shadow, node)->block != replaced)
        node = spw_tree_next(&cache->shadows, node);
    end_shadow(cache, spw_block_at(&cache->index, (spw_block_id)node->key));
}

static void appear(struct spw_cache *cache, struct spw_block *block, spw_rank rank)
{
    block->rank = rank;
    spw_index_link(&cache->index, block);
    cache->counts.bytes += block->size_bytes;
    cache->counts.disk_blocks += spw_is_on_disk(block);
}

/* The caller sees to its rank. */
static void disappear(struct spw_cache *cache, struct spw_block *block)
{
    block->rank = 0;
    spw_index_unlink(&cache->index, block);
    cache->counts.bytes -= block->size_bytes;
    cache->counts.disk_blocks -= spw_is_on_disk(block);
    spw_block_clear_due(cache, block);
    end_shadow(cache, block);
    if (!block->is_shadow)
        spw_commits_remove(cache, block);
}

static void withdraw(struct spw_cache *cache, struct spw_block *block, bool is_evicted)
{
    spw_ranking_remove(cache->ranking, block->rank, spw_block_seed(&cache->index, block),
                       is_evicted);
    cache->counts.evictions += is_evicted;
    disappear(cache, block);
}

/* Its slab is wanted back. It goes down a tier if it can, and is otherwise lost. */
static void vacate(struct spw_cache *cache, struct spw_block *block)
{
    if (spw_is_on_disk(block))
        spw_memory_drop(cache, block);
    else if (block->is_unwritable || !spw_memory_spills(spw_memory_of(cache, block)))
        withdraw(cache, block, true);
    else if (spw_cache_has_disk(cache))
        spw_block_make_due(cache, block, cache->epochs.current);
    else
        block->is_sinking = true;
}

void spw_block_settle(struct spw_cache *cache, struct spw_block *block)
{
    if (block->rank && block->memory && !block->pins && spw_memory_is_recalled(cache, block))
        vacate(cache, block);
    if (!block->rank && block->memory && !block->pins)
        spw_memory_drop(cache, block);
    spw_memory_file(cache, block);
    destroy_unless_needed(cache, block);
}

void spw_block_delete(struct spw_cache *cache, struct spw_block *block)
{
    withdraw(cache, block, false);
    spw_block_settle(cache, block);
}

void spw_block_evict(struct spw_cache *cache, struct spw_block *block)
{
    withdraw(cache, block, true);
    spw_block_settle(cache, block);
}

static bool is_unused(void *index, uint32_t id)
{
    const struct spw_block *block = spw_block_at(index, id);

    return !block->leases && !block->pins && !block->is_being_read;
}

struct spw_block *spw_cache_victim(struct spw_cache *cache)
{
    return spw_block_at(&cache->index,
                        spw_ranking_victim(cache->ranking, is_unused, &cache->index));
}

static bool is_unleased(void *index, uint32_t id)
{
    return !spw_block_at(index, id)->leases;
}

/* A block that is being copied may go here, since that only has to make it absent. */
static bool evict_surplus(struct spw_cache *cache)
{
    while (cache->index.linked_count >= cache->settings.cache_max_blocks) {
        uint32_t id = spw_ranking_victim(cache->ranking, is_unleased, &cache->index);

        if (!id)
            return false;
        spw_block_evict(cache, spw_block_at(&cache->index, id));
    }
    return true;
}

int spw_block_admit(struct spw_cache *cache, struct spw_block *block,
                    const struct spw_occasion *occasion)
{
    uint64_t seed = spw_block_seed(&cache->index, block);
    spw_rank rank = spw_ranking_admit(cache->ranking, spw_id_of(block), seed, occasion);
    if (!rank)
        return -ENOMEM;

    block->leases++;
    bool has_room = evict_surplus(cache);
    block->leases--;
    if (has_room) {
        appear(cache, block, rank);
        return 0;
    }
    spw_ranking_remove(cache->ranking, rank, seed, false);
    return spw_fail(-EAGAIN,
                    "there is no room for '%s': all %" PRIu64 " of cache.max_blocks are leased",
                    spw_key_text(spw_block_key(block)).text, cache->settings.cache_max_blocks);
}

/* Until a block is written, a crash must find what its key had before. */
static int cast_shadow(struct spw_cache *cache, struct spw_block *block, struct spw_block *rival)
{
    bool is_stored = spw_is_on_disk(rival);
    struct shadow *shadow = is_stored ? spw_allocate(1, sizeof *shadow) : take_shadow(cache, rival);

    if (is_stored) {
        if (!shadow)
            return -ENOMEM;
        shadow->block = rival;
        rival->is_shadow = true;
    }
    if (shadow) {
        spw_tree_insert(&cache->shadows, &shadow->node, spw_id_of(block), 0);
        block->has_shadow = true;
    }
    if (spw_block_holds_up_flush(cache, rival))
        spw_block_make_due(cache, block, cache->epochs.current - 1);
    return 0;
}

int spw_block_replace(struct spw_cache *cache, struct spw_block *block, struct spw_block *rival)
{
    spw_rank rank = rival->rank;
    int status = cache->store && !block->disk_state ? cast_shadow(cache, block, rival) : 0;
    if (status)
        return status;

    spw_ranking_rename(cache->ranking, rank, spw_id_of(block));
    disappear(cache, rival);
    spw_block_settle(cache, rival);
    appear(cache, block, rank);
    return 0;
}

void spw_block_use(struct spw_cache *cache, const struct spw_block *block,
                   const struct spw_occasion *occasion)
{
    spw_ranking_use(cache->ranking, block->rank, occasion);
    cache->has_reordered = true;
}

void spw_block_written(struct spw_cache *cache, struct spw_block *block)
{
    block->disk_state = SPW_WRITTEN;
    if (!block->rank)
        return;
    cache->counts.disk_blocks++;
    spw_block_clear_due(cache, block);
    spw_commits_add(cache, block);
    end_shadow(cache, block);
}

void spw_block_leave_disk(struct spw_cache *cache, struct spw_block *block)
{
    cache->counts.disk_blocks--;
    if (block->is_leased_on_disk)
        cache->leased_disk_bytes -= spw_disk_bytes(block->size_bytes);
    block->is_leased_on_disk = false;
    spw_sectors_give(&cache->sectors, block);
}
