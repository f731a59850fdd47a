/* Leases, which keep blocks where they are. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/sized.h"
#include "cache/life.h"

enum { FIRST_LEASE_INFO_BYTES = 32 };

struct lease {
    struct spw_node node; /* by its number */
    struct spw_cache *cache;
    struct spw_block *block;
    struct spw_cache_slab *slab; /* if the block was in memory */
    struct spw_task release;
    struct spw_fence fence;
};

static struct spw_lease_info begin(struct lease *lease)
{
    struct spw_cache *cache = lease->cache;
    struct spw_block *block = lease->block;

    block->leases++;
    if (spw_is_on_disk(block) && !block->is_leased_on_disk) {
        block->is_leased_on_disk = true;
        cache->leased_disk_bytes += spw_disk_bytes(block->size_bytes);
    }
    if (block->memory) {
        spw_block_use(cache, block, &(struct spw_occasion){.count = 1});
        spw_memory_warm(cache, block);
        spw_memory_pin(cache, block);
        lease->slab = spw_cache_slab_of(&spw_memory_of(cache, block)->slabs, block->memory);
        lease->slab->loan.lease_count++;
    }
    cache->counts.leases++;
    spw_tree_insert(&cache->leases, &lease->node, ++cache->requests.latest_number, 0);
    return (struct spw_lease_info){sizeof(struct spw_lease_info), block->size_bytes,
                                   spw_block_tier(block), block->memory};
}

static int find_block(struct spw_cache *cache, struct spw_key key, struct spw_block **block)
{
    *block = spw_cache_find(cache, key);
    if (!*block)
        return spw_fail(-ENOENT, "'%s' is not in the cache", spw_key_text(key).text);
    if (cache->counts.leases + 1 >= 1 << (SPW_COUNTER_BITS - 1))
        return spw_fail(-EAGAIN, "the cache has %" PRIu64 " leases; release some",
                        cache->counts.leases);
    return 0;
}

int spw_cache_lease(spw_cache *cache, const struct spw_key *key, struct spw_lease_info *info,
                    spw_lease *lease_id)
{
    struct spw_block *block;

    int status = key && lease_id ? spw_check_keys(key, 1) : spw_fail_null();
    if (!status && info)
        status = spw_sized_check(info, FIRST_LEASE_INFO_BYTES);
    if (!status)
        status = spw_cache_enter(cache);
    if (status)
        return status;

    status = find_block(cache, *key, &block);
    struct lease *lease = status ? NULL : spw_allocate(1, sizeof *lease);
    if (!lease) {
        pthread_mutex_unlock(&cache->lock);
        return status ? status : -ENOMEM;
    }
    *lease = (struct lease){.cache = cache, .block = block};
    struct spw_lease_info found = begin(lease);
    *lease_id = lease->node.key;
    spw_cache_leave(cache);
    return info ? spw_sized_write(info, FIRST_LEASE_INFO_BYTES, &found, sizeof found) : 0;
}

static void end(struct lease *lease)
{
    struct spw_cache *cache = lease->cache;

    if (!--lease->block->leases && lease->block->is_leased_on_disk) {
        lease->block->is_leased_on_disk = false;
        cache->leased_disk_bytes -= spw_disk_bytes(lease->block->size_bytes);
    }
    if (lease->slab) {
        lease->slab->loan.lease_count--;
        spw_memory_unpin(cache, lease->block);
    }
    spw_block_settle(cache, lease->block);
    cache->counts.leases--;
    free(lease);
}

static void end_after_stream(struct spw_task *task, struct spw_courier *courier)
{
    struct lease *lease = SPW_CONTAINER(task, struct lease, release);
    struct spw_cache *cache = lease->cache;

    (void)courier;
    pthread_mutex_unlock(&cache->lock);
    spw_fence_wait(&lease->fence, SPW_FOREVER); /* it sees the work out even if it fails */
    spw_fence_free(&lease->fence);
    pthread_mutex_lock(&cache->lock);
    cache->fetching_count--;
    end(lease);
    spw_cache_pump(cache);
}

static int release(struct spw_cache *cache, spw_lease lease_id, struct spw_fence *fence)
{
    struct spw_node *node = spw_tree_ceiling(&cache->leases, lease_id);

    if (!node || node->key != lease_id)
        return spw_fail(-EINVAL, "the cache has no such lease; it may have been released");

    struct lease *lease = SPW_CONTAINER(node, struct lease, node);
    spw_tree_remove(&cache->leases, node);
    if (fence->is_set) {
        lease->fence = *fence;
        *fence = (struct spw_fence){0};
        lease->release.run = end_after_stream;
        cache->fetching_count++; /* as a get does, it makes room when it ends */
        spw_crew_give(&cache->crews[SPW_STREAM_WATCHERS], &lease->release);
    } else {
        end(lease);
    }
    spw_cache_pump(cache);
    return 0;
}

int spw_cache_release(spw_cache *cache, spw_lease lease_id, void *stream)
{
    struct spw_fence fence = {0};

    int status = cache ? spw_manager_check_process(cache->manager) : spw_fail_null();
    if (!status && stream)
        status = spw_fence_set(&fence, spw_lane_of(cache->manager->device, stream));
    if (!status) {
        pthread_mutex_lock(&cache->lock);
        status = release(cache, lease_id, &fence);
        pthread_mutex_unlock(&cache->lock);
    }
    spw_fence_free(&fence);
    return status;
}

void spw_cache_end_leases(struct spw_cache *cache)
{
    for (struct spw_node *node; (node = spw_tree_pop(&cache->leases));)
        end(SPW_CONTAINER(node, struct lease, node));
}
