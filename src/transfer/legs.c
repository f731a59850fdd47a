/* Turning a chunk into requests to the disk and the device. */
#include "transfer/chunk.h"

static void disk_leg_done(struct spw_disk_io *io, int status)
{
    spw_leg_ended(SPW_CONTAINER(io, struct spw_chunk, io), status);
}

static void device_leg_done(struct spw_device_copy *copy, int status)
{
    spw_leg_ended(SPW_CONTAINER(copy, struct spw_chunk, copy), status);
}

/* Only the link's thread counts `enqueued_bytes`, and a chunk that failed is never counted. */
static void device_leg_enqueued(struct spw_device_copy *copy, uint64_t ticket)
{
    struct spw_transfer *transfer = SPW_CONTAINER(copy, struct spw_chunk, copy)->transfer;

    transfer->enqueued_bytes += copy->size_bytes;
    if (transfer->enqueued_bytes == transfer->size_bytes)
        transfer->enqueued(transfer, ticket);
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

static struct spw_lent_io lent_io_of(const struct spw_chunk *chunk, const struct spw_endpoint *disk,
                                     const char *memory)
{
    const struct spw_transfer *transfer = chunk->transfer;
    bool is_in_place =
        spw_is_staged(transfer) ||
        ((uintptr_t)memory | disk->disk_offset | chunk->size_bytes) % SPW_SECTOR_BYTES == 0;

    return (struct spw_lent_io){disk->file,
                                spw_is_ragged(disk->file) && !is_in_place ? chunk->slot : NULL,
                                seam_bytes(transfer, chunk->offset),
                                seam_bytes(transfer, chunk->offset + chunk->size_bytes)};
}

static void start_leg(struct spw_chunk *chunk, struct spw_endpoint from, struct spw_endpoint to)
{
    struct spw_mover *mover = chunk->mover;

    chunk->link = spw_route_link(from.tier, to.tier);
    if (!spw_is_within_device(chunk->transfer))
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
                                         .is_urgent = chunk->transfer->is_hurried,
                                         .is_hashed_after = chunk->transfer->is_hashed_after};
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
        .is_within = spw_is_within_device(chunk->transfer),
        .enqueued = announces ? device_leg_enqueued : NULL,
        .done = device_leg_done,
    };
    spw_device_submit(mover->device, &chunk->copy);
}

static struct spw_endpoint slot_of(const struct spw_chunk *chunk)
{
    const struct spw_endpoint *disk = spw_disk_side(chunk->transfer);
    char *slot = chunk->slot + (disk->file ? disk->disk_offset % SPW_SECTOR_BYTES : 0);

    return (struct spw_endpoint){.tier = SPW_TIER_HOST, .memory = slot};
}

void spw_start_first_leg(struct spw_chunk *chunk)
{
    const struct spw_transfer *transfer = chunk->transfer;

    start_leg(chunk, spw_endpoint_at(transfer->from, chunk->offset),
              spw_is_staged(transfer) ? slot_of(chunk)
                                      : spw_endpoint_at(transfer->to, chunk->offset));
}

bool spw_start_second_leg(struct spw_chunk *chunk)
{
    const struct spw_transfer *transfer = chunk->transfer;

    if (!spw_is_staged(transfer) ||
        chunk->link != spw_route_link(transfer->from.tier, SPW_TIER_HOST))
        return false;
    start_leg(chunk, slot_of(chunk), spw_endpoint_at(transfer->to, chunk->offset));
    return true;
}
