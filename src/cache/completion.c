/* How requests end, and how callers learn of it. */
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/thread.h"
#include "cache/cache.h"

void spw_job_fail(struct spw_job *job, int status)
{
    struct spw_cache_request *request = job->request;

    job->status = status ? status : job->status;
    if (!status || (request->failed && request->failed < job))
        return;
    request->failed = job;
    free(request->message);
    request->message = strdup(spw_last_error());
}

static void name(struct spw_requests *requests, struct spw_cache_request *request)
{
    eventfd_t count;

    if (!request->is_unnamed)
        return;
    request->is_unnamed = false;
    spw_tree_remove(&requests->unnamed, &request->ended);
    if (requests->is_polled && !requests->unnamed.root)
        eventfd_read(requests->fd, &count);
}

void spw_request_close_one(struct spw_cache_request *request)
{
    struct spw_cache *cache = request->cache;
    struct spw_requests *requests = &cache->requests;

    if (--request->open_count)
        return;
    if (request->kind != SPW_PREFETCH)
        spw_histogram_add(request->kind == SPW_GET ? &cache->counts.get_latency
                                                   : &cache->counts.put_latency,
                          spw_now_ns() - request->start_ns);
    requests->running_count--;
    if (requests->is_polled && !requests->unnamed.root)
        eventfd_write(requests->fd, 1);
    request->is_unnamed = true;
    spw_tree_insert(&requests->unnamed, &request->ended, ++requests->ended_count, 0);
    pthread_cond_signal(&request->finished);
    pthread_cond_signal(&requests->one_ended);
}

void spw_job_end(struct spw_job *job)
{
    struct spw_cache *cache = job->cache;

    cache->requests.open_job_count--;
    if (job->request->kind == SPW_PUT)
        cache->epochs.open_counts[job->request->epoch % 2]--;
    spw_request_close_one(job->request);
}

int spw_request_find(struct spw_cache *cache, spw_request request_id,
                     struct spw_cache_request **request)
{
    struct spw_node *node = spw_tree_ceiling(&cache->requests.all, request_id);

    if (!node || node->key != request_id)
        return spw_fail(-EINVAL, "the cache has no such request; it may have been waited for");
    *request = spw_request_at(node);
    return 0;
}

void spw_request_forget(struct spw_requests *requests, struct spw_cache_request *request)
{
    name(requests, request);
    spw_tree_remove(&requests->all, &request->node);
    requests->count--;
}

static int await_end(struct spw_cache_request *request, uint64_t deadline_ns)
{
    struct spw_cache *cache = request->cache;

    if (request->is_awaited)
        return spw_fail(-EINVAL, "another thread is waiting for this request");
    request->is_awaited = true;
    while (request->open_count && spw_wait_until(&request->finished, &cache->lock, deadline_ns))
        continue;
    request->is_awaited = false;
    if (!request->open_count)
        return 0;
    return spw_fail(-ETIMEDOUT, "timed out waiting for a request of %u keys to the cache",
                    request->job_count);
}

static int report(const struct spw_cache_request *request, int *statuses, uint64_t *sizes_bytes)
{
    const struct spw_job *missed = NULL;

    for (uint32_t i = request->job_count; i--;) {
        const struct spw_job *job = &request->jobs[i];

        if (statuses)
            statuses[i] = job->status;
        if (sizes_bytes)
            sizes_bytes[i] = job->size_bytes;
        missed = job->status == -ENOENT ? job : missed;
    }
    if (request->failed)
        return spw_fail(request->failed->status, "%s",
                        request->message ? request->message
                                         : spw_errno_text(request->failed->status));
    return missed ? spw_fail(-ENOENT, "'%s' is not in the cache", spw_key_text(missed->key).text)
                  : 0;
}

int spw_cache_wait(spw_cache *cache, spw_request request_id, uint64_t timeout_ns, int *statuses,
                   uint64_t *sizes_bytes)
{
    uint64_t deadline_ns = spw_deadline(timeout_ns);
    struct spw_cache_request *request;

    int status = spw_cache_enter(cache);
    if (status)
        return status;
    status = spw_request_find(cache, request_id, &request);
    if (!status)
        status = await_end(request, deadline_ns);
    if (!status)
        spw_request_forget(&cache->requests, request);
    pthread_mutex_unlock(&cache->lock);
    if (status)
        return spw_mover_blame_stall(cache->manager->mover, status);

    status = report(request, statuses, sizes_bytes);
    spw_request_destroy(request);
    return status;
}

int spw_cache_next(spw_cache *cache, uint64_t timeout_ns, spw_request *request_id)
{
    uint64_t deadline_ns = spw_deadline(timeout_ns);

    int status = request_id ? spw_cache_enter(cache) : spw_fail_null();
    if (status)
        return status;

    struct spw_requests *requests = &cache->requests;
    while (!requests->unnamed.root &&
           spw_wait_until(&requests->one_ended, &cache->lock, deadline_ns))
        continue;
    struct spw_node *first = spw_tree_first(&requests->unnamed);
    if (first) {
        struct spw_cache_request *request = SPW_CONTAINER(first, struct spw_cache_request, ended);

        *request_id = request->node.key;
        name(requests, request);
    }
    pthread_mutex_unlock(&cache->lock);
    if (first)
        return 0;
    status = spw_fail(-ETIMEDOUT, "no request to the cache has ended");
    return timeout_ns ? spw_mover_blame_stall(cache->manager->mover, status) : status;
}

int spw_cache_descriptor(spw_cache *cache, int *fd)
{
    int status = fd ? spw_cache_enter(cache) : spw_fail_null();
    if (status)
        return status;

    struct spw_requests *requests = &cache->requests;
    if (!requests->is_polled && requests->unnamed.root)
        eventfd_write(requests->fd, 1);
    requests->is_polled = true;
    *fd = requests->fd;
    pthread_mutex_unlock(&cache->lock);
    return 0;
}
