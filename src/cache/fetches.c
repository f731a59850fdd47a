#include "cache/fetches.h"

#include <inttypes.h>

#include "base/units.h"
#include "cache/life.h"

static void fetch(struct spw_task *task, struct spw_courier *courier);

static bool is_get(const struct spw_job *job)
{
    return job->request->kind == SPW_GET;
}

static bool is_from_disk(const struct spw_job *job)
{
    return job->stored.tier == SPW_TIER_DISK;
}

/* One that is bound for the device takes a thread, and gets must find some that are free. */
static uint64_t prefetch_bytes(const struct spw_job *job)
{
    return job->buffers.tier == SPW_TIER_DEVICE ? job->cache->prefetches.most_bytes
                                                : job->size_bytes;
}

static void hold_and_send(struct spw_job *job, struct spw_block *block)
{
    struct spw_cache *cache = job->cache;

    job->block = block;
    job->checksum = block->checksum;
    job->is_urgent = is_get(job);
    if (block->memory) {
        job->stored = spw_memory_trail(block, &job->stored_extent);
        spw_memory_warm(cache, block);
        spw_memory_pin(cache, block);
    } else {
        job->stored = (struct spw_trail){SPW_TIER_DISK,
                                         .extents = spw_extents_of(block, &job->stored_extent)};
        block->is_being_read = true;
        spw_tree_insert(&cache->readings, &job->node, spw_id_of(block), 0);
    }
    cache->fetching_count++;
    if (!is_get(job))
        spw_load_add(&cache->prefetches, prefetch_bytes(job));
    job->task.run = fetch;
    if (block->memory)
        spw_crew_give(&cache->crews[SPW_COPIERS], &job->task);
    else
        spw_queue_push(&cache->waiting_reads, &job->task.link);
}

static struct spw_job *reader_at(struct spw_node *node)
{
    return SPW_CONTAINER(node, struct spw_job, node);
}

static void follow(struct spw_job *job, const struct spw_block *block)
{
    struct spw_job *leader = reader_at(spw_tree_ceiling(&job->cache->readings, spw_id_of(block)));

    spw_queue_push(&leader->company, &job->task.link);
    if (!is_get(job) || leader->is_urgent)
        return;
    /* Or every later get would overtake this one. */
    leader->is_urgent = true;
    if (leader->flight)
        spw_convoy_hurry(leader->flight);
}

/* Ends the job if there is none, or its buffers are too small. */
static struct spw_block *look_up(struct spw_job *job)
{
    struct spw_block *block = spw_cache_find(job->cache, job->key);

    job->size_bytes = block ? block->size_bytes : SPW_ABSENT;
    if (block && (!is_get(job) || job->size_bytes <= job->buffer_bytes))
        return block;
    if (block) {
        spw_job_fail(job,
                     spw_fail(-EMSGSIZE, "'%s' has %" PRIu64 " bytes, and its buffers %" PRIu64,
                              spw_key_text(job->key).text, job->size_bytes, job->buffer_bytes));
    } else {
        job->status = -ENOENT;
        job->cache->counts.misses += is_get(job);
    }
    spw_job_end(job);
    return NULL;
}

static void route(struct spw_job *job, struct spw_block *block)
{
    if (!block->memory && block->is_being_read)
        follow(job, block);
    else
        hold_and_send(job, block);
}

void spw_get_start(struct spw_job *job)
{
    struct spw_block *block = look_up(job);
    if (!block)
        return;

    struct spw_occasion occasion = spw_job_occasion(job);
    spw_block_use(job->cache, block, &occasion);
    route(job, block);
}

/* A get keeps the block that it found, even one that has been deleted since, unless that is lost.
 */
static void start_over(struct spw_job *follower, struct spw_block *block, bool is_lost)
{
    if (!is_get(follower)) {
        spw_queue_push(&follower->cache->waiting_prefetches, &follower->task.link);
        return;
    }
    if (is_lost)
        block = look_up(follower);
    if (block)
        route(follower, block);
}

static void let_go(struct spw_job *job, bool is_lost)
{
    struct spw_cache *cache = job->cache;

    if (is_from_disk(job)) {
        job->block->is_being_read = false;
        spw_tree_remove(&cache->readings, &job->node);
    } else {
        spw_memory_unpin(cache, job->block);
    }
    spw_landing_install(&job->landing, job->block);
    for (struct spw_job *follower; (follower = spw_job_of(spw_queue_pop(&job->company)));)
        start_over(follower, job->block, is_lost);
    spw_block_settle(cache, job->block);
    cache->fetching_count--;
    if (!is_get(job))
        spw_load_remove(&cache->prefetches, prefetch_bytes(job));
}

/* Room above where the block is, as high as the job's buffers are. Gives as spw_memory_take(). */
static int take_room_above(struct spw_job *job, const struct spw_block *block, bool waits)
{
    int status = -ENOSPC;

    for (enum spw_tier tier = job->buffers.tier;
         tier < spw_block_tier(block) && status && !(waits && status == -EAGAIN); tier++)
        status = spw_memory_take(&job->cache->memory[tier], job->size_bytes, !is_get(job),
                                 &job->landing);
    return status;
}

/* One checksum covers all pieces, so with several drives it cannot say which. */
static int blame_corruption(const struct spw_job *job)
{
    const struct spw_cache *cache = job->cache;

    return spw_fail(
        -EBADMSG,
        "'%s' is dropped from the cache: its checksum differs, so %s '%s' gave wrong bytes",
        spw_key_text(job->key).text, cache->store ? "the store" : "a drive of",
        cache->store ? cache->store_file.path : cache->manager->tiers[SPW_TIER_DISK].path);
}

static int bring(struct spw_job *job, struct spw_courier *courier, struct spw_trail to)
{
    if (!is_from_disk(job))
        return spw_courier_copy(courier, job->stored, to, job->size_bytes, false);

    int status = spw_courier_read(courier, job->stored, to, job->size_bytes, &job->is_urgent);
    if (status || spw_digest_end(courier->digest) == job->checksum)
        return status;
    courier->blames_drive = true;
    return blame_corruption(job);
}

static bool is_get_task(const struct spw_task *task, const void *context)
{
    (void)context;
    return is_get(spw_job_of(&task->link));
}

/* Copies checked bytes to the gets that have joined the read. Those that join meanwhile start over.
 */
static void serve_followers(struct spw_job *job, struct spw_courier *courier, struct spw_trail from)
{
    struct spw_cache *cache = job->cache;
    struct spw_queue gets = {0};

    spw_tasks_pick(&job->company, is_get_task, NULL, &gets);
    for (struct spw_job *follower; (follower = spw_job_of(spw_queue_pop(&gets)));) {
        pthread_mutex_unlock(&cache->lock);
        int status = spw_courier_copy(courier, from, follower->buffers, job->size_bytes, false);
        pthread_mutex_lock(&cache->lock);

        cache->counts.shared_reads++;
        cache->counts.hits[SPW_TIER_DISK] += !status;
        spw_job_fail(follower, status);
        spw_job_end(follower);
    }
}

/* A get moves its block up on the way, if there is room and nobody else is using it. */
static void seek_landing(struct spw_job *job)
{
    if (is_get(job) && job->block->rank && job->block->pins <= !is_from_disk(job))
        take_room_above(job, job->block, false);
}

static struct spw_trail first_stop(struct spw_job *job)
{
    return job->landing.room ? spw_landing_trail(&job->landing, &job->buffer_extent) : job->buffers;
}

static void fetch(struct spw_task *task, struct spw_courier *courier)
{
    struct spw_job *job = spw_job_of(&task->link);
    struct spw_cache *cache = job->cache;
    struct spw_block *block = job->block;

    if (!is_from_disk(job))
        seek_landing(job);

    struct spw_trail first = first_stop(job);
    courier->disk_requests = 0;
    pthread_mutex_unlock(&cache->lock);
    spw_courier_begin(courier, job->key, spw_block_seed(&cache->index, block));
    int status = bring(job, courier, first);
    if (!status && job->landing.room && is_get(job))
        status = spw_courier_copy(courier, first, job->buffers, job->size_bytes, false);
    pthread_mutex_lock(&cache->lock);

    if (is_from_disk(job))
        spw_load_remove(&cache->reads, job->size_bytes);
    spw_job_fail(job, status);
    cache->counts.reads += courier->disk_requests;
    cache->counts.read_bytes += is_from_disk(job) ? job->size_bytes : 0;
    cache->counts.hits[job->stored.tier] += !status && is_get(job);
    cache->counts.corrupt_blocks += status == -EBADMSG;
    if (!status)
        serve_followers(job, courier, first);
    else
        spw_landing_cancel(&job->landing);

    bool is_lost = status && courier->blames_drive;
    if (is_lost && block->rank)
        spw_block_delete(cache, block);
    let_go(job, is_lost);
    spw_job_end(job);
    spw_cache_pump(cache);
}

void spw_reads_start(struct spw_cache *cache)
{
    while (cache->waiting_reads.head && spw_load_has_room(&cache->reads)) {
        struct spw_job *job = spw_job_of(spw_queue_pop(&cache->waiting_reads));

        spw_load_add(&cache->reads, job->size_bytes);
        seek_landing(job);
        job->flight = spw_flight_launch(&cache->flights, &job->task, job->stored, first_stop(job),
                                        job->size_bytes, job->is_urgent);
        if (!job->flight)
            spw_crew_give(&cache->crews[SPW_READERS], &job->task);
    }
}

static bool has_room_above(const struct spw_job *job, const struct spw_block *block)
{
    bool has_room = false;

    for (enum spw_tier tier = job->buffers.tier; tier < spw_block_tier(block); tier++)
        has_room |= spw_memory_bytes(job->size_bytes) <= job->cache->memory[tier].slabs.most_bytes;
    return has_room;
}

/* False if it is to wait. */
static bool start_prefetch(struct spw_job *job, struct spw_block *block, bool gives_up)
{
    struct spw_cache *cache = job->cache;

    if (!block->memory && block->is_being_read) {
        follow(job, block);
        return true;
    }
    /* A copy or a write will let go of it soon, unlike a lease. */
    if (block->pins > block->leases && has_room_above(job, block) && !gives_up)
        return false;

    bool can_rise = !block->pins && has_room_above(job, block);
    if (block->memory)
        spw_memory_pin(cache, block);
    int status = can_rise ? take_room_above(job, block, !gives_up) : -ENOSPC;
    bool waits = status == -EAGAIN && !gives_up;
    if (!status)
        hold_and_send(job, block);
    if (block->memory) {
        if (!waits) /* or the pump would cool and warm it for ever */
            spw_memory_warm(cache, block);
        spw_memory_unpin(cache, block);
        spw_block_settle(cache, block);
    }
    if (waits)
        return false;
    if (status && can_rise)
        spw_job_fail(job, spw_fail(-EAGAIN,
                                   "'%s' (%s) stays where it is, because the cache's memory has no "
                                   "room for it now",
                                   spw_key_text(job->key).text, SPW_SIZE(job->size_bytes)));
    if (status)
        spw_job_end(job);
    return true;
}

bool spw_prefetches_admit(struct spw_cache *cache, bool gives_up)
{
    struct spw_queue *line = &cache->waiting_prefetches;
    bool has_admitted = false;

    for (; line->head && spw_load_has_room(&cache->prefetches); has_admitted = true) {
        struct spw_job *job = spw_job_of(spw_queue_pop(line));
        struct spw_block *block = look_up(job);

        if (block && !start_prefetch(job, block, gives_up && !has_admitted)) {
            spw_queue_push_front(line, &job->task.link);
            cache->writes.is_awaited = true;
            break;
        }
    }
    return has_admitted;
}

void spw_fetches_take_back(struct spw_cache *cache, spw_task_filter *filter, const void *context,
                           struct spw_queue *taken)
{
    for (struct spw_node *node = spw_tree_first(&cache->readings); node;
         node = spw_tree_next(&cache->readings, node))
        spw_tasks_pick(&reader_at(node)->company, filter, context, taken);

    struct spw_queue unbegun = {0};
    spw_crew_take_back(&cache->crews[SPW_READERS], filter, context, &unbegun);
    for (const struct spw_queue_link *link = unbegun.head; link; link = link->next)
        spw_load_remove(&cache->reads, spw_job_of(link)->size_bytes);
    spw_crew_take_back(&cache->crews[SPW_COPIERS], filter, context, &unbegun);
    spw_tasks_pick(&cache->waiting_reads, filter, context, &unbegun);
    for (struct spw_job *job; (job = spw_job_of(spw_queue_pop(&unbegun)));) {
        spw_landing_cancel(&job->landing);
        let_go(job, false);
        spw_queue_push(taken, &job->task.link);
    }
}
