#include "runtime/storage.h"

#include <stdlib.h>
#include <string.h>

#define NO_CHECKSUMS UINT64_MAX

static void count_checksums(struct spw_storage *storage, uint32_t index, struct spw_place place)
{
    const struct spw_graph_tensor *tensor = &storage->schedule->graph->tensors.items[index];
    uint64_t *count = place.segment == SPW_SEGMENT_SHARED ? &storage->shared_checksum_count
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
        count_checksums(storage, i, schedule->homes[i]);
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
                                       uint32_t tensor, struct spw_place place)
{
    uint64_t offset = place.offset, first_checksum = 0;

    if (place.segment != SPW_SEGMENT_SHARED) {
        offset += spw_schedule_tier_bytes(storage->schedule, place.tier, frame);
        first_checksum = storage->shared_checksum_count + frame * storage->frame_checksum_count;
    }
    if (place.segment == SPW_SEGMENT_OUTPUT)
        offset += storage->schedule->segment_bytes[place.tier][SPW_SEGMENT_FRAME];

    struct spw_endpoint endpoint = spw_endpoint_at(storage->reservations[place.tier].start, offset);
    if (place.tier == SPW_TIER_DISK && storage->checksums)
        endpoint.checksums = &storage->checksums[first_checksum + storage->first_checksums[tensor]];
    return endpoint;
}
