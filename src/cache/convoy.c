#include "cache/convoy.h"

#include "base/array.h"

uint64_t spw_road_direct_bytes(const struct spw_road *road, struct spw_trail memory,
                               uint64_t size_bytes)
{
    return road->copies_aligned && !memory.is_padded ? 0
                                                     : spw_trail_aligned_bytes(memory, size_bytes);
}

/* The sender counts as one more, so no wagon takes itself for the last before all are sent. */
void spw_convoy_open(struct spw_convoy *convoy)
{
    convoy->count = 0;
    convoy->awaited_count = 1;
}

bool spw_convoy_close(struct spw_convoy *convoy)
{
    return --convoy->awaited_count == 0;
}

static void arrive(struct spw_transfer *transfer)
{
    struct spw_convoy *convoy = SPW_CONTAINER(transfer, struct spw_wagon, transfer)->convoy;

    if (--convoy->awaited_count == 0)
        convoy->arrived(convoy);
}

static struct spw_endpoint endpoint_at(const struct spw_road *road, enum spw_tier tier,
                                       uint64_t offset)
{
    if (tier == SPW_TIER_DISK)
        return spw_endpoint_at(road->disk, offset);
    return (struct spw_endpoint){tier, .memory = spw_memory_at(offset)};
}

uint64_t spw_convoy_send(struct spw_convoy *convoy, struct spw_trail *from, struct spw_trail *to,
                         uint64_t most_bytes, bool is_urgent)
{
    const struct spw_road *road = convoy->road;
    struct spw_wagon *wagon = &convoy->wagons[convoy->count++];
    struct spw_stride stride = spw_trails_step(from, to, most_bytes);

    *wagon = (struct spw_wagon){{.from = endpoint_at(road, from->tier, stride.from_offset),
                                 .to = endpoint_at(road, to->tier, stride.to_offset),
                                 .size_bytes = stride.size_bytes,
                                 .turn = spw_mover_take_next_turn(road->mover),
                                 .is_hashed_after = from->tier == SPW_TIER_DISK,
                                 .done = arrive},
                                convoy};
    convoy->awaited_count++;
    spw_mover_submit(road->mover, &wagon->transfer);
    if (is_urgent)
        spw_mover_hurry(road->mover, &wagon->transfer);
    return stride.size_bytes;
}

void spw_convoy_hurry(struct spw_convoy *convoy)
{
    for (unsigned i = 0; i < convoy->count; i++)
        spw_mover_hurry(convoy->road->mover, &convoy->wagons[i].transfer);
}

const struct spw_transfer *spw_convoy_failure(const struct spw_convoy *convoy)
{
    for (unsigned i = 0; i < convoy->count; i++)
        if (convoy->wagons[i].transfer.status)
            return &convoy->wagons[i].transfer;
    return NULL;
}
