#include "pool/backlog.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "spillway.h"

/* cudaStreamLegacy, which is the other name of the default stream. */
#define LEGACY_STREAM ((void *)1)

struct spw_backlog_entry {
    struct spw_node by_age, by_size;
    struct spw_deferred deferred;
    struct spw_fence fence;
    struct spw_backlog_entry *next_spare;
};

/*
 * A stream's handle is only a hint: it may be used again, and one stands for a different stream on
 * each thread. So every entry has a fence of its own, and nothing is reused without it.
 */
struct spw_stream_backlog {
    void *stream;
    struct spw_tree by_age, by_size;
};

static void *handle_of(struct spw_lane lane)
{
    return lane.stream ? lane.stream : LEGACY_STREAM;
}

static struct spw_stream_backlog *find_stream(const struct spw_backlog *backlog,
                                              struct spw_lane lane)
{
    for (size_t i = 0; i < backlog->streams.count; i++)
        if (backlog->streams.items[i].stream == handle_of(lane))
            return &backlog->streams.items[i];
    return NULL;
}

static struct spw_backlog_entry *oldest(const struct spw_stream_backlog *stream)
{
    struct spw_node *node = spw_tree_first(&stream->by_age);

    return node ? SPW_CONTAINER(node, struct spw_backlog_entry, by_age) : NULL;
}

static struct spw_deferred take_out(struct spw_backlog *backlog, struct spw_stream_backlog *stream,
                                    struct spw_backlog_entry *entry)
{
    spw_tree_remove(&stream->by_age, &entry->by_age);
    spw_tree_remove(&stream->by_size, &entry->by_size);
    backlog->size_bytes -= entry->deferred.size_bytes;
    entry->next_spare = backlog->spares;
    backlog->spares = entry;
    return entry->deferred;
}

static int collect_stream(struct spw_backlog *backlog, struct spw_stream_backlog *stream)
{
    for (struct spw_backlog_entry *entry; (entry = oldest(stream));) {
        bool is_passed;
        int status = spw_fence_poll(&entry->fence, &is_passed);

        if (status || !is_passed)
            return status;
        backlog->release(backlog->context, take_out(backlog, stream, entry));
    }
    return 0;
}

int spw_backlog_collect(struct spw_backlog *backlog)
{
    int status = 0;

    for (size_t i = backlog->streams.count; !status && i--;) {
        struct spw_stream_backlog *stream = &backlog->streams.items[i];

        status = collect_stream(backlog, stream);
        if (!stream->by_age.root)
            *stream = backlog->streams.items[--backlog->streams.count];
    }
    return status;
}

int spw_backlog_prepare(struct spw_backlog *backlog, struct spw_lane lane)
{
    /* Entries that are done make new ones needless, each of which would take an event. */
    int status = backlog->spares ? 0 : spw_backlog_collect(backlog);

    if (status)
        return status;
    if (!backlog->spares)
        backlog->spares = spw_allocate(1, sizeof *backlog->spares);
    if (!backlog->spares || !SPW_ARRAY_RESERVE(&backlog->streams, 1))
        return -ENOMEM;
    return spw_fence_set(&backlog->spares->fence, lane);
}

void spw_backlog_add(struct spw_backlog *backlog, struct spw_lane lane,
                     struct spw_deferred deferred)
{
    struct spw_backlog_entry *entry = backlog->spares;
    struct spw_stream_backlog *stream = find_stream(backlog, lane);

    if (!stream) {
        stream = &backlog->streams.items[backlog->streams.count++];
        *stream = (struct spw_stream_backlog){.stream = handle_of(lane)};
    }
    backlog->spares = entry->next_spare;
    backlog->size_bytes += deferred.size_bytes;
    backlog->serial++;
    entry->deferred = deferred;
    spw_tree_insert(&stream->by_age, &entry->by_age, backlog->serial, 0);
    spw_tree_insert(&stream->by_size, &entry->by_size, deferred.size_bytes, backlog->serial);
}

bool spw_backlog_reuse(struct spw_backlog *backlog, struct spw_lane lane, uint64_t size_bytes,
                       uint64_t alignment_bytes, struct spw_deferred *reused)
{
    struct spw_stream_backlog *stream = find_stream(backlog, lane);
    struct spw_node *node = stream ? spw_tree_ceiling(&stream->by_size, size_bytes) : NULL;

    if (!node || node->key - size_bytes > size_bytes / 4)
        return false;
    struct spw_backlog_entry *entry = SPW_CONTAINER(node, struct spw_backlog_entry, by_size);
    if (entry->deferred.address % alignment_bytes || spw_fence_precede(&entry->fence, lane))
        return false;
    *reused = take_out(backlog, stream, entry);
    return true;
}

void spw_backlog_drain(struct spw_backlog *backlog)
{
    for (size_t i = 0; i < backlog->streams.count; i++) {
        struct spw_stream_backlog *stream = &backlog->streams.items[i];

        for (struct spw_backlog_entry *entry; (entry = oldest(stream));) {
            spw_fence_wait(&entry->fence, SPW_FOREVER);
            backlog->release(backlog->context, take_out(backlog, stream, entry));
        }
    }
}

void spw_backlog_free(struct spw_backlog *backlog)
{
    spw_backlog_drain(backlog);
    for (struct spw_backlog_entry *entry = backlog->spares, *next; entry; entry = next) {
        next = entry->next_spare;
        spw_fence_free(&entry->fence);
        free(entry);
    }
    free(backlog->streams.items);
}
