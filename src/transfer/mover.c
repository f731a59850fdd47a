#include "transfer/mover.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "spillway.h"

/* Enough to hide the cost of a call, and little for an urgent copy to wait behind. */
static const struct spw_chunking device_chunking = {4 * SPW_MIB, 4};

/* While a step waits for a read, writes that nobody waits for keep this part of their queue. */
enum { YIELDING_DIVISOR = 4 };

/* A request that has taken less is no news. */
#define STALL_NS (10 * SPW_NS_PER_MS)

/* A chunk crosses one link, or two if it is staged. Each crossing is a leg. */
struct chunk {
    struct spw_mover *mover;
    struct lane *lane;
    char *slot, *bounce; /* for the spill file, and for lent ones */
    bool has_slots;
    struct spw_queue_link idle;
    struct spw_transfer *transfer; /* NULL while it is idle */
    uint64_t offset, size_bytes;
    enum spw_link link; /* of the current leg */
    uint64_t leg_start_ns;
    struct spw_disk_io io;
    struct spw_device_copy copy;
};

/* The transfers that one link paces. Lanes share no chunks, so none can starve another. */
struct lane {
    struct spw_tree waiting;  /* transfers with chunks still to issue, by rank */
    struct spw_queue idle[2]; /* chunks without a slot, and with one */
    struct chunk *chunks;
    uint64_t chunk_bytes, lent_chunk_bytes;
    uint64_t queue_bytes, busy_bytes; /* that chunks in flight may count for, and do */
    unsigned chunk_count;
    size_t transfer_count, hurried_count; /* that are unfinished */
};

struct spw_mover {
    struct spw_device *device;
    struct spw_disk *disk;
    pthread_mutex_t lock;
    struct lane lanes[SPW_LINKS];
    struct spw_meter meter;
    uint64_t latest_turn;
    struct spw_blocking_call *calls;
    atomic_size_t expected_count; /* a transfer counts until its callback has returned */
};

struct spw_endpoint spw_endpoint_at(struct spw_endpoint start, uint64_t offset_bytes)
{
    if (start.tier == SPW_TIER_DISK)
        start.disk_offset += offset_bytes;
    else
        start.memory += offset_bytes;
    if (start.checksums)
        start.checksums += offset_bytes / SPW_BLOCK_BYTES;
    return start;
}

static void end_leg(struct chunk *chunk, int status);

static void disk_leg_done(struct spw_disk_io *io, int status)
{
    end_leg(SPW_CONTAINER(io, struct chunk, io), status);
}

static void device_leg_done(struct spw_device_copy *copy, int status)
{
    end_leg(SPW_CONTAINER(copy, struct chunk, copy), status);
}

/* Only the link's thread counts `enqueued_bytes`, and a chunk that failed is never counted. */
static void device_leg_enqueued(struct spw_device_copy *copy, uint64_t ticket)
{
    struct spw_transfer *transfer = SPW_CONTAINER(copy, struct chunk, copy)->transfer;

    transfer->enqueued_bytes += copy->size_bytes;
    if (transfer->enqueued_bytes == transfer->size_bytes)
        transfer->enqueued(transfer, ticket);
}

static bool is_staged(const struct spw_transfer *transfer)
{
    return spw_route_is_staged(transfer->from.tier, transfer->to.tier);
}

static const struct spw_endpoint *disk_side(const struct spw_transfer *transfer)
{
    return transfer->to.tier == SPW_TIER_DISK ? &transfer->to : &transfer->from;
}

/*
 * Part of a sector is slow to write. So where two chunks meet within one, the first also writes
 * this many bytes of the second.
 */
static uint64_t seam_bytes(const struct spw_transfer *transfer, uint64_t offset)
{
    if (!transfer->to.file || !offset || offset + SPW_SECTOR_BYTES > transfer->size_bytes)
        return 0;
    return -(transfer->to.disk_offset + offset) % SPW_SECTOR_BYTES;
}

static struct spw_lent_io lent_io_of(const struct chunk *chunk, const struct spw_endpoint *disk,
                                     const char *memory)
{
    const struct spw_transfer *transfer = chunk->transfer;
    bool is_in_place =
        is_staged(transfer) ||
        ((uintptr_t)memory | disk->disk_offset | chunk->size_bytes) % SPW_SECTOR_BYTES == 0;

    return (struct spw_lent_io){disk->file, disk->file && !is_in_place ? chunk->bounce : NULL,
                                seam_bytes(transfer, chunk->offset),
                                seam_bytes(transfer, chunk->offset + chunk->size_bytes)};
}

static void start_leg(struct chunk *chunk, struct spw_endpoint from, struct spw_endpoint to)
{
    struct spw_mover *mover = chunk->mover;

    chunk->link = spw_route_link(from.tier, to.tier);
    spw_meter_enter(&mover->meter, chunk->link);
    chunk->leg_start_ns = mover->meter.updated_ns;
    if (spw_is_disk_link(chunk->link)) {
        bool writes = chunk->link == SPW_LINK_DISK_WRITE;
        const struct spw_endpoint *disk = writes ? &to : &from;

        chunk->io = (struct spw_disk_io){.writes = writes,
                                         .memory = writes ? from.memory : to.memory,
                                         .offset = disk->disk_offset,
                                         .size_bytes = chunk->size_bytes,
                                         .checksums = disk->checksums,
                                         .done = disk_leg_done,
                                         .is_urgent = chunk->transfer->is_hurried};
        chunk->io.lent = lent_io_of(chunk, disk, chunk->io.memory);
        spw_disk_submit(mover->disk, &chunk->io);
        return;
    }
    bool announces = to.tier == SPW_TIER_DEVICE && chunk->transfer->enqueued;
    chunk->copy = (struct spw_device_copy){
        .direction = chunk->link == SPW_LINK_TO_DEVICE ? SPW_TO_DEVICE : SPW_FROM_DEVICE,
        .to = to.memory,
        .from = from.memory,
        .size_bytes =
            chunk->size_bytes + seam_bytes(chunk->transfer, chunk->offset + chunk->size_bytes),
        .enqueued = announces ? device_leg_enqueued : NULL,
        .done = device_leg_done,
    };
    spw_device_submit(mover->device, &chunk->copy);
}

static struct spw_endpoint slot_of(const struct chunk *chunk)
{
    const struct spw_endpoint *disk = disk_side(chunk->transfer);
    char *slot = disk->file ? chunk->bounce + disk->disk_offset % SPW_SECTOR_BYTES : chunk->slot;

    return (struct spw_endpoint){.tier = SPW_TIER_HOST, .memory = slot};
}

static bool must_yield(const struct spw_mover *mover, const struct lane *lane)
{
    return lane == &mover->lanes[SPW_LINK_DISK_WRITE] &&
           mover->lanes[SPW_LINK_DISK_READ].hurried_count &&
           lane->busy_bytes * YIELDING_DIVISOR >= lane->queue_bytes;
}

/* What a chunk counts for in its lane's queue. */
static uint64_t weight_bytes(const struct lane *lane, uint64_t size_bytes)
{
    return spw_max(size_bytes, lane->chunk_bytes / SPW_SMALL_CHUNKS);
}

/* For the next part of the transfer, or NULL if that must wait. */
static struct chunk *take_chunk(struct spw_mover *mover, struct lane *lane,
                                struct spw_transfer *transfer)
{
    bool is_lent = disk_side(transfer)->file;
    struct spw_queue *idle = &lane->idle[is_lent || is_staged(transfer)];
    uint64_t size_bytes = spw_min(is_lent ? lane->lent_chunk_bytes : lane->chunk_bytes,
                                  transfer->size_bytes - transfer->issued_bytes);

    if (!idle->head || lane->busy_bytes + weight_bytes(lane, size_bytes) > lane->queue_bytes ||
        (!transfer->is_hurried && must_yield(mover, lane)))
        return NULL;

    struct chunk *chunk = SPW_CONTAINER(spw_queue_pop(idle), struct chunk, idle);
    lane->busy_bytes += weight_bytes(lane, size_bytes);
    chunk->transfer = transfer;
    chunk->offset = transfer->issued_bytes;
    chunk->size_bytes = size_bytes;
    return chunk;
}

static void issue_chunks(struct spw_mover *mover, struct lane *lane)
{
    while (lane->waiting.root) {
        struct spw_transfer *transfer =
            SPW_CONTAINER(spw_tree_first(&lane->waiting), struct spw_transfer, node);
        struct chunk *chunk = take_chunk(mover, lane, transfer);

        if (!chunk)
            return;
        if (!transfer->issued_bytes)
            transfer->started_ns = spw_now_ns();
        transfer->issued_bytes += chunk->size_bytes;
        transfer->chunks_in_flight++;
        if (transfer->issued_bytes == transfer->size_bytes)
            spw_tree_remove(&lane->waiting, &transfer->node);
        start_leg(chunk, spw_endpoint_at(transfer->from, chunk->offset),
                  is_staged(transfer) ? slot_of(chunk)
                                      : spw_endpoint_at(transfer->to, chunk->offset));
    }
}

/* Keeps a transfer's first failure, and issues no more of it. */
static void note_failure(struct chunk *chunk, int status)
{
    struct spw_transfer *transfer = chunk->transfer;

    if (transfer->status)
        return;
    transfer->status = status;
    transfer->failed_link = chunk->link;
    transfer->fault = chunk->io.fault;
    if (transfer->issued_bytes < transfer->size_bytes)
        spw_tree_remove(&chunk->lane->waiting, &transfer->node);
    transfer->issued_bytes = transfer->size_bytes;
}

/* True if it was its transfer's last. */
static bool end_chunk(struct spw_mover *mover, struct chunk *chunk)
{
    struct spw_transfer *transfer = chunk->transfer;
    struct lane *lane = chunk->lane;

    transfer->chunks_in_flight--;
    chunk->transfer = NULL;
    lane->busy_bytes -= weight_bytes(lane, chunk->size_bytes);
    spw_queue_push(&lane->idle[chunk->has_slots], &chunk->idle);

    bool finished = !transfer->chunks_in_flight && transfer->issued_bytes == transfer->size_bytes;
    transfer->is_under_way = !finished;
    lane->transfer_count -= finished;
    if (finished && transfer->is_hurried && !--lane->hurried_count)
        issue_chunks(mover, &mover->lanes[SPW_LINK_DISK_WRITE]);
    issue_chunks(mover, lane);
    return finished;
}

static void end_leg(struct chunk *chunk, int status)
{
    struct spw_mover *mover = chunk->mover;
    struct spw_transfer *transfer = chunk->transfer;
    bool finished = false;

    pthread_mutex_lock(&mover->lock);
    spw_meter_leave(&mover->meter, chunk->link, chunk->size_bytes, chunk->leg_start_ns, status);
    if (status)
        note_failure(chunk, status);

    bool at_slot =
        is_staged(transfer) && chunk->link == spw_route_link(transfer->from.tier, SPW_TIER_HOST);
    if (at_slot && !transfer->status)
        start_leg(chunk, slot_of(chunk), spw_endpoint_at(transfer->to, chunk->offset));
    else
        finished = end_chunk(mover, chunk);
    pthread_mutex_unlock(&mover->lock);
    if (finished) {
        transfer->done(transfer);
        spw_mover_stop_expecting(mover);
    }
}

static void enqueue(struct spw_mover *mover, struct lane *lane, struct spw_transfer *transfer)
{
    uint64_t rank = transfer->turn | (uint64_t)!transfer->is_hurried << 63;

    spw_tree_insert(&lane->waiting, &transfer->node, rank, (uintptr_t)transfer);
    issue_chunks(mover, lane);
}

void spw_mover_submit(struct spw_mover *mover, struct spw_transfer *transfer)
{
    enum spw_link link = spw_route_link(transfer->from.tier, transfer->to.tier);
    struct lane *lane = &mover->lanes[link];

    transfer->status = 0;
    transfer->issued_bytes = transfer->enqueued_bytes = 0;
    transfer->chunks_in_flight = 0;
    transfer->is_hurried = false;
    spw_mover_expect(mover);
    pthread_mutex_lock(&mover->lock);
    transfer->is_under_way = true;
    mover->meter.usage[link].bursts += !lane->transfer_count++;
    enqueue(mover, lane, transfer);
    pthread_mutex_unlock(&mover->lock);
}

void spw_mover_hurry(struct spw_mover *mover, struct spw_transfer *transfer)
{
    pthread_mutex_lock(&mover->lock);
    if (transfer->is_under_way && !transfer->is_hurried) {
        struct lane *lane = &mover->lanes[spw_route_link(transfer->from.tier, transfer->to.tier)];

        transfer->is_hurried = true;
        lane->hurried_count++;
        if (transfer->issued_bytes < transfer->size_bytes) {
            spw_tree_remove(&lane->waiting, &transfer->node);
            enqueue(mover, lane, transfer);
        }
    }
    pthread_mutex_unlock(&mover->lock);
}

uint64_t spw_mover_take_turn(struct spw_mover *mover, uint64_t wanted)
{
    pthread_mutex_lock(&mover->lock);
    uint64_t turn = mover->latest_turn = spw_max(mover->latest_turn, wanted);
    pthread_mutex_unlock(&mover->lock);
    return turn;
}

void spw_mover_usage(struct spw_mover *mover, struct spw_link_usage usage[SPW_LINKS])
{
    pthread_mutex_lock(&mover->lock);
    spw_meter_update(&mover->meter);
    for (enum spw_link link = 0; link < SPW_LINKS; link++)
        usage[link] = mover->meter.usage[link];
    pthread_mutex_unlock(&mover->lock);
}

int spw_mover_explain(struct spw_mover *mover, const struct spw_transfer *transfer,
                      const char *tensor)
{
    char quoted[SPW_MESSAGE_BYTES / 2];

    snprintf(quoted, sizeof quoted, "'%s'", tensor);
    if (spw_is_disk_link(transfer->failed_link))
        return spw_disk_explain(&transfer->fault, quoted);
    spw_device_status(mover->device);
    return spw_fail(transfer->status, "cannot copy %s: %s", quoted, spw_last_error());
}

void spw_mover_expect(struct spw_mover *mover)
{
    mover->expected_count++;
}

void spw_mover_stop_expecting(struct spw_mover *mover)
{
    mover->expected_count--;
}

void spw_mover_enter_call(struct spw_mover *mover, struct spw_blocking_call *call, const char *path)
{
    spw_mover_expect(mover);
    pthread_mutex_lock(&mover->lock);
    *call = (struct spw_blocking_call){path, spw_now_ns(), mover->calls};
    mover->calls = call;
    pthread_mutex_unlock(&mover->lock);
}

void spw_mover_leave_call(struct spw_mover *mover, struct spw_blocking_call *call)
{
    struct spw_blocking_call **link = &mover->calls;

    pthread_mutex_lock(&mover->lock);
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    pthread_mutex_unlock(&mover->lock);
    spw_mover_stop_expecting(mover);
}

/* It naps, so that no transfer has to wake anybody for so rare a wait. */
int spw_mover_await_idle(struct spw_mover *mover, uint64_t deadline_ns)
{
    while (mover->expected_count) {
        uint64_t left_ns = spw_time_left(deadline_ns);
        struct timespec nap = spw_timespec(spw_min(left_ns, SPW_NS_PER_MS / 4));

        if (!left_ns)
            return spw_mover_blame_stall(
                mover, spw_fail(-ETIMEDOUT, "timed out waiting for all copies to end"));
        nanosleep(&nap, NULL);
    }
    return 0;
}

struct spw_laggard spw_mover_find_laggard(struct spw_mover *mover)
{
    struct spw_laggard laggard = {0};

    pthread_mutex_lock(&mover->lock);
    uint64_t now_ns = spw_now_ns();
    for (int link = SPW_LINK_DISK_READ; link <= SPW_LINK_DISK_WRITE; link++)
        for (unsigned i = 0; i < mover->lanes[link].chunk_count; i++) {
            const struct chunk *chunk = &mover->lanes[link].chunks[i];
            const struct spw_disk_io *io = &chunk->io;

            if (!chunk->transfer || !spw_is_disk_link(chunk->link) ||
                now_ns - chunk->leg_start_ns <= laggard.waited_ns)
                continue;
            laggard = (struct spw_laggard){now_ns - chunk->leg_start_ns, io->writes, ""};
            snprintf(laggard.path, sizeof laggard.path, "%.*s", (int)sizeof laggard.path - 1,
                     io->lent.file ? io->lent.file->path : io->drive->file.path);
        }
    for (const struct spw_blocking_call *call = mover->calls; call; call = call->next)
        if (now_ns - call->start_ns > laggard.waited_ns) {
            laggard = (struct spw_laggard){now_ns - call->start_ns, true, ""};
            snprintf(laggard.path, sizeof laggard.path, "%s", call->path);
        }
    pthread_mutex_unlock(&mover->lock);
    return laggard;
}

int spw_mover_blame_stall(struct spw_mover *mover, int status)
{
    struct spw_laggard laggard = spw_mover_find_laggard(mover);

    if (status != -ETIMEDOUT || laggard.waited_ns < STALL_NS)
        return status;
    return spw_fail(status, "%s; the drive of '%s' has left a %s unanswered for %.3g s",
                    spw_last_error(), laggard.path, laggard.writes ? "write" : "read",
                    (double)laggard.waited_ns / 1e9);
}

struct spw_chunking spw_fit_staging(struct spw_chunking wanted, uint64_t host_bytes)
{
    const unsigned shallow = 8; /* below this, depth matters more than the size of a chunk */
    uint64_t most_bytes = spw_max(host_bytes / 4, spw_min(host_bytes / 2, 16 * SPW_MIB));

    while (spw_staging_bytes(wanted) > most_bytes) {
        if (wanted.depth <= shallow && wanted.chunk_bytes > SPW_BLOCK_BYTES)
            wanted.chunk_bytes = spw_round_up(wanted.chunk_bytes / 2, SPW_BLOCK_BYTES);
        else if (wanted.depth > 1)
            wanted.depth--;
        else
            break;
    }
    return wanted;
}

static int open_lane(struct spw_mover *mover, enum spw_link link, struct spw_chunking chunking,
                     char *slots)
{
    struct lane *lane = &mover->lanes[link];
    unsigned count = chunking.depth + spw_most_requests(chunking.depth);

    lane->chunk_bytes = chunking.chunk_bytes;
    lane->queue_bytes = chunking.chunk_bytes * chunking.depth;
    lane->chunks = spw_allocate(count, sizeof *lane->chunks);
    if (!lane->chunks)
        return -ENOMEM;
    lane->chunk_count = count;
    for (unsigned i = 0; i < count; i++) {
        struct chunk *chunk = &lane->chunks[i];

        *chunk = (struct chunk){.mover = mover, .lane = lane, .has_slots = i < chunking.depth};
        if (slots && chunk->has_slots)
            chunk->slot = slots + i * chunking.chunk_bytes;
        spw_queue_push(&lane->idle[chunk->has_slots], &chunk->idle);
    }
    return 0;
}

int spw_mover_open(struct spw_device *device, struct spw_disk *disk, struct spw_chunking chunking,
                   char *staging, struct spw_mover **mover)
{
    char *write_slots = staging ? staging + spw_staging_bytes(chunking) / 2 : NULL;
    struct spw_mover *opened = spw_allocate(1, sizeof *opened);

    if (!opened)
        return -ENOMEM;
    *opened = (struct spw_mover){.device = device, .disk = disk, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (open_lane(opened, SPW_LINK_TO_DEVICE, device_chunking, NULL) ||
        open_lane(opened, SPW_LINK_FROM_DEVICE, device_chunking, NULL) ||
        open_lane(opened, SPW_LINK_DISK_READ, chunking, staging) ||
        open_lane(opened, SPW_LINK_DISK_WRITE, chunking, write_slots)) {
        spw_mover_close(opened);
        return -ENOMEM;
    }
    *mover = opened;
    return 0;
}

void spw_mover_admit_files(struct spw_mover *mover, enum spw_link link,
                           struct spw_chunking chunking, char *bounce)
{
    struct lane *lane = &mover->lanes[link];

    pthread_mutex_lock(&mover->lock);
    lane->lent_chunk_bytes = chunking.chunk_bytes;
    for (unsigned i = 0; i < chunking.depth; i++)
        lane->chunks[i].bounce = bounce + i * (spw_bounce_bytes(chunking) / chunking.depth);
    pthread_mutex_unlock(&mover->lock);
}

void spw_mover_close(struct spw_mover *mover)
{
    if (!mover)
        return;
    for (int link = 0; link < SPW_LINKS; link++)
        free(mover->lanes[link].chunks);
    free(mover);
}
