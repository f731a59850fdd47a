#include "rank/replay.h"

#include <stdlib.h>

#include "base/numbers.h"

enum { AHEAD_BLOCKS = 32, INTERLEAVED_REQUESTS = 4 };

const char *const caller_names[CALLERS] = {"plain", "ahead", "interleaved", "unchained"};

/* A block's name is its key plus one. */
struct cache {
    struct spw_ranking *ranking;
    spw_rank *ranks; /* by key */
    uint32_t blocks, capacity, just_admitted;
    enum caller caller;
};

struct request {
    const uint32_t *keys;
    uint32_t count, hits;
};

static bool may_go(void *context, uint32_t block)
{
    return block != ((struct cache *)context)->just_admitted;
}

static void evict_down_to(struct cache *cache, uint32_t blocks)
{
    for (; cache->blocks > blocks; cache->blocks--) {
        uint32_t key = spw_ranking_victim(cache->ranking, may_go, cache) - 1;

        spw_ranking_remove(cache->ranking, cache->ranks[key], key, true);
        cache->ranks[key] = 0;
    }
}

static void touch(struct cache *cache, const uint32_t *keys, uint32_t first, uint32_t end)
{
    for (uint32_t i = first; i < end; i++) {
        spw_rank *rank = &cache->ranks[keys[i]];

        if (cache->caller == CALLER_AHEAD && !*rank && cache->blocks == cache->capacity)
            evict_down_to(cache, cache->capacity - (uint32_t)spw_min(spw_min(end - i, AHEAD_BLOCKS),
                                                                     cache->capacity / 4 + 1));
        struct spw_occasion occasion = {.position = i - first, .count = end - first};
        occasion.is_chain = cache->caller != CALLER_UNCHAINED;
        occasion.parent = occasion.is_chain && i ? cache->ranks[keys[i - 1]] : 0;
        if (*rank) {
            spw_ranking_use(cache->ranking, *rank, &occasion);
            continue;
        }
        if (!(*rank = spw_ranking_admit(cache->ranking, keys[i] + 1, keys[i], &occasion)))
            abort();
        cache->blocks++;
        cache->just_admitted = keys[i] + 1;
        evict_down_to(cache, cache->capacity);
        cache->just_admitted = 0;
    }
}

/* Gets whichever keys are present in one batch, and puts the others in another. */
static uint32_t serve_unchained(struct cache *cache, struct request request)
{
    uint32_t *sorted = spw_allocate(request.count, sizeof *sorted), hits = 0;

    if (!sorted)
        abort();
    for (uint32_t i = 0; i < request.count; i++)
        if (cache->ranks[request.keys[i]])
            sorted[hits++] = request.keys[i];
    for (uint32_t i = 0, end = hits; i < request.count; i++)
        if (!cache->ranks[request.keys[i]])
            sorted[end++] = request.keys[i];
    touch(cache, sorted, 0, hits);
    touch(cache, sorted, hits, request.count);
    free(sorted);
    return hits;
}

static struct request serve(struct cache *cache, const struct traffic *traffic, size_t index)
{
    size_t start = index ? traffic->ends.items[index - 1] : 0;
    struct request request = {.keys = &traffic->keys.items[start],
                              .count = (uint32_t)(traffic->ends.items[index] - start)};

    if (cache->caller == CALLER_UNCHAINED)
        return (struct request){.hits = serve_unchained(cache, request)};
    while (request.hits < request.count && cache->ranks[request.keys[request.hits]])
        request.hits++;
    touch(cache, request.keys, 0, request.hits);
    return request;
}

double replay_hit_ratio(const struct traffic *traffic, enum spw_eviction kind, uint32_t capacity,
                        enum caller caller)
{
    struct cache cache = {.capacity = capacity, .caller = caller};
    struct request waiting[INTERLEAVED_REQUESTS] = {0};
    size_t at_once = caller == CALLER_INTERLEAVED ? INTERLEAVED_REQUESTS : 1;
    uint64_t hits = 0;

    cache.ranks = spw_allocate(traffic->key_count, sizeof *cache.ranks);
    if (!cache.ranks || spw_ranking_open(kind, &cache.ranking))
        abort();
    for (size_t i = 0; i < traffic->ends.count; i++) {
        const struct request *due = &waiting[(i + 1) % at_once];

        waiting[i % at_once] = serve(&cache, traffic, i);
        hits += waiting[i % at_once].hits;
        touch(&cache, due->keys, due->hits, due->count);
    }
    spw_ranking_close(cache.ranking);
    free(cache.ranks);
    return (double)hits / (double)spw_max(traffic->keys.count, 1);
}

double replay_gain(const struct traffic *traffic, uint32_t capacity, enum caller caller)
{
    return replay_hit_ratio(traffic, SPW_EVICT_AUTO, capacity, caller) -
           replay_hit_ratio(traffic, SPW_EVICT_LRU, capacity, caller);
}
