/* The calls that only look at the index, or take keys out of it. */
#include "cache/life.h"

static int enter_with(spw_cache *cache, const struct spw_key *keys, size_t count)
{
    int status = spw_check_keys(keys, count);

    return status ? status : spw_cache_enter(cache);
}

int spw_cache_sizes(spw_cache *cache, const struct spw_key *keys, size_t count,
                    uint64_t *sizes_bytes)
{
    int status = sizes_bytes || !count ? enter_with(cache, keys, count) : spw_fail_null();
    if (status)
        return status;

    for (size_t i = 0; i < count; i++) {
        const struct spw_block *block = spw_cache_find(cache, keys[i]);

        sizes_bytes[i] = block ? block->size_bytes : SPW_ABSENT;
    }
    pthread_mutex_unlock(&cache->lock);
    return 0;
}

int spw_cache_match(spw_cache *cache, const struct spw_key *keys, size_t count,
                    size_t *leading_count)
{
    int status = leading_count ? enter_with(cache, keys, count) : spw_fail_null();
    if (status)
        return status;

    *leading_count = 0;
    while (*leading_count < count && spw_cache_find(cache, keys[*leading_count]))
        ++*leading_count;
    pthread_mutex_unlock(&cache->lock);
    return 0;
}

int spw_cache_delete(spw_cache *cache, const struct spw_key *keys, size_t count)
{
    int status = enter_with(cache, keys, count);
    if (status)
        return status;

    for (size_t i = 0; i < count; i++) {
        struct spw_block *block = spw_cache_find(cache, keys[i]);

        if (block)
            spw_block_delete(cache, block);
    }
    spw_cache_leave(cache);
    return 0;
}

int spw_cache_clear(spw_cache *cache)
{
    spw_block_id id = 0;

    int status = spw_cache_enter(cache);
    if (status)
        return status;
    for (struct spw_block *block; (block = spw_index_after(&cache->index, &id));)
        if (block->rank)
            spw_block_delete(cache, block);
    spw_cache_leave(cache);
    return 0;
}
