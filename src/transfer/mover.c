/* The mover's queues: which transfer gets a link next. */
#include "transfer/chunk.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "spillway.h"

/* Enough to hide the cost of a call, and little for an urgent copy to wait behind. */
const struct spw_chunking spw_device_chunking = {4 * SPW_MIB, 4};

/* While a step waits for a read, writes that nobody waits for keep this part of their queue. */
enum { YIELDING_DIVISOR = 4 };

struct spw_endpoint spw_endpoint_at(struct spw_endpoint start, uint64_t offset_bytes)
{
    if (start.tier == SPW_TIER_DISK)
        start.disk_offset += offset_bytes;
    else
        start.memory += offset_bytes;
    if (start.checksums)
        start.checksums += offset_bytes / SPW_IO_UNIT_BYTES;
    return start;
}

static bool must_yield(const struct spw_mover *mover, const struct spw_mover_lane *lane)
{
    return lane == &mover->lanes[SPW_LINK_DISK_WRITE] &&
           mover->lanes[SPW_LINK_DISK_READ].hurried_count &&
           lane->busy_bytes * YIELDING_DIVISOR >= lane->queue_bytes;
}

/* What a chunk counts for in its lane's queue. */
static uint64_t weight_bytes(const struct spw_mover_lane *lane, uint64_t size_bytes)
{
    return spw_max(size_bytes, lane->chunk_bytes / SPW_SMALL_CHUNKS);
}

static bool borrows_slot(const struct spw_chunk *chunk, const struct spw_transfer *transfer)
{
    return spw_is_staged(transfer) && !chunk->is_for_lent_files;
}

/* For the next part of the transfer, or NULL if that must wait. */
static struct spw_chunk *take_chunk(struct spw_mover *mover, struct spw_mover_lane *lane,
                                    struct spw_transfer *transfer)
{
    bool is_lent = spw_is_ragged(spw_disk_side(transfer)->file);
    struct spw_queue *idle = &lane->idle[is_lent];
    uint64_t size_bytes = spw_min(is_lent ? lane->lent_chunk_bytes : lane->chunk_bytes,
                                  transfer->size_bytes - transfer->issued_bytes);

    if (!idle->head || lane->busy_bytes + weight_bytes(lane, size_bytes) > lane->queue_bytes ||
        (!transfer->is_hurried && must_yield(mover, lane)))
        return NULL;

    struct spw_chunk *chunk = SPW_CONTAINER(idle->head, struct spw_chunk, idle);
    if (borrows_slot(chunk, transfer) &&
        !(chunk->slot = spw_staging_take(&lane->staging, size_bytes)))
        return NULL;
    spw_queue_pop(idle);
    lane->busy_bytes += weight_bytes(lane, size_bytes);
    chunk->transfer = transfer;
    chunk->offset = transfer->issued_bytes;
    chunk->size_bytes = size_bytes;
    return chunk;
}

static void issue_chunks(struct spw_mover *mover, struct spw_mover_lane *lane)
{
    while (lane->waiting.root) {
        struct spw_transfer *transfer =
            SPW_CONTAINER(spw_tree_first(&lane->waiting), struct spw_transfer, node);
        struct spw_chunk *chunk = take_chunk(mover, lane, transfer);

        if (!chunk)
            return;
        if (!transfer->issued_bytes)
            transfer->started_ns = spw_now_ns();
        transfer->issued_bytes += chunk->size_bytes;
        transfer->chunks_in_flight++;
        if (transfer->issued_bytes == transfer->size_bytes)
            spw_tree_remove(&lane->waiting, &transfer->node);
        spw_start_first_leg(chunk);
    }
}

/* Keeps a transfer's first failure, and issues no more of it. */
static void note_failure(struct spw_chunk *chunk, int status)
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
static bool end_chunk(struct spw_mover *mover, struct spw_chunk *chunk)
{
    struct spw_transfer *transfer = chunk->transfer;
    struct spw_mover_lane *lane = chunk->lane;

    transfer->chunks_in_flight--;
    chunk->transfer = NULL;
    lane->busy_bytes -= weight_bytes(lane, chunk->size_bytes);
    if (borrows_slot(chunk, transfer))
        spw_staging_give(&lane->staging, chunk->slot, chunk->size_bytes);
    spw_queue_push(&lane->idle[chunk->is_for_lent_files], &chunk->idle);

    bool finished = !transfer->chunks_in_flight && transfer->issued_bytes == transfer->size_bytes;
    transfer->is_under_way = !finished;
    lane->transfer_count -= finished;
    if (finished && transfer->is_hurried && !--lane->hurried_count)
        issue_chunks(mover, &mover->lanes[SPW_LINK_DISK_WRITE]);
    issue_chunks(mover, lane);
    return finished;
}

void spw_leg_ended(struct spw_chunk *chunk, int status)
{
    struct spw_mover *mover = chunk->mover;
    struct spw_transfer *transfer = chunk->transfer;
    bool finished = false;

    pthread_mutex_lock(&mover->lock);
    if (!spw_is_within_device(transfer))
        spw_meter_leave(&mover->meter, chunk->link, chunk->size_bytes, chunk->leg_start_ns, status);
    if (status)
        note_failure(chunk, status);
    if (transfer->status || !spw_start_second_leg(chunk))
        finished = end_chunk(mover, chunk);
    pthread_mutex_unlock(&mover->lock);
    if (finished) {
        transfer->done(transfer);
        spw_mover_stop_expecting(mover);
    }
}

static void enqueue(struct spw_mover *mover, struct spw_mover_lane *lane,
                    struct spw_transfer *transfer)
{
    uint64_t rank = transfer->turn | (uint64_t)!transfer->is_hurried << 63;

    spw_tree_insert(&lane->waiting, &transfer->node, rank, (uintptr_t)transfer);
    issue_chunks(mover, lane);
}

void spw_mover_submit(struct spw_mover *mover, struct spw_transfer *transfer)
{
    enum spw_link link = spw_route_link(transfer->from.tier, transfer->to.tier);
    struct spw_mover_lane *lane = &mover->lanes[link];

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
        struct spw_mover_lane *lane =
            &mover->lanes[spw_route_link(transfer->from.tier, transfer->to.tier)];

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

uint64_t spw_mover_take_next_turn(struct spw_mover *mover)
{
    pthread_mutex_lock(&mover->lock);
    uint64_t turn = ++mover->latest_turn;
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

static int open_lane(struct spw_mover *mover, enum spw_link link, struct spw_chunking chunking,
                     char *slots)
{
    struct spw_mover_lane *lane = &mover->lanes[link];
    unsigned lent_count = spw_lent_depth(chunking.depth);
    unsigned count = lent_count + spw_most_requests(chunking.depth);

    lane->chunk_bytes = chunking.chunk_bytes;
    lane->queue_bytes = chunking.chunk_bytes * chunking.depth;
    lane->chunks = spw_allocate(count, sizeof *lane->chunks);
    if (!lane->chunks)
        return -ENOMEM;
    lane->chunk_count = count;
    for (unsigned i = 0; i < count; i++) {
        struct spw_chunk *chunk = &lane->chunks[i];

        *chunk = (struct spw_chunk){mover, lane, .is_for_lent_files = i < lent_count};
        if (!chunk->is_for_lent_files)
            spw_queue_push(&lane->idle[false], &chunk->idle);
    }
    return slots ? spw_staging_init(&lane->staging, slots, chunking) : 0;
}

int spw_mover_open(struct spw_device *device, struct spw_disk *disk, struct spw_chunking chunking,
                   char *staging, struct spw_mover **mover)
{
    char *write_slots = staging ? staging + spw_staging_bytes(chunking) / 2 : NULL;
    struct spw_mover *opened = spw_allocate(1, sizeof *opened);

    if (!opened)
        return -ENOMEM;
    *opened = (struct spw_mover){.device = device, .disk = disk, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (open_lane(opened, SPW_LINK_TO_DEVICE, spw_device_chunking, NULL) ||
        open_lane(opened, SPW_LINK_FROM_DEVICE, spw_device_chunking, NULL) ||
        open_lane(opened, SPW_LINK_DISK_READ, chunking, staging) ||
        open_lane(opened, SPW_LINK_DISK_WRITE, chunking, write_slots)) {
        spw_mover_close(opened);
        return -ENOMEM;
    }
    *mover = opened;
    return 0;
}

void spw_mover_admit_files(struct spw_mover *mover, enum spw_link link,
                           struct spw_lent_chunking chunking, char *slots)
{
    struct spw_mover_lane *lane = &mover->lanes[link];

    pthread_mutex_lock(&mover->lock);
    lane->lent_chunk_bytes = chunking.chunk_bytes;
    for (unsigned i = 0; i < chunking.depth; i++) {
        lane->chunks[i].slot = slots + i * chunking.slot_bytes;
        spw_queue_push(&lane->idle[true], &lane->chunks[i].idle);
    }
    pthread_mutex_unlock(&mover->lock);
}

void spw_mover_close(struct spw_mover *mover)
{
    if (!mover)
        return;
    for (int link = 0; link < SPW_LINKS; link++) {
        spw_staging_free(&mover->lanes[link].staging);
        free(mover->lanes[link].chunks);
    }
    free(mover);
}
