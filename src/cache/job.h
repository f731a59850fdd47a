/* What is done for one key of a request, or for one block on the cache's own account. */
#ifndef SPW_CACHE_JOB_H
#define SPW_CACHE_JOB_H

#include "cache/crew.h"
#include "cache/memory.h"

/* While a crew has it, the thread that runs it uses these fields without the lock. */
struct spw_job {
    struct spw_task task; /* also links it in whatever else it waits in */
    struct spw_cache *cache;
    struct spw_cache_request *request; /* or NULL */
    struct spw_key key;
    struct spw_trail buffers; /* the caller's, or the memory of a block that is written behind */
    uint64_t buffer_bytes;

    uint64_t size_bytes, checksum;
    int status;
    bool has_checksum, is_done;
    bool has_rival, is_duplicate; /* what its key had may make a write needless, and then did */
    uint64_t rival_checksum;
    uint64_t failed_commits; /* how many there had been when its write began */

    struct spw_block *block;
    struct spw_landing landing;
    struct spw_trail stored; /* where the block is read from, or written to on disk */
    struct spw_extent stored_extent, buffer_extent;

    struct spw_convoy *flight; /* of its read, if that flies */
    atomic_bool is_urgent;     /* a get waits for its read, and may begin to at any time */
    struct spw_queue company;  /* the jobs that share its read or its write */
    struct spw_node node;      /* among the readings */
};

static inline struct spw_job *spw_job_of(const struct spw_queue_link *link)
{
    return link ? SPW_CONTAINER(link, struct spw_job, task.link) : NULL;
}

#endif
