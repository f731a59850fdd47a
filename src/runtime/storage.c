#include "runtime/storage.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/loans.h"

#define NO_CHECKSUMS UINT64_MAX

static void count_checksums(struct spw_storage *storage, uint32_t index, struct spw_place place)
{
    const struct spw_graph_tensor *tensor = &storage->schedule->graph->tensors.items[index];
    uint64_t *count = tensor->kind == SPW_TENSOR_CONST ? &storage->shared_checksum_count
                                                       : &storage->frame_checksum_count;

    if (place.tier != SPW_TIER_DISK || storage->first_checksums[index] != NO_CHECKSUMS)
        return;
    storage->first_checksums[index] = *count;
    *count += spw_divide_up(tensor->size_bytes, SPW_IO_UNIT_BYTES);
}

static int allocate_checksums(struct spw_storage *storage, uint32_t frame_count)
{
    const struct spw_schedule *schedule = storage->schedule;
    size_t tensor_count = schedule->graph->tensors.count;

    storage->first_checksums = spw_allocate(tensor_count, sizeof(uint64_t));
    if (!storage->first_checksums)
        return -ENOMEM;
    for (uint32_t i = 0; i < tensor_count; i++) {
        storage->first_checksums[i] = NO_CHECKSUMS;
        for (uint32_t home = schedule->first_homes[i]; home < schedule->first_homes[i + 1]; home++)
            count_checksums(storage, i, schedule->homes.items[home].place);
    }
    for (size_t i = 0; i < schedule->ops.count; i++)
        if (spw_op_is_copy(&schedule->ops.items[i]))
            count_checksums(storage, schedule->ops.items[i].tensor, schedule->ops.items[i].to);

    storage->checksums =
        spw_allocate(storage->shared_checksum_count + frame_count * storage->frame_checksum_count,
                     sizeof(uint64_t));
    return storage->checksums ? 0 : -ENOMEM;
}

/* The planner seats what must always reside first, so that ends where the rest starts. */
static uint64_t find_fixed_bytes(const struct spw_schedule *schedule, enum spw_tier tier)
{
    const struct spw_graph *graph = schedule->graph;
    uint64_t fixed_bytes = schedule->segment_bytes[tier][SPW_SEGMENT_KEPT], least_bytes = 0;

    for (uint32_t i = 0; i < graph->tensors.count; i++)
        if (spw_stays_put(schedule, i) && schedule->slots[i].segment == SPW_SEGMENT_KEPT &&
            graph->tensors.items[i].residence == SPW_RESIDENCE_ALWAYS)
            least_bytes = spw_max(least_bytes, schedule->slots[i].offset + 1);
    for (uint32_t i = 0; i < graph->tensors.count; i++)
        if (spw_stays_put(schedule, i) && schedule->slots[i].segment == SPW_SEGMENT_KEPT &&
            schedule->slots[i].offset >= least_bytes)
            fixed_bytes = spw_min(fixed_bytes, schedule->slots[i].offset);
    return least_bytes ? fixed_bytes : 0;
}

int spw_storage_open(struct spw_storage *storage, const struct spw_estate *estate,
                     const struct spw_schedule *schedule, uint32_t frame_count)
{
    struct spw_manager *manager = estate->manager;
    uint64_t disk_address = estate->grounds[SPW_TIER_DISK].start.disk_offset;

    *storage = (struct spw_storage){
        manager,
        estate,
        schedule,
        frame_count,
        spw_compute_tier(manager),
        .fixed_bytes = find_fixed_bytes(schedule, spw_compute_tier(manager)),
        .disk_shared_address = disk_address,
        .disk_frames_address = disk_address + spw_schedule_tier_bytes(schedule, SPW_TIER_DISK, 0)};
    return manager->settings.disk_checksums ? allocate_checksums(storage, frame_count) : 0;
}

void spw_storage_close(struct spw_storage *storage)
{
    free(storage->checksums);
    free(storage->first_checksums);
    *storage = (struct spw_storage){0};
}

uint64_t spw_storage_address(const struct spw_storage *storage, uint32_t frame,
                             struct spw_place place)
{
    uint64_t start = spw_address_of(storage->estate->grounds[place.tier].start);
    uint64_t offset = spw_schedule_address(storage->schedule, frame, place);
    bool is_shared = place.segment == SPW_SEGMENT_SHARED,
         is_kept = place.segment == SPW_SEGMENT_KEPT;

    if (place.tier == SPW_TIER_DISK)
        return is_shared ? storage->disk_shared_address + offset
                         : storage->disk_frames_address + offset -
                               spw_schedule_tier_bytes(storage->schedule, SPW_TIER_DISK, 0);
    if (place.tier != storage->compute_tier)
        return start + offset;
    if (is_kept && place.offset < storage->fixed_bytes)
        return start + frame * storage->fixed_bytes + place.offset;

    uint32_t later_count = storage->frame_count - (is_shared ? 0 : frame + is_kept);
    return start + later_count * storage->fixed_bytes + offset;
}

struct spw_endpoint spw_storage_locate(const struct spw_storage *storage, uint32_t frame,
                                       uint32_t tensor, struct spw_piece piece)
{
    enum spw_tier tier = piece.place.tier;

    if (piece.place.segment == SPW_SEGMENT_LENT && tier != SPW_TIER_DISK)
        return (struct spw_endpoint){.tier = tier, .memory = (char *)(uintptr_t)piece.place.offset};
    if (piece.place.segment == SPW_SEGMENT_LENT)
        return spw_loan_locate(&storage->schedule->graph->tensors.items[tensor],
                               piece.offset_bytes);

    struct spw_endpoint endpoint =
        spw_endpoint_of(tier, spw_storage_address(storage, frame, piece.place));
    if (tier != SPW_TIER_DISK || !storage->checksums)
        return endpoint;

    uint64_t first = storage->first_checksums[tensor] + piece.offset_bytes / SPW_IO_UNIT_BYTES;
    if (storage->schedule->graph->tensors.items[tensor].kind != SPW_TENSOR_CONST)
        first += storage->shared_checksum_count + frame * storage->frame_checksum_count;
    endpoint.checksums = &storage->checksums[first];
    return endpoint;
}
