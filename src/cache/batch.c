/* Checking a caller's batch, and copying it into a request. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/sized.h"
#include "cache/cache.h"

enum { FIRST_BATCH_BYTES = 72, MOST_BUFFERS = 1 << 26 };

struct totals {
    uint64_t buffer_count, key_bytes;
};

static bool is_key(struct spw_key key)
{
    return key.data && key.size_bytes && key.size_bytes <= SPW_MAX_KEY_BYTES;
}

int spw_check_keys(const struct spw_key *keys, uint64_t count)
{
    if (count && !keys)
        return spw_fail(-EINVAL, "the keys are NULL");
    for (uint64_t i = 0; i < count; i++)
        if (!is_key(keys[i]))
            return spw_fail(-EINVAL, "key %" PRIu64 " %s %" PRIu64 " bytes, and a key has 1 to %d",
                            i, keys[i].data ? "has" : "is NULL with", keys[i].size_bytes,
                            SPW_MAX_KEY_BYTES);
    return 0;
}

static uint64_t buffer_count_of(const struct spw_batch *batch, enum spw_request_kind kind,
                                uint64_t key_index)
{
    if (kind == SPW_PREFETCH)
        return 0;
    return batch->buffer_counts ? batch->buffer_counts[key_index] : 1;
}

static int check_buffers(const struct spw_buffer *buffers, uint64_t count, uint64_t key_index)
{
    uint64_t total_bytes = 0;

    for (uint64_t i = 0; i < count; i++) {
        if (buffers[i].size_bytes && !buffers[i].data)
            return spw_fail(-EINVAL, "buffer %" PRIu64 " of key %" PRIu64 " is NULL", i, key_index);
        if (buffers[i].size_bytes > SPW_MAX_CACHED_BYTES - total_bytes)
            return spw_fail(-EINVAL, "the buffers of key %" PRIu64 " are over 1 TiB", key_index);
        total_bytes += buffers[i].size_bytes;
    }
    return 0;
}

static int check_batch(const struct spw_batch *batch, enum spw_request_kind kind,
                       struct totals *totals)
{
    if (batch->key_count > SPW_MAX_BATCH_KEYS)
        return spw_fail(-EINVAL, "a batch has %" PRIu64 " keys, and may have %d; split it",
                        batch->key_count, SPW_MAX_BATCH_KEYS);
    if (batch->flags & ~(uint32_t)(SPW_BATCH_CHAIN | SPW_BATCH_ON_DEVICE) ||
        batch->hint > SPW_HINT_DROP)
        return spw_fail(-EINVAL, "a batch has unknown flags (%#x) or an unknown hint (%u)",
                        batch->flags, batch->hint);
    if (batch->after.size_bytes && !(is_key(batch->after) && batch->flags & SPW_BATCH_CHAIN))
        return spw_fail(-EINVAL, "`after` needs SPW_BATCH_CHAIN, and a key of 1 to %d bytes",
                        SPW_MAX_KEY_BYTES);

    int status = spw_check_keys(batch->keys, batch->key_count);
    *totals = (struct totals){.key_bytes = batch->after.size_bytes};
    for (uint64_t i = 0; !status && i < batch->key_count; i++) {
        uint64_t count = buffer_count_of(batch, kind, i);

        if (count > MOST_BUFFERS - totals->buffer_count)
            return spw_fail(-EINVAL, "a batch has over %d buffers; split it", MOST_BUFFERS);
        if (count && !batch->buffers)
            return spw_fail(-EINVAL, "the buffers are NULL");
        status = count ? check_buffers(batch->buffers + totals->buffer_count, count, i) : 0;
        totals->buffer_count += count;
        totals->key_bytes += batch->keys[i].size_bytes;
    }
    return status;
}

static struct spw_key copy_key(struct spw_key key, char **room)
{
    struct spw_key copy = {*room, key.size_bytes};

    if (key.size_bytes)
        memcpy(*room, key.data, key.size_bytes);
    *room += key.size_bytes;
    return copy;
}

static void copy_jobs(const struct spw_batch *batch, struct totals totals,
                      struct spw_cache_request *request)
{
    enum spw_tier tier = batch->flags & SPW_BATCH_ON_DEVICE ? SPW_TIER_DEVICE : SPW_TIER_HOST;
    struct spw_extent *extents = (struct spw_extent *)&request->jobs[batch->key_count];
    char *key_room = (char *)&extents[totals.buffer_count];
    uint64_t next = 0;

    request->after = copy_key(batch->after, &key_room);
    for (uint64_t i = 0; i < batch->key_count; i++) {
        struct spw_job *job = &request->jobs[i];

        job->request = request;
        job->key = copy_key(batch->keys[i], &key_room);
        job->buffers = (struct spw_trail){tier, .extents = &extents[next]};
        for (uint64_t end = next + buffer_count_of(batch, request->kind, i); next < end; next++) {
            const struct spw_buffer *buffer = &batch->buffers[next];

            extents[next] = (struct spw_extent){(uintptr_t)buffer->data, buffer->size_bytes};
            job->buffer_bytes += buffer->size_bytes;
        }
        job->size_bytes = request->kind == SPW_PUT ? job->buffer_bytes : SPW_ABSENT;
    }
}

int spw_request_create(const struct spw_batch *theirs, enum spw_request_kind kind,
                       struct spw_cache_request **request)
{
    struct spw_batch batch;
    struct totals totals;

    int status = spw_sized_read(&batch, sizeof batch, theirs, FIRST_BATCH_BYTES);
    if (!status)
        status = check_batch(&batch, kind, &totals);
    if (status)
        return status;
    *request =
        spw_allocate(1, sizeof **request + batch.key_count * sizeof(struct spw_job) +
                            totals.buffer_count * sizeof(struct spw_extent) + totals.key_bytes);
    if (!*request)
        return -ENOMEM;

    **request = (struct spw_cache_request){.kind = kind,
                                           .flags = batch.flags,
                                           .hint = (enum spw_hint)batch.hint,
                                           .stream = batch.stream,
                                           .finished = PTHREAD_COND_INITIALIZER,
                                           .job_count = (uint32_t)batch.key_count};
    copy_jobs(&batch, totals, *request);
    return 0;
}

void spw_request_destroy(struct spw_cache_request *request)
{
    spw_fence_free(&request->fence);
    pthread_cond_destroy(&request->finished);
    free(request->message);
    free(request);
}
