#include "cache/writes.h"

#include <inttypes.h>
#include <string.h>

#include "base/thread.h"
#include "base/units.h"
#include "cache/behind.h"
#include "cache/life.h"
#include "cache/puts.h"

/*
 * A store reuses room only after a commit, so it evicts this far ahead. Otherwise that is done only
 * for small blocks, so that holes have time to merge into runs.
 */
#define MOST_STORE_SLACK_BYTES SPW_GIB
#define MOST_PACKING_SLACK_BYTES (4 * SPW_WINDOW_BYTES)

enum { SLACK_DIVISOR = 16, COMMITS_PER_SLACK = 4 };

static bool is_small(const struct spw_block *block)
{
    return block->size_bytes < SPW_PACKED_BYTES;
}

bool spw_writes_afford(struct spw_cache *cache, const struct spw_block *block)
{
    struct spw_writes *writes = &cache->writes;

    if (cache->settings.cache_write_budget == SPW_AUTO)
        return true;
    if (spw_now_ns() >= writes->period_end_ns) {
        writes->period_end_ns = spw_deadline(cache->settings.cache_write_period);
        writes->spent_bytes = 0;
    }
    return writes->spent_bytes + spw_disk_bytes(block->size_bytes) <=
           cache->settings.cache_write_budget;
}

bool spw_writes_is_packing(const struct spw_cache *cache)
{
    return cache->writes.pack;
}

static bool joins_pack(const struct spw_writes *writes, const struct spw_block *block)
{
    return writes->pack && is_small(block) &&
           writes->pack_bytes + spw_disk_bytes(block->size_bytes) <= SPW_WINDOW_BYTES;
}

bool spw_writes_can_start(const struct spw_cache *cache, const struct spw_block *block)
{
    const struct spw_writes *writes = &cache->writes;

    /* A pack that must wait for a thread had better go on filling. */
    if (is_small(block))
        return joins_pack(writes, block) ||
               writes->pack_count < cache->crews[SPW_WRITERS].request.most_threads;
    return spw_load_has_room(&writes->load);
}

int spw_writes_reserve(struct spw_cache *cache, struct spw_block *block, uint64_t run_bytes)
{
    struct spw_writes *writes = &cache->writes;

    if (spw_disk_bytes(block->size_bytes) > cache->sectors.capacity.disk_bytes)
        return spw_fail(-E2BIG, "'%s' is larger than cache.disk_size",
                        spw_key_text(spw_block_key(block)).text);
    if (spw_disk_bytes(block->size_bytes) > cache->settings.cache_write_budget)
        return spw_fail(-EDQUOT,
                        "'%s' was not written, because it takes more than all of the "
                        "cache.write_budget of %s",
                        spw_key_text(spw_block_key(block)).text,
                        SPW_SIZE(cache->settings.cache_write_budget));
    if (!spw_writes_afford(cache, block))
        return spw_fail(-EDQUOT,
                        "'%s' was not written, because the cache.write_budget of %s is spent for "
                        "another %" PRIu64 " s",
                        spw_key_text(spw_block_key(block)).text,
                        SPW_SIZE(cache->settings.cache_write_budget),
                        spw_divide_up(spw_time_left(writes->period_end_ns), SPW_NS_PER_S));

    int status = spw_sectors_take(&cache->sectors, block, is_small(block) ? run_bytes : 0,
                                  writes->pack && is_small(block));
    if (status)
        return status;
    block->disk_state = SPW_BEING_WRITTEN;
    writes->spent_bytes += spw_disk_bytes(block->size_bytes);
    return 0;
}

/* What is free, or will be after the next commit. Only a store's index has a limit. */
static struct spw_footprint coming_room(const struct spw_cache *cache)
{
    const struct spw_sectors *sectors = &cache->sectors;
    struct spw_footprint limbo = cache->commits.limbo;

    return (struct spw_footprint){
        sectors->holes.free_bytes + limbo.disk_bytes,
        cache->store ? spw_excess(sectors->capacity.index_bytes + limbo.index_bytes,
                                  sectors->used.index_bytes)
                     : UINT64_MAX};
}

static bool is_coming(const struct spw_cache *cache, struct spw_footprint wanted)
{
    struct spw_footprint room = coming_room(cache);

    return room.disk_bytes >= wanted.disk_bytes && room.index_bytes >= wanted.index_bytes;
}

/* One that is being written may be worth less than one that is only in memory, or than a prefix. */
static bool should_outwait_writes(const struct spw_cache *cache, const struct spw_block *victim)
{
    return cache->writes.load.count &&
           (!spw_is_on_disk(victim) || spw_ranking_is_prefix(cache->ranking, victim->rank));
}

static bool evict_one(struct spw_cache *cache, uint64_t *evicted_bytes)
{
    struct spw_block *victim = spw_cache_victim(cache);

    if (!victim || should_outwait_writes(cache, victim))
        return false;
    *evicted_bytes += spw_disk_bytes(victim->size_bytes);
    spw_block_evict(cache, victim);
    return true;
}

/* A block that would itself go next gives up the version that it replaces, and not both. */
static bool evict_own_shadow(struct spw_cache *cache, struct spw_block *block)
{
    if (!block->has_shadow || cache->writes.load.count || spw_cache_victim(cache) != block)
        return false;
    spw_block_evict_shadow(cache, block);
    return true;
}

bool spw_writes_make_room(struct spw_cache *cache, struct spw_block *block)
{
    struct spw_footprint wanted = {spw_disk_bytes(block->size_bytes),
                                   spw_record_bytes(block->key_bytes, 1)};
    uint64_t evicted_bytes = 0;

    if (wanted.disk_bytes > cache->sectors.capacity.disk_bytes - cache->leased_disk_bytes)
        return false;
    if (!is_coming(cache, wanted) && evict_own_shadow(cache, block))
        evicted_bytes = wanted.disk_bytes;
    else if (!is_coming(cache, wanted))
        evict_one(cache, &evicted_bytes);
    else if (!cache->commits.limbo.disk_bytes) /* the room is there, but in too many pieces */
        while (evicted_bytes < wanted.disk_bytes && evict_one(cache, &evicted_bytes))
            continue;
    if (cache->commits.limbo.disk_bytes)
        spw_commits_want(cache);
    return evicted_bytes;
}

int spw_writes_explain(const struct spw_cache *cache, const struct spw_block *block)
{
    struct spw_key_text key = spw_key_text(spw_block_key(block));

    if (cache->commits.status)
        return spw_fail(cache->commits.status, "no room can be freed for '%s': %s", key.text,
                        cache->commits.message);
    return spw_fail(-EAGAIN,
                    "there is no room for '%s' (%s): leases hold the cache's disk space, or gets "
                    "that are slow to end",
                    key.text, SPW_SIZE(block->size_bytes));
}

static void keep_slack(struct spw_cache *cache, const struct spw_block *block)
{
    struct spw_footprint capacity = cache->sectors.capacity, limbo;
    struct spw_footprint slack = {
        spw_min(capacity.disk_bytes / SLACK_DIVISOR,
                cache->store ? MOST_STORE_SLACK_BYTES : is_small(block) * MOST_PACKING_SLACK_BYTES),
        capacity.index_bytes / SLACK_DIVISOR};

    for (uint64_t evicted_bytes = 0; !is_coming(cache, slack) &&
                                     evicted_bytes < 2 * spw_disk_bytes(block->size_bytes) &&
                                     evict_one(cache, &evicted_bytes);)
        continue;
    limbo = cache->commits.limbo;
    if (limbo.disk_bytes * COMMITS_PER_SLACK > slack.disk_bytes ||
        limbo.index_bytes * COMMITS_PER_SLACK > slack.index_bytes)
        spw_commits_want(cache);
}

static void begin(struct spw_job *job, struct spw_courier *courier)
{
    spw_courier_begin(courier, job->key, spw_block_seed(&job->cache->index, job->block));
}

static void note_checksum(struct spw_job *job, const struct spw_courier *courier)
{
    if (!job->has_checksum)
        job->checksum = spw_digest_end(courier->digest);
    job->has_checksum = true;
    job->is_duplicate = job->has_rival && job->checksum == job->rival_checksum;
}

static int write_alone(struct spw_job *job, struct spw_courier *courier)
{
    begin(job, courier);
    if (job->has_rival && job->buffers.tier == SPW_TIER_HOST) {
        spw_courier_hash(courier, job->buffers, job->size_bytes);
        note_checksum(job, courier);
    }
    if (job->is_duplicate)
        return 0;

    int status =
        spw_courier_write(courier, job->buffers, job->stored, job->size_bytes, !job->has_checksum);
    note_checksum(job, courier);
    return status;
}

struct runs {
    struct spw_extent extents[SPW_WINDOW_BYTES / SPW_SECTOR_BYTES];
    size_t count;
    uint64_t size_bytes;
};

static void add_to_runs(struct runs *runs, const struct spw_extent *extent, uint64_t size_bytes)
{
    for (uint64_t end = runs->size_bytes + size_bytes; runs->size_bytes < end; extent++) {
        struct spw_extent *last = runs->count ? &runs->extents[runs->count - 1] : NULL;

        if (last && last->offset + last->size_bytes == extent->offset)
            last->size_bytes += extent->size_bytes;
        else
            runs->extents[runs->count++] = *extent;
        runs->size_bytes += extent->size_bytes;
    }
}

static int write_pack(const struct spw_queue *jobs, struct spw_courier *courier)
{
    struct runs runs = {.count = 0};

    for (struct spw_job *job = spw_job_of(jobs->head); job; job = spw_job_of(job->task.link.next)) {
        struct spw_extent room = {(uintptr_t)courier->window + runs.size_bytes,
                                  spw_disk_bytes(job->size_bytes)};

        begin(job, courier);
        int status = spw_courier_copy(courier, job->buffers,
                                      (struct spw_trail){SPW_TIER_HOST, &room, .is_padded = true},
                                      job->size_bytes, !job->has_checksum);
        if (status)
            return status;
        note_checksum(job, courier);
        if (!job->is_duplicate)
            add_to_runs(&runs, job->stored.extents, room.size_bytes);
    }
    struct spw_extent window = {(uintptr_t)courier->window, runs.size_bytes};
    return spw_courier_write(courier, (struct spw_trail){SPW_TIER_HOST, &window, .is_padded = true},
                             (struct spw_trail){SPW_TIER_DISK, .extents = runs.extents},
                             runs.size_bytes, false);
}

static void finish(struct spw_job *job, int status)
{
    struct spw_cache *cache = job->cache;

    if (status)
        cache->counts.failed_writes++;
    else if (!job->is_duplicate)
        cache->counts.written_bytes += spw_disk_bytes(job->size_bytes);
    if (job->request) {
        spw_job_fail(job, status);
        spw_put_finish(job);
    } else {
        spw_behind_finish(job, status);
    }
}

static void write_out(struct spw_task *task, struct spw_courier *courier)
{
    struct spw_job *first = spw_job_of(&task->link);
    struct spw_cache *cache = first->cache;
    struct spw_queue jobs = {&task->link, first->company.tail};
    char message[SPW_MESSAGE_BYTES];

    task->link.next = first->company.head;
    courier->disk_requests = 0;
    pthread_mutex_unlock(&cache->lock);
    int status = is_small(first->block) ? write_pack(&jobs, courier) : write_alone(first, courier);
    if (status)
        memcpy(message, spw_last_error(), strlen(spw_last_error()) + 1);
    pthread_mutex_lock(&cache->lock);

    spw_load_remove(&cache->writes.load, first->size_bytes);
    cache->writes.pack_count -= is_small(first->block);
    cache->counts.writes += courier->disk_requests;
    for (struct spw_job *job; (job = spw_job_of(spw_queue_pop(&jobs)));)
        finish(job, status ? spw_fail(status, "%s", message) : 0);
    spw_cache_pump(cache);
}

/* A block that may be a duplicate is hashed before it is written. */
static bool launch(struct spw_job *job)
{
    return !is_small(job->block) && !job->has_rival &&
           spw_flight_launch(&job->cache->flights, &job->task, job->buffers, job->stored,
                             job->size_bytes, false);
}

void spw_writes_dispatch(struct spw_cache *cache)
{
    struct spw_job *job = cache->writes.pack;

    if (job && !launch(job))
        spw_crew_give(&cache->crews[SPW_WRITERS], &job->task);
    cache->writes.pack = NULL;
}

void spw_writes_add(struct spw_job *job)
{
    struct spw_cache *cache = job->cache;
    struct spw_writes *writes = &cache->writes;

    job->stored = (struct spw_trail){SPW_TIER_DISK,
                                     .extents = spw_extents_of(job->block, &job->stored_extent)};
    job->task.run = write_out;
    job->failed_commits = cache->commits.failed_count;
    if (joins_pack(writes, job->block)) {
        spw_queue_push(&writes->pack->company, &job->task.link);
    } else {
        spw_writes_dispatch(cache);
        spw_load_add(&writes->load, job->size_bytes);
        writes->pack_count += is_small(job->block);
        writes->pack = job;
        writes->pack_bytes = 0;
    }
    writes->pack_bytes += spw_disk_bytes(job->size_bytes);
    if (!is_small(job->block))
        spw_writes_dispatch(cache);
    keep_slack(cache, job->block);
}
