#include "runtime/storage.h"

#include <stdlib.h>
#include <string.h>

#define NO_CHECKSUMS UINT64_MAX

static void count_checksums(struct spw_storage *storage, uint32_t index, struct spw_place place)
{
    const struct spw_graph_tensor *tensor = &storage->schedule->graph->tensors.items[index];
    uint64_t *count = tensor->kind == SPW_CONST ? &storage->shared_checksum_count
                                                : &storage->frame_checksum_count;

    if (place.tier != SPW_TIER_DISK || storage->first_checksums[index] != NO_CHECKSUMS)
        return;
    storage->first_checksums[index] = *count;
    *count += spw_divide_up(tensor->size_bytes, SPW_BLOCK_BYTES);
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

int spw_storage_reserve(struct spw_storage *storage, struct spw_manager *manager,
                        const struct spw_schedule *schedule, uint32_t frame_count)
{
    int status = 0;

    *storage = (struct spw_storage){.manager = manager, .schedule = schedule};
    /* From the disk up, since a file is refused sooner than memory is faulted in. */
    for (enum spw_tier tier = SPW_TIERS; !status && tier--;)
        status = spw_tier_reserve(&manager->tiers[tier],
                                  spw_schedule_tier_bytes(schedule, tier, frame_count),
                                  &storage->reservations[tier]);
    if (!status && manager->settings.disk_checksums)
        status = allocate_checksums(storage, frame_count);
    if (status)
        spw_storage_release(storage);
    return status;
}

void spw_storage_release(struct spw_storage *storage)
{
    for (int tier = 0; storage->manager && tier < SPW_TIERS; tier++)
        spw_tier_release(&storage->manager->tiers[tier], &storage->reservations[tier]);
    free(storage->checksums);
    free(storage->first_checksums);
    *storage = (struct spw_storage){0};
}

struct spw_endpoint spw_storage_locate(const struct spw_storage *storage, uint32_t frame,
                                       uint32_t tensor, struct spw_piece piece)
{
    enum spw_tier tier = piece.place.tier;

    if (piece.place.segment == SPW_SEGMENT_LENT && tier != SPW_TIER_DISK)
        return (struct spw_endpoint){.tier = tier, .memory = (char *)(uintptr_t)piece.place.offset};

    struct spw_endpoint endpoint =
        spw_endpoint_at(storage->reservations[tier].start,
                        spw_schedule_address(storage->schedule, frame, piece.place));
    if (tier != SPW_TIER_DISK || !storage->checksums)
        return endpoint;

    uint64_t first = storage->first_checksums[tensor] + piece.offset_bytes / SPW_BLOCK_BYTES;
    if (storage->schedule->graph->tensors.items[tensor].kind != SPW_CONST)
        first += storage->shared_checksum_count + frame * storage->frame_checksum_count;
    endpoint.checksums = &storage->checksums[first];
    return endpoint;
}
