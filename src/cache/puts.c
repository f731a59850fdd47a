#include "cache/puts.h"

#include "base/units.h"
#include "cache/life.h"

/* The keys of a chain that have not yet taken effect may hold this part of the cache. */
enum { LEAD_DIVISOR = 8 };

static bool has_same_bytes(const struct spw_job *job, const struct spw_block *rival)
{
    return rival && job->has_checksum && rival->has_checksum &&
           rival->size_bytes == job->size_bytes && rival->checksum == job->checksum;
}

static void renew(struct spw_job *job, struct spw_block *block)
{
    struct spw_cache *cache = job->cache;

    if (job->landing.room && job->landing.memory->tier < spw_block_tier(block))
        spw_landing_install(&job->landing, block);
    if (block->memory)
        spw_memory_warm(cache, block);
    if (cache->store && !spw_is_on_disk(block))
        spw_block_make_due(cache, block, job->request->epoch);
}

static int publish(struct spw_job *job)
{
    struct spw_cache *cache = job->cache;
    struct spw_block *block = job->block, *rival = spw_cache_find(cache, job->key);
    struct spw_occasion occasion = spw_job_occasion(job);

    if (rival)
        spw_block_use(cache, rival, &occasion);
    if (has_same_bytes(job, rival)) {
        cache->counts.duplicates++;
        renew(job, rival);
        spw_block_settle(cache, rival);
        return 0;
    }
    int status = block->disk_state ? spw_commits_reserve(cache, job->failed_commits) : 0;
    if (!status)
        status = rival ? spw_block_replace(cache, block, rival)
                       : spw_block_admit(cache, block, &occasion);
    if (status)
        return status;

    block->checksum = job->checksum;
    block->has_checksum = job->has_checksum;
    if (block->disk_state)
        spw_block_written(cache, block);
    spw_landing_install(&job->landing, block);
    renew(job, block);
    return 0;
}

static void conclude(struct spw_job *job)
{
    struct spw_cache *cache = job->cache;

    /* Only now is it certain that the write is not needed after all. */
    if (job->is_duplicate)
        cache->writes.spent_bytes =
            spw_excess(cache->writes.spent_bytes, spw_disk_bytes(job->size_bytes));
    if (!job->status)
        spw_job_fail(job, publish(job));
    cache->counts.puts += !job->status;
    spw_landing_cancel(&job->landing);
    if (job->block)
        spw_block_settle(cache, job->block);
    spw_job_end(job);
}

/* Its write was skipped for a block that has gone since, perhaps for an earlier key of its batch.
 */
static bool was_wrongly_skipped(const struct spw_job *job)
{
    return job->is_duplicate && !job->status &&
           !has_same_bytes(job, spw_cache_find(job->cache, job->key));
}

static void write_after_all(struct spw_job *job)
{
    job->has_rival = job->is_duplicate = job->is_done = false;
    job->company = (struct spw_queue){0};
    spw_writes_add(job);
}

void spw_put_finish(struct spw_job *job)
{
    struct spw_cache_request *request = job->request;

    job->is_done = true;
    while (request->published_count < request->job_count &&
           (job = &request->jobs[request->published_count])->is_done) {
        if (was_wrongly_skipped(job)) {
            write_after_all(job);
            return;
        }
        request->published_count++;
        conclude(job);
    }
}

static void copy_in(struct spw_task *task, struct spw_courier *courier)
{
    struct spw_job *job = spw_job_of(&task->link);
    struct spw_cache *cache = job->cache;
    struct spw_trail to = spw_landing_trail(&job->landing, &job->stored_extent);

    pthread_mutex_unlock(&cache->lock);
    job->has_checksum = spw_cache_has_disk(cache) &&
                        (to.tier == SPW_TIER_HOST || job->buffers.tier == SPW_TIER_HOST);
    spw_courier_begin(courier, job->key, spw_block_seed(&cache->index, job->block));
    int status = spw_courier_copy(courier, job->buffers, to, job->size_bytes, job->has_checksum);
    job->checksum = spw_digest_end(courier->digest);
    pthread_mutex_lock(&cache->lock);

    cache->filling_count--;
    spw_job_fail(job, status);
    spw_put_finish(job);
    spw_cache_pump(cache);
}

/* A block from the host goes to the device only if the cache has no other tier. */
static enum spw_tier highest_tier(const struct spw_job *job)
{
    bool has_only_device = !spw_memory_spills(&job->cache->memory[SPW_TIER_DEVICE]);

    return has_only_device ? SPW_TIER_DEVICE : job->buffers.tier;
}

static enum spw_tier lowest_tier(const struct spw_cache *cache)
{
    if (spw_cache_has_disk(cache))
        return SPW_TIER_DISK;
    return cache->memory[SPW_TIER_HOST].slabs.most_bytes ? SPW_TIER_HOST : SPW_TIER_DEVICE;
}

static uint64_t largest_tier_bytes(const struct spw_job *job)
{
    const struct spw_cache *cache = job->cache;
    uint64_t most_bytes = cache->sectors.capacity.disk_bytes;

    for (enum spw_tier tier = highest_tier(job); !cache->store && tier < SPW_TIER_DISK; tier++)
        most_bytes = spw_max(most_bytes, cache->memory[tier].slabs.most_bytes);
    return most_bytes;
}

/* Whether it is the manager's tier that limits the cache there, and no key of the cache. */
static bool has_whole_tier(const struct spw_cache *cache, enum spw_tier tier)
{
    const struct spw_tier_owner *owner = &cache->manager->tiers[tier];
    const struct spw_settings *settings = &cache->settings;

    if (tier == SPW_TIER_DISK)
        return !cache->store && settings->cache_disk_size == SPW_AUTO &&
               cache->manager->settings.disk_size != SPW_AUTO;
    return (tier == SPW_TIER_HOST ? settings->cache_host_size : settings->cache_device_size) >=
           owner->size_bytes - owner->staging_bytes;
}

static int check_size(const struct spw_job *job)
{
    const struct spw_cache *cache = job->cache;
    uint64_t most_bytes = largest_tier_bytes(job);

    if (job->size_bytes <= most_bytes)
        return 0;

    enum spw_tier tier = lowest_tier(cache);
    bool is_whole = has_whole_tier(cache, tier);
    return spw_fail(-E2BIG, "'%s' is %s larger than the %s that the cache can hold; raise %s%s%s%s",
                    spw_key_text(job->key).text, SPW_SIZE(job->size_bytes - most_bytes),
                    SPW_SIZE(most_bytes), is_whole ? "" : "cache.", spw_tier_names[tier],
                    is_whole ? ".size" : "_size",
                    cache->store ? ", and delete the store, whose size is fixed" : "");
}

/* Of the small puts at the head of the line, as far as they go into one write. */
static uint64_t run_bytes(const struct spw_job *job)
{
    uint64_t size_bytes = 0;

    for (; job && job->size_bytes < SPW_PACKED_BYTES && size_bytes < SPW_WINDOW_BYTES;
         job = spw_job_of(job->task.link.next))
        size_bytes += spw_disk_bytes(job->size_bytes);
    return size_bytes;
}

static int find_room_on_disk(struct spw_job *job)
{
    struct spw_cache *cache = job->cache;
    uint64_t wanted_bytes = spw_writes_is_packing(cache) ? 0 : run_bytes(job);
    int status;

    while ((status = spw_writes_reserve(cache, job->block, wanted_bytes)) == -EAGAIN &&
           spw_writes_make_room(cache, job->block))
        continue;
    if (status)
        return status;

    const struct spw_block *rival = spw_cache_find(cache, job->key);
    job->has_rival = rival && rival->has_checksum && rival->size_bytes == job->size_bytes;
    job->rival_checksum = job->has_rival ? rival->checksum : 0;
    return 0;
}

static bool fits_below(const struct spw_job *job, enum spw_tier tier)
{
    const struct spw_cache *cache = job->cache;

    return spw_disk_bytes(job->size_bytes) <= cache->sectors.capacity.disk_bytes ||
           (tier == SPW_TIER_DEVICE &&
            spw_memory_bytes(job->size_bytes) <= cache->memory[SPW_TIER_HOST].slabs.most_bytes);
}

/*
 * A flush that waits for a block waits for whatever replaces it. In memory each version could
 * overtake the write of the one before, for ever.
 */
static bool must_skip_memory(const struct spw_job *job)
{
    struct spw_cache *cache = job->cache;
    const struct spw_block *rival = cache->store ? spw_cache_find(cache, job->key) : NULL;

    return rival && spw_block_holds_up_flush(cache, rival) && spw_writes_afford(cache, job->block);
}

/* Gives -EBUSY if it is to wait. */
static int find_room(struct spw_job *job, bool gives_up)
{
    struct spw_cache *cache = job->cache;
    enum spw_tier tier = !gives_up && must_skip_memory(job) ? SPW_TIER_DISK : highest_tier(job);

    for (; tier < SPW_TIER_DISK; tier++) {
        int status = spw_memory_take(&cache->memory[tier], job->size_bytes, !fits_below(job, tier),
                                     &job->landing);

        if (!status)
            return 0;
        if (status == -EAGAIN && !gives_up)
            return -EBUSY;
    }
    if (spw_disk_bytes(job->size_bytes) > cache->sectors.capacity.disk_bytes)
        return spw_fail(-EAGAIN,
                        "there is no room for '%s' (%s): leases, programs, pools or other "
                        "caches hold the memory",
                        spw_key_text(job->key).text, SPW_SIZE(job->size_bytes));

    int status = spw_writes_can_start(cache, job->block) ? find_room_on_disk(job) : -EAGAIN;
    if (status != -EAGAIN)
        return status;
    /* What it has just evicted is free only after a commit. */
    return gives_up && !spw_commits_are_busy(cache) ? spw_writes_explain(cache, job->block)
                                                    : -EBUSY;
}

/*
 * Keys take effect in order, and cannot be evicted before that. So behind one slow key, the end of
 * a long chain could take all the room, and evict the start without which it is useless.
 */
static bool is_too_far_ahead(const struct spw_job *job)
{
    const struct spw_cache_request *request = job->request;
    uint64_t lead = (uint64_t)(job - request->jobs) - request->published_count;

    return request->flags & SPW_BATCH_CHAIN &&
           lead * spw_disk_bytes(job->size_bytes) > largest_tier_bytes(job) / LEAD_DIVISOR;
}

static int prepare(struct spw_job *job, bool gives_up)
{
    struct spw_cache *cache = job->cache;

    if (!gives_up && is_too_far_ahead(job))
        return -EBUSY;

    int status = check_size(job);
    if (!status && !job->block) {
        job->block = spw_index_create(&cache->index, cache->space, job->key, job->size_bytes);
        status = job->block ? 0 : -ENOMEM;
    }
    return status ? status : find_room(job, gives_up);
}

bool spw_puts_admit(struct spw_cache *cache, bool gives_up)
{
    struct spw_crew *copiers = &cache->crews[SPW_COPIERS];
    bool has_admitted = false;

    for (struct spw_job *job; (job = spw_job_of(cache->waiting_puts.head)) &&
                              cache->filling_count < 2 * copiers->request.most_threads;
         has_admitted = true) {
        int status = prepare(job, gives_up && !has_admitted);

        if (status == -EBUSY) {
            cache->writes.is_awaited = true;
            break;
        }
        spw_queue_pop(&cache->waiting_puts);
        if (status) {
            cache->counts.skipped_writes += status == -EDQUOT;
            spw_job_fail(job, status);
            spw_put_finish(job);
        } else if (job->landing.room) {
            cache->filling_count++;
            job->task.run = copy_in;
            spw_crew_give(copiers, &job->task);
        } else {
            spw_writes_add(job);
        }
    }
    return has_admitted;
}
