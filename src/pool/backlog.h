/*
 * Blocks that were freed on a stream whose work may still use them. Not thread-safe.
 *
 * One that is reused on that stream is only lent until the work is done. Its new owner does not
 * know of the work, and may free it at once or on another stream.
 */
#ifndef SPW_POOL_BACKLOG_H
#define SPW_POOL_BACKLOG_H

#include "base/array.h"
#include "base/tree.h"
#include "device/lane.h"

struct spw_share;

/* Either a block, or one reference to a shared one. */
struct spw_deferred {
    uint64_t address, size_bytes;
    struct spw_share *share;
};

/* All zero but for the first two is empty. */
struct spw_backlog {
    void (*release)(void *context, struct spw_deferred deferred);
    void *context;
    SPW_ARRAY(struct spw_stream_backlog) streams;
    struct spw_tree lent; /* by address */
    struct spw_backlog_entry *spares;
    uint64_t serial, size_bytes;
};

/* Both wait for all that is in it, and release that. */
void spw_backlog_drain(struct spw_backlog *backlog);
void spw_backlog_free(struct spw_backlog *backlog);

/*
 * Adding has two parts, so that a block is only given up once nothing can fail. The first marks the
 * lane's work, and nothing else may come before the second. `address` is 0 for a reference.
 */
int spw_backlog_prepare(struct spw_backlog *backlog, struct spw_lane lane, uint64_t address);
void spw_backlog_add(struct spw_backlog *backlog, struct spw_lane lane,
                     struct spw_deferred deferred);

/* Releases all whose work is done. */
int spw_backlog_collect(struct spw_backlog *backlog);

/* Lends a block of little more than this size that was freed in the same lane, if there is one. */
bool spw_backlog_reuse(struct spw_backlog *backlog, struct spw_lane lane, uint64_t size_bytes,
                       uint64_t alignment_bytes, struct spw_deferred *reused);

/* For a block that is freed in no lane. True if it was still lent, and now waits here again. */
bool spw_backlog_take_back(struct spw_backlog *backlog, uint64_t address);

#endif
