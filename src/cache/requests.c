/* Starting requests, and cancelling them. */
#include "cache/requests.h"

#include <inttypes.h>

#include "base/thread.h"
#include "cache/fetches.h"
#include "cache/puts.h"

struct spw_occasion spw_job_occasion(const struct spw_job *job)
{
    const struct spw_cache_request *request = job->request;
    struct spw_key before = job == request->jobs ? request->after : job[-1].key;
    bool is_chain = request->flags & SPW_BATCH_CHAIN;
    struct spw_occasion occasion = {.position = (uint32_t)(job - request->jobs),
                                    .count = request->job_count,
                                    .is_chain = is_chain,
                                    .hint = request->hint};

    if (!is_chain || !before.size_bytes)
        return occasion;

    const struct spw_cache *cache = job->cache;
    const struct spw_block *parent = spw_cache_find(cache, before);
    if (parent)
        occasion.parent = parent->rank;
    else
        occasion.absent_parent_hash =
            spw_key_seed(cache->index.space_seeds[cache->space], before.data, before.size_bytes);
    return occasion;
}

static void give_up(struct spw_job *job, int status)
{
    spw_job_fail(job, status);
    if (job->request->kind == SPW_PUT)
        spw_put_finish(job);
    else
        spw_job_end(job);
}

static int fail_cancelled(void)
{
    return spw_fail(-ECANCELED, "the request was cancelled");
}

static void release_jobs(struct spw_cache_request *request, int status)
{
    struct spw_cache *cache = request->cache;

    if (request->kind != SPW_GET)
        spw_cache_join_line(cache);
    for (struct spw_job *job = request->jobs; job < request->jobs + request->job_count; job++) {
        if (status)
            give_up(job, status);
        else if (request->kind == SPW_GET)
            spw_get_start(job);
        else
            spw_queue_push(request->kind == SPW_PUT ? &cache->waiting_puts
                                                    : &cache->waiting_prefetches,
                           &job->task.link);
    }
    spw_request_close_one(request);
}

static void watch_stream(struct spw_task *task, struct spw_courier *courier)
{
    struct spw_cache_request *request = SPW_CONTAINER(task, struct spw_cache_request, gate);
    struct spw_cache *cache = request->cache;

    (void)courier;
    pthread_mutex_unlock(&cache->lock);
    int status = spw_fence_wait(&request->fence, SPW_FOREVER);
    pthread_mutex_lock(&cache->lock);
    release_jobs(request, !status && request->is_cancelled ? fail_cancelled() : status);
    spw_cache_pump(cache);
}

/* `is_passed` says whether the stream's work has ended already. */
static int mark_stream(struct spw_cache *cache, struct spw_cache_request *request, bool *is_passed)
{
    struct spw_device *device = cache->manager->device;
    bool is_on_device = request->flags & SPW_BATCH_ON_DEVICE;

    *is_passed = true;
    if (is_on_device && spw_device_info(device)->kind == SPW_DEVICE_NONE)
        return spw_fail(-EINVAL, "a batch has SPW_BATCH_ON_DEVICE, but the manager has no device");
    if (request->kind == SPW_PREFETCH || (!is_on_device && !request->stream))
        return 0;

    int status = spw_fence_set(&request->fence, spw_lane_of(device, request->stream));
    return status ? status : spw_fence_poll(&request->fence, is_passed);
}

static int enter_request(struct spw_cache *cache, struct spw_cache_request *request)
{
    struct spw_requests *requests = &cache->requests;

    if (requests->open_job_count + request->job_count >= 1 << (SPW_COUNTER_BITS - 1))
        return spw_fail(-EAGAIN, "%" PRIu64 " keys are under way in the cache; wait for some",
                        requests->open_job_count);
    request->cache = cache;
    request->start_ns = spw_now_ns();
    request->epoch = cache->epochs.current;
    request->open_count = request->job_count + 1; /* until all jobs are released */
    for (uint32_t i = 0; i < request->job_count; i++)
        request->jobs[i].cache = cache;
    if (request->kind == SPW_PUT)
        cache->epochs.open_counts[request->epoch % 2] += request->job_count;
    requests->open_job_count += request->job_count;
    requests->count++;
    requests->running_count++;
    spw_tree_insert(&requests->all, &request->node, ++requests->latest_number, 0);
    return 0;
}

static int start(spw_cache *cache, const struct spw_batch *batch, enum spw_request_kind kind,
                 spw_request *request_id)
{
    struct spw_cache_request *request;
    bool is_passed;

    if (!cache || !batch || !request_id)
        return spw_fail(-EINVAL, "a cache's request was given NULL");
    int status = spw_manager_check_process(cache->manager);
    if (!status)
        status = spw_request_create(batch, kind, &request);
    if (status)
        return status;

    status = mark_stream(cache, request, &is_passed);
    pthread_mutex_lock(&cache->lock);
    if (!status)
        status = enter_request(cache, request);
    if (status) {
        pthread_mutex_unlock(&cache->lock);
        spw_request_destroy(request);
        return status;
    }
    *request_id = request->node.key;
    request->gate.run = watch_stream;
    if (is_passed)
        release_jobs(request, 0);
    else
        spw_crew_give(&cache->crews[SPW_STREAM_WATCHERS], &request->gate);
    spw_cache_leave(cache);
    return 0;
}

int spw_cache_put(spw_cache *cache, const struct spw_batch *batch, spw_request *request)
{
    return start(cache, batch, SPW_PUT, request);
}

int spw_cache_get(spw_cache *cache, const struct spw_batch *batch, spw_request *request)
{
    return start(cache, batch, SPW_GET, request);
}

int spw_cache_prefetch(spw_cache *cache, const struct spw_batch *batch, spw_request *request)
{
    return start(cache, batch, SPW_PREFETCH, request);
}

static bool is_cancelled(const struct spw_task *task, const void *context)
{
    const struct spw_cache_request *request = spw_job_of(&task->link)->request;

    (void)context;
    return request && request->is_cancelled;
}

/* A put that a crew has been given has begun. */
static bool is_cancelled_fetch(const struct spw_task *task, const void *context)
{
    return is_cancelled(task, context) && spw_job_of(&task->link)->request->kind != SPW_PUT;
}

/* It searches all that is under way, so one call serves any number of requests. */
static void give_up_cancelled(struct spw_cache *cache)
{
    struct spw_queue taken = {0};

    spw_tasks_pick(&cache->waiting_puts, is_cancelled, NULL, &taken);
    spw_tasks_pick(&cache->waiting_prefetches, is_cancelled, NULL, &taken);
    spw_fetches_take_back(cache, is_cancelled_fetch, NULL, &taken);
    for (struct spw_job *job; (job = spw_job_of(spw_queue_pop(&taken)));)
        give_up(job, fail_cancelled());
}

int spw_cache_cancel(spw_cache *cache, spw_request request_id)
{
    struct spw_cache_request *request;

    int status = spw_cache_enter(cache);
    if (status)
        return status;
    status = spw_request_find(cache, request_id, &request);
    if (status) {
        pthread_mutex_unlock(&cache->lock);
        return status;
    }
    request->is_cancelled = true;
    if (request->open_count)
        give_up_cancelled(cache);
    spw_cache_leave(cache);
    return 0;
}

void spw_requests_end_all(struct spw_cache *cache)
{
    struct spw_requests *requests = &cache->requests;

    for (struct spw_node *node = spw_tree_first(&requests->all); node;
         node = spw_tree_next(&requests->all, node))
        spw_request_at(node)->is_cancelled |= spw_request_at(node)->kind != SPW_PUT;
    give_up_cancelled(cache);
    spw_cache_pump(cache);
    while (requests->running_count)
        pthread_cond_wait(&cache->changed, &cache->lock);
    while (requests->all.root) {
        struct spw_cache_request *request = spw_request_at(requests->all.root);

        spw_request_forget(requests, request);
        spw_request_destroy(request);
    }
}
