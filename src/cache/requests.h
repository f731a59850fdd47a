/* Batches, from the call that starts one until it is waited for. */
#ifndef SPW_CACHE_REQUESTS_H
#define SPW_CACHE_REQUESTS_H

#include "cache/job.h"
#include "device/lane.h"

enum spw_request_kind { SPW_PUT, SPW_GET, SPW_PREFETCH };

/* One allocation, with its jobs, their buffers and their keys. */
struct spw_cache_request {
    struct spw_node node;  /* by its number */
    struct spw_node ended; /* while spw_cache_next() has yet to name it */
    struct spw_cache *cache;
    enum spw_request_kind kind;
    uint32_t flags;
    enum spw_hint hint;
    struct spw_key after;
    uint64_t epoch, start_ns;

    struct spw_task gate; /* waits for the caller's stream */
    void *stream;
    struct spw_fence fence;

    pthread_cond_t finished;
    bool is_awaited, is_cancelled, is_unnamed;
    const struct spw_job *failed; /* the first with more than a miss */
    char *message;                /* of that one */
    uint32_t open_count, published_count, job_count;
    struct spw_job jobs[];
};

struct spw_requests {
    struct spw_tree all, unnamed;
    uint64_t latest_number; /* leases are numbered along with them */
    uint64_t count, ended_count, running_count, open_job_count;
    pthread_cond_t one_ended;
    int fd;
    bool is_polled; /* until somebody has the descriptor, it need not be kept up */
};

/* Checks and copies a batch, without the lock. */
int spw_request_create(const struct spw_batch *theirs, enum spw_request_kind kind,
                       struct spw_cache_request **request);
void spw_request_destroy(struct spw_cache_request *request);

/* How a job's block came to be wanted. */
struct spw_occasion spw_job_occasion(const struct spw_job *job);

/* Notes a failure with this thread's message, or does nothing for 0. */
void spw_job_fail(struct spw_job *job, int status);

/* The job holds nothing any more. Its request may be gone once the lock is let go. */
void spw_job_end(struct spw_job *job);

/* Counts down `open_count`. At 0 the request has ended. */
void spw_request_close_one(struct spw_cache_request *request);

static inline struct spw_cache_request *spw_request_at(struct spw_node *node)
{
    return SPW_CONTAINER(node, struct spw_cache_request, node);
}

int spw_request_find(struct spw_cache *cache, spw_request request_id,
                     struct spw_cache_request **request);

/* It has ended, and is then the caller's to destroy. */
void spw_request_forget(struct spw_requests *requests, struct spw_cache_request *request);

/* Cancels all but puts, waits for the rest, and forgets them all. The caller is in a hurry. */
void spw_requests_end_all(struct spw_cache *cache);

#endif
