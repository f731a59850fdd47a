/* The inside of the mover. Calls need its lock, unless they say. */
#ifndef SPW_TRANSFER_CHUNK_H
#define SPW_TRANSFER_CHUNK_H

#include "transfer/mover.h"
#include "transfer/staging.h"

/* A chunk crosses one link, or two if it is staged. Each crossing is a leg. */
struct spw_chunk {
    struct spw_mover *mover;
    struct spw_mover_line *line;
    bool is_for_lent_files; /* it then owns its slot, and otherwise borrows one if it is staged */
    char *slot;
    struct spw_queue_link idle;
    struct spw_transfer *transfer; /* NULL while it is idle */
    uint64_t offset, size_bytes;
    enum spw_link link; /* of the current leg */
    uint64_t leg_start_ns;
    struct spw_disk_io io;
    struct spw_device_copy copy;
};

/* The transfers that one link paces. Lines share no chunks, so none can starve another. */
struct spw_mover_line {
    struct spw_tree waiting;  /* transfers with chunks still to issue, by rank */
    struct spw_queue idle[2]; /* by `is_for_lent_files` */
    struct spw_staging staging;
    struct spw_chunk *chunks; /* those for lent files first */
    uint64_t chunk_bytes, lent_chunk_bytes;
    uint64_t queue_bytes, busy_bytes; /* that chunks in flight may count for, and do */
    unsigned chunk_count;
    size_t transfer_count, hurried_count; /* that are unfinished */
};

struct spw_mover {
    struct spw_device *device;
    struct spw_disk *disk;
    pthread_mutex_t lock;
    struct spw_mover_line lines[SPW_LINKS];
    struct spw_meter meter;
    uint64_t latest_turn;
    struct spw_blocking_call *calls;
    atomic_size_t expected_count; /* a transfer counts until its callback has returned */
};

static inline bool spw_is_staged(const struct spw_transfer *transfer)
{
    return spw_route_is_staged(transfer->from.tier, transfer->to.tier);
}

/* It takes its turn on the link to the device, but is not metered, since it never crosses that. */
static inline bool spw_is_within_device(const struct spw_transfer *transfer)
{
    return transfer->from.tier == SPW_TIER_DEVICE && transfer->to.tier == SPW_TIER_DEVICE;
}

static inline const struct spw_endpoint *spw_disk_side(const struct spw_transfer *transfer)
{
    return transfer->to.tier == SPW_TIER_DISK ? &transfer->to : &transfer->from;
}

void spw_start_first_leg(struct spw_chunk *chunk);

/* After a leg has ended. False if that was the chunk's last. */
bool spw_start_second_leg(struct spw_chunk *chunk);

/* Takes the lock itself. */
void spw_leg_ended(struct spw_chunk *chunk, int status);

#endif
