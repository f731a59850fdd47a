/*
 * The mover copies between any two tiers, or within the device, asynchronously and in chunks.
 * Copies between disk and device are pipelined through staging slots in the arena. It has no thread
 * of its own: each chunk that ends starts the next. Thread-safe, and once open it never allocates.
 */
#ifndef SPW_TRANSFER_MOVER_H
#define SPW_TRANSFER_MOVER_H

#include "base/numbers.h"
#include "base/tiers.h"
#include "base/tree.h"
#include "device/device.h"
#include "disk/io.h"
#include "transfer/chunking.h"
#include "transfer/meter.h"

struct spw_mover;

/*
 * Memory that is copied to or from the spill file or a store is sector-aligned, and owns the rest
 * of its last sector. With any other lent file, both sides may lie anywhere, and nothing around
 * them is touched.
 */
struct spw_endpoint {
    enum spw_tier tier;
    char *memory;               /* unless it is on disk */
    uint64_t disk_offset;       /* if it is */
    uint64_t *checksums;        /* on disk: one for each I/O unit, or NULL */
    struct spw_lent_file *file; /* on disk: NULL for the spill file */
};

static inline bool spw_is_host_memory(struct spw_endpoint endpoint)
{
    return endpoint.tier == SPW_TIER_HOST || endpoint.tier == SPW_TIER_CALLER;
}

/* `offset_bytes` is a multiple of SPW_IO_UNIT_BYTES if the endpoint has checksums. */
struct spw_endpoint spw_endpoint_at(struct spw_endpoint start, uint64_t offset_bytes);

/* Callbacks run on an I/O thread with no lock held, and may submit more. */
struct spw_transfer {
    struct spw_endpoint from, to;
    uint64_t size_bytes; /* more than 0 */
    uint64_t turn;       /* the lowest goes first, and overtakes others between chunks */
    /* Optional, on the way to the device: all is read and checked, and this ticket ends it. */
    void (*enqueued)(struct spw_transfer *transfer, uint64_t ticket);
    /* Nothing touches either side any more. A source is never changed, even by a failure. */
    void (*done)(struct spw_transfer *transfer);
    bool is_hashed_after; /* a read without checksums, whose bytes the caller will hash */

    uint64_t started_ns; /* when its first chunk was issued */
    int status;
    enum spw_link failed_link;
    struct spw_disk_fault fault; /* if that is a link of the disk */

    struct spw_node node;
    uint64_t issued_bytes, enqueued_bytes;
    unsigned chunks_in_flight;
    bool is_under_way, is_hurried;
};

/* That of the device's links, which no option sets. */
extern const struct spw_chunking spw_device_chunking;

/* `disk` is NULL without a disk tier, and `staging` unless there are both device and disk. */
int spw_mover_open(struct spw_device *device, struct spw_disk *disk, struct spw_chunking chunking,
                   char *staging, struct spw_mover **mover);

/* Once, before a lent file first uses this disk link. The depth is at most spw_lent_depth(). */
void spw_mover_admit_files(struct spw_mover *mover, enum spw_link link,
                           struct spw_lent_chunking chunking, char *slots);

/* No transfer may be unfinished, and the threads of device and disk must have stopped. */
void spw_mover_close(struct spw_mover *mover);

/* Never blocks or calls back from within. `transfer` must live until it is done. */
void spw_mover_submit(struct spw_mover *mover, struct spw_transfer *transfer);

/*
 * Says that a step waits for it, if it is under way. It goes before all that are not hurried,
 * and while a read is hurried, other writes keep only a shallow queue on the drives.
 */
void spw_mover_hurry(struct spw_mover *mover, struct spw_transfer *transfer);

/* A turn that is at least `wanted`, and not before any that this has given. */
uint64_t spw_mover_take_turn(struct spw_mover *mover, uint64_t wanted);

/* One that is after all that it has given. */
uint64_t spw_mover_take_next_turn(struct spw_mover *mover);

/* Sets this thread's message to why a transfer of `tensor` failed, and returns its status. */
int spw_mover_explain(struct spw_mover *mover, const struct spw_transfer *transfer,
                      const char *tensor);

/* A system call that waits for a drive. It counts as a write that is unanswered. */
struct spw_blocking_call {
    const char *path;
    uint64_t start_ns;
    struct spw_blocking_call *next;
};

void spw_mover_enter_call(struct spw_mover *mover, struct spw_blocking_call *call,
                          const char *path);
void spw_mover_leave_call(struct spw_mover *mover, struct spw_blocking_call *call);

/* Brackets anything else that may submit a transfer later, on another thread. */
void spw_mover_expect(struct spw_mover *mover);
void spw_mover_stop_expecting(struct spw_mover *mover);

/* Waits until no transfer or blocking call is unfinished, and none is expected. */
int spw_mover_await_idle(struct spw_mover *mover, uint64_t deadline_ns);

/* The disk request that has waited longest. All zero if there is none. */
struct spw_laggard {
    uint64_t waited_ns;
    bool writes;
    char path[SPW_MESSAGE_BYTES / 2]; /* of its drive or lent file */
};

struct spw_laggard spw_mover_find_laggard(struct spw_mover *mover);

/* After a wait for transfers has timed out: adds any stalled drive to the message. Gives `status`.
 */
int spw_mover_blame_stall(struct spw_mover *mover, int status);

void spw_mover_usage(struct spw_mover *mover, struct spw_link_usage usage[SPW_LINKS]);

#endif
