#include "pool/backlog.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "spillway.h"

/* cudaStreamLegacy, which is the other name of the default stream. */
#define LEGACY_STREAM ((void *)1)

/* cudaStreamPerThread. */
#define PER_THREAD_STREAM ((void *)2)

struct spw_backlog_entry {
    struct spw_node by_age;
    struct spw_node on_offer; /* in its stream's `by_size`, or else in `lent` */
    bool is_lent;
    void *stream;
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

static struct spw_stream_backlog *find_stream(const struct spw_backlog *backlog, void *handle)
{
    for (size_t i = 0; i < backlog->streams.count; i++)
        if (backlog->streams.items[i].stream == handle)
            return &backlog->streams.items[i];
    return NULL;
}

static struct spw_backlog_entry *oldest(const struct spw_stream_backlog *stream)
{
    struct spw_node *node = spw_tree_first(&stream->by_age);

    return node ? SPW_CONTAINER(node, struct spw_backlog_entry, by_age) : NULL;
}

static struct spw_backlog_entry *find_lent(const struct spw_backlog *backlog, uint64_t address)
{
    struct spw_node *node = spw_tree_ceiling(&backlog->lent, address);

    return node && node->key == address ? SPW_CONTAINER(node, struct spw_backlog_entry, on_offer)
                                        : NULL;
}

static void offer(struct spw_backlog *backlog, struct spw_stream_backlog *stream,
                  struct spw_backlog_entry *entry)
{
    entry->is_lent = false;
    backlog->size_bytes += entry->deferred.size_bytes;
    spw_tree_insert(&stream->by_size, &entry->on_offer, entry->deferred.size_bytes,
                    entry->by_age.key);
}

static void withdraw(struct spw_backlog *backlog, struct spw_stream_backlog *stream,
                     struct spw_backlog_entry *entry)
{
    spw_tree_remove(entry->is_lent ? &backlog->lent : &stream->by_size, &entry->on_offer);
    if (!entry->is_lent)
        backlog->size_bytes -= entry->deferred.size_bytes;
}

/* Releases what the entry stands for, unless that is lent and so has an owner. */
static void finish(struct spw_backlog *backlog, struct spw_stream_backlog *stream,
                   struct spw_backlog_entry *entry)
{
    spw_tree_remove(&stream->by_age, &entry->by_age);
    withdraw(backlog, stream, entry);
    entry->next_spare = backlog->spares;
    backlog->spares = entry;
    if (!entry->is_lent)
        backlog->release(backlog->context, entry->deferred);
}

static int collect_stream(struct spw_backlog *backlog, struct spw_stream_backlog *stream)
{
    for (struct spw_backlog_entry *entry; (entry = oldest(stream));) {
        bool is_passed;
        int status = spw_fence_poll(&entry->fence, &is_passed);

        if (status || !is_passed)
            return status;
        finish(backlog, stream, entry);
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

/* So that one fence in this lane covers the work of a block's earlier owner too. */
static int follow_lender(const struct spw_backlog *backlog, struct spw_lane lane, uint64_t address)
{
    const struct spw_backlog_entry *lent = find_lent(backlog, address);

    if (!lent || (lent->stream == handle_of(lane) && lane.stream != PER_THREAD_STREAM))
        return 0;
    return spw_fence_precede(&lent->fence, lane);
}

int spw_backlog_prepare(struct spw_backlog *backlog, struct spw_lane lane, uint64_t address)
{
    /* Entries that are done make new ones needless, each of which would take an event. */
    int status = backlog->spares ? 0 : spw_backlog_collect(backlog);

    if (!status)
        status = follow_lender(backlog, lane, address);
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
    struct spw_backlog_entry *lent = find_lent(backlog, deferred.address);
    struct spw_stream_backlog *stream = find_stream(backlog, handle_of(lane));

    if (!stream) {
        stream = &backlog->streams.items[backlog->streams.count++];
        *stream = (struct spw_stream_backlog){.stream = handle_of(lane)};
    }
    backlog->spares = entry->next_spare;
    if (lent)
        finish(backlog, find_stream(backlog, lent->stream), lent);
    entry->stream = stream->stream;
    entry->deferred = deferred;
    spw_tree_insert(&stream->by_age, &entry->by_age, ++backlog->serial, 0);
    offer(backlog, stream, entry);
}

bool spw_backlog_reuse(struct spw_backlog *backlog, struct spw_lane lane, uint64_t size_bytes,
                       uint64_t alignment_bytes, struct spw_deferred *reused)
{
    struct spw_stream_backlog *stream = find_stream(backlog, handle_of(lane));
    struct spw_node *node = stream ? spw_tree_ceiling(&stream->by_size, size_bytes) : NULL;

    if (!node || node->key - size_bytes > size_bytes / 4)
        return false;
    struct spw_backlog_entry *entry = SPW_CONTAINER(node, struct spw_backlog_entry, on_offer);
    if (entry->deferred.address % alignment_bytes || spw_fence_precede(&entry->fence, lane))
        return false;
    withdraw(backlog, stream, entry);
    entry->is_lent = true;
    spw_tree_insert(&backlog->lent, &entry->on_offer, entry->deferred.address, 0);
    *reused = entry->deferred;
    return true;
}

bool spw_backlog_take_back(struct spw_backlog *backlog, uint64_t address)
{
    struct spw_backlog_entry *entry = find_lent(backlog, address);
    if (!entry)
        return false;

    struct spw_stream_backlog *stream = find_stream(backlog, entry->stream);
    withdraw(backlog, stream, entry);
    offer(backlog, stream, entry);
    return true;
}

void spw_backlog_drain(struct spw_backlog *backlog)
{
    for (size_t i = 0; i < backlog->streams.count; i++) {
        struct spw_stream_backlog *stream = &backlog->streams.items[i];

        for (struct spw_backlog_entry *entry; (entry = oldest(stream));) {
            spw_fence_wait(&entry->fence, SPW_FOREVER);
            finish(backlog, stream, entry);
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
