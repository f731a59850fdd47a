#include "cache/staff.h"

#include "base/thread.h"

enum {
    COPIER_COUNT = 8,
    WATCHER_COUNT = 16,
    MOST_CHECKERS = 16,
    MOST_DISK_HANDS = 128 /* for each direction */
};

/*
 * A virtio drive's queue holds only some hundred pieces of memory, so small pages leave it one
 * request at a time. A copy through a window's large pages costs less than that.
 */
static bool has_virtio_drive(const struct spw_cache *cache)
{
    const struct spw_disk *disk = &cache->manager->disk;
    struct spw_hardware hardware;

    if (cache->store)
        hardware = spw_hardware_under(cache->store_file.fd);
    else if (spw_cache_has_disk(cache))
        hardware = disk->stripes.drives[0].hardware;
    else
        return false;
    return spw_hardware_is_virtio(&hardware);
}

static struct spw_road road_for(struct spw_cache *cache)
{
    enum spw_zero_copy zero_copy = (enum spw_zero_copy)cache->settings.cache_zero_copy;
    struct spw_road road = {cache->manager->mover, cache->scratch.start,
                            zero_copy == SPW_ZERO_COPY_NEVER ||
                                (zero_copy == SPW_ZERO_COPY_AUTO && has_virtio_drive(cache))};

    if (cache->store)
        road.disk = (struct spw_endpoint){
            SPW_TIER_DISK, .disk_offset = spw_store_facts(cache->store)->blocks.offset,
            .file = &cache->store_file};
    return road;
}

/*
 * Twice the mover's queue is under way in each direction, so that it stays full while blocks are
 * hashed. Prefetches leave half of that to gets.
 */
static void size_loads(struct spw_cache *cache, unsigned depth)
{
    struct spw_chunking chunking = cache->manager->chunking;
    uint64_t least_bytes = chunking.chunk_bytes / SPW_SMALL_CHUNKS;
    uint64_t queue_bytes = chunking.chunk_bytes * chunking.depth;

    cache->reads = (struct spw_load){depth, least_bytes, .most_bytes = 2 * queue_bytes};
    cache->writes.load = cache->reads;
    cache->prefetches = (struct spw_load){(depth + 1) / 2, least_bytes, .most_bytes = queue_bytes};
}

static struct spw_crew_request crew_for(struct spw_cache *cache, const char *name, unsigned count)
{
    return (struct spw_crew_request){name, &cache->lock, count,
                                     spw_manager_disk_request(cache->manager).engine.node,
                                     .road = &cache->road};
}

static int prepare_for_disk(struct spw_cache *cache, unsigned depth)
{
    struct spw_bounce_request windows = {2 * SPW_WINDOW_BYTES * depth,
                                         .is_lazy = !cache->road.copies_aligned,
                                         .contents = "blocks", .topic = "cache.register"};
    /* More checkers than cores would keep the I/O threads from theirs. */
    struct spw_crew_request checkers =
        crew_for(cache, "spw-check", (unsigned)spw_min(spw_cpu_count(), MOST_CHECKERS));

    int status = spw_bounce_map(cache->manager, windows, &cache->windows);
    return status ? status : spw_flights_start(&cache->flights, &checkers);
}

static int start_crews(struct spw_cache *cache, unsigned depth)
{
    struct spw_crew_request requests[SPW_CREWS] = {
        [SPW_COPIERS] = crew_for(cache, "spw-copy", COPIER_COUNT),
        [SPW_READERS] = crew_for(cache, "spw-read", depth),
        [SPW_WRITERS] = crew_for(cache, "spw-write", depth),
        [SPW_STREAM_WATCHERS] = crew_for(cache, "spw-watch", WATCHER_COUNT)};
    int status = 0;

    if (cache->windows.slots) {
        requests[SPW_READERS].windows = cache->windows.slots;
        requests[SPW_WRITERS].windows = cache->windows.slots + SPW_WINDOW_BYTES * depth;
    }
    pthread_mutex_lock(&cache->lock);
    for (enum spw_crew_kind kind = 0; !status && kind < SPW_CREWS; kind++)
        status = spw_crew_start(&cache->crews[kind], &requests[kind]);
    pthread_mutex_unlock(&cache->lock);
    return status;
}

int spw_cache_hire(struct spw_cache *cache)
{
    unsigned depth = (unsigned)spw_min(cache->manager->chunking.depth, MOST_DISK_HANDS);

    cache->road = road_for(cache);
    size_loads(cache, depth);

    int status = spw_cache_has_disk(cache) ? prepare_for_disk(cache, depth) : 0;
    if (!status)
        status = start_crews(cache, depth);
    return status ? status : spw_commits_start(cache);
}

void spw_cache_dismiss(struct spw_cache *cache)
{
    spw_commits_stop(cache);
    spw_crew_stop(&cache->flights.checkers);
    for (enum spw_crew_kind kind = 0; kind < SPW_CREWS; kind++)
        spw_crew_stop(&cache->crews[kind]);
}
