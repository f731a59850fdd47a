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

static bool must_yield(const struct spw_mover *mover, const struct spw_mover_line *line)
{
    return line == &mover->lines[SPW_LINK_DISK_WRITE] &&
           mover->lines[SPW_LINK_DISK_READ].hurried_count &&
           line->busy_bytes * YIELDING_DIVISOR >= line->queue_bytes;
}

/* What a chunk counts for in its line's queue. */
static uint64_t weight_bytes(const struct spw_mover_line *line, uint64_t size_bytes)
{
    return spw_max(size_bytes, line->chunk_bytes / SPW_SMALL_CHUNKS);
}

static bool borrows_slot(const struct spw_chunk *chunk, const struct spw_transfer *transfer)
{
    return spw_is_staged(transfer) && !chunk->is_for_lent_files;
}

/* For the next part of the transfer, or NULL if that must wait. */
static struct spw_chunk *take_chunk(struct spw_mover *mover, struct spw_mover_line *line,
                                    struct spw_transfer *transfer)
{
    bool is_lent = spw_is_ragged(spw_disk_side(transfer)->file);
    struct spw_queue *idle = &line->idle[is_lent];
    uint64_t size_bytes = spw_min(is_lent ? line->lent_chunk_bytes : line->chunk_bytes,
                                  transfer->size_bytes - transfer->issued_bytes);

    if (!idle->head || line->busy_bytes + weight_bytes(line, size_bytes) > line->queue_bytes ||
        (!transfer->is_hurried && must_yield(mover, line)))
        return NULL;

    struct spw_chunk *chunk = SPW_CONTAINER(idle->head, struct spw_chunk, idle);
    if (borrows_slot(chunk, transfer) &&
        !(chunk->slot = spw_staging_take(&line->staging, size_bytes)))
        return NULL;
    spw_queue_pop(idle);
    line->busy_bytes += weight_bytes(line, size_bytes);
    chunk->transfer = transfer;
    chunk->offset = transfer->issued_bytes;
    chunk->size_bytes = size_bytes;
    return chunk;
}

static void issue_chunks(struct spw_mover *mover, struct spw_mover_line *line)
{
    while (line->waiting.root) {
        struct spw_transfer *transfer =
            SPW_CONTAINER(spw_tree_first(&line->waiting), struct spw_transfer, node);
        struct spw_chunk *chunk = take_chunk(mover, line, transfer);

        if (!chunk)
            return;
        if (!transfer->issued_bytes)
            transfer->started_ns = spw_now_ns();
        transfer->issued_bytes += chunk->size_bytes;
        transfer->chunks_in_flight++;
        if (transfer->issued_bytes == transfer->size_bytes)
            spw_tree_remove(&line->waiting, &transfer->node);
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
        spw_tree_remove(&chunk->line->waiting, &transfer->node);
    transfer->issued_bytes = transfer->size_bytes;
}

/* True if it was its transfer's last. */
static bool end_chunk(struct spw_mover *mover, struct spw_chunk *chunk)
{
    struct spw_transfer *transfer = chunk->transfer;
    struct spw_mover_line *line = chunk->line;

    transfer->chunks_in_flight--;
    chunk->transfer = NULL;
    line->busy_bytes -= weight_bytes(line, chunk->size_bytes);
    if (borrows_slot(chunk, transfer))
        spw_staging_give(&line->staging, chunk->slot, chunk->size_bytes);
    spw_queue_push(&line->idle[chunk->is_for_lent_files], &chunk->idle);

    bool finished = !transfer->chunks_in_flight && transfer->issued_bytes == transfer->size_bytes;
    transfer->is_under_way = !finished;
    line->transfer_count -= finished;
    if (finished && transfer->is_hurried && !--line->hurried_count)
        issue_chunks(mover, &mover->lines[SPW_LINK_DISK_WRITE]);
    issue_chunks(mover, line);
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

static void enqueue(struct spw_mover *mover, struct spw_mover_line *line,
                    struct spw_transfer *transfer)
{
    uint64_t rank = transfer->turn | (uint64_t)!transfer->is_hurried << 63;

    spw_tree_insert(&line->waiting, &transfer->node, rank, (uintptr_t)transfer);
    issue_chunks(mover, line);
}

void spw_mover_submit(struct spw_mover *mover, struct spw_transfer *transfer)
{
    enum spw_link link = spw_route_link(transfer->from.tier, transfer->to.tier);
    struct spw_mover_line *line = &mover->lines[link];

    transfer->status = 0;
    transfer->issued_bytes = transfer->enqueued_bytes = 0;
    transfer->chunks_in_flight = 0;
    transfer->is_hurried = false;
    spw_mover_expect(mover);
    pthread_mutex_lock(&mover->lock);
    transfer->is_under_way = true;
    mover->meter.usage[link].bursts += !line->transfer_count++;
    enqueue(mover, line, transfer);
    pthread_mutex_unlock(&mover->lock);
}

void spw_mover_hurry(struct spw_mover *mover, struct spw_transfer *transfer)
{
    pthread_mutex_lock(&mover->lock);
    if (transfer->is_under_way && !transfer->is_hurried) {
        struct spw_mover_line *line =
            &mover->lines[spw_route_link(transfer->from.tier, transfer->to.tier)];

        transfer->is_hurried = true;
        line->hurried_count++;
        if (transfer->issued_bytes < transfer->size_bytes) {
            spw_tree_remove(&line->waiting, &transfer->node);
            enqueue(mover, line, transfer);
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

static int open_line(struct spw_mover *mover, enum spw_link link, struct spw_chunking chunking,
                     char *slots)
{
    struct spw_mover_line *line = &mover->lines[link];
    unsigned lent_count = spw_lent_depth(chunking.depth);
    unsigned count = lent_count + spw_most_requests(chunking.depth);

    line->chunk_bytes = chunking.chunk_bytes;
    line->queue_bytes = chunking.chunk_bytes * chunking.depth;
    line->chunks = spw_allocate(count, sizeof *line->chunks);
    if (!line->chunks)
        return -ENOMEM;
    line->chunk_count = count;
    for (unsigned i = 0; i < count; i++) {
        struct spw_chunk *chunk = &line->chunks[i];

        *chunk = (struct spw_chunk){mover, line, .is_for_lent_files = i < lent_count};
        if (!chunk->is_for_lent_files)
            spw_queue_push(&line->idle[false], &chunk->idle);
    }
    return slots ? spw_staging_init(&line->staging, slots, chunking) : 0;
}

int spw_mover_open(struct spw_device *device, struct spw_disk *disk, struct spw_chunking chunking,
                   char *staging, struct spw_mover **mover)
{
    char *write_slots = staging ? staging + spw_staging_bytes(chunking) / 2 : NULL;
    struct spw_mover *opened = spw_allocate(1, sizeof *opened);

    if (!opened)
        return -ENOMEM;
    *opened = (struct spw_mover){.device = device, .disk = disk, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (open_line(opened, SPW_LINK_TO_DEVICE, spw_device_chunking, NULL) ||
        open_line(opened, SPW_LINK_FROM_DEVICE, spw_device_chunking, NULL) ||
        open_line(opened, SPW_LINK_DISK_READ, chunking, staging) ||
        open_line(opened, SPW_LINK_DISK_WRITE, chunking, write_slots)) {
        spw_mover_close(opened);
        return -ENOMEM;
    }
    *mover = opened;
    return 0;
}

void spw_mover_admit_files(struct spw_mover *mover, enum spw_link link,
                           struct spw_lent_chunking chunking, char *slots)
{
    struct spw_mover_line *line = &mover->lines[link];

    pthread_mutex_lock(&mover->lock);
    line->lent_chunk_bytes = chunking.chunk_bytes;
    for (unsigned i = 0; i < chunking.depth; i++) {
        line->chunks[i].slot = slots + i * chunking.slot_bytes;
        spw_queue_push(&line->idle[true], &line->chunks[i].idle);
    }
    pthread_mutex_unlock(&mover->lock);
}

void spw_mover_close(struct spw_mover *mover)
{
    if (!mover)
        return;
    for (int link = 0; link < SPW_LINKS; link++) {
        spw_staging_free(&mover->lines[link].staging);
        free(mover->lines[link].chunks);
    }
    free(mover);
}
