#include "plan/schedule.h"

#include <stdlib.h>
#include <string.h>

int spw_schedule_init(struct spw_schedule *schedule, const struct spw_graph *graph)
{
    *schedule = (struct spw_schedule){
        .graph = graph,
        .step_ops = spw_allocate(graph->steps.count, sizeof *schedule->step_ops),
        .bindings = spw_allocate(graph->uses.count, sizeof *schedule->bindings),
        .slots = spw_allocate(graph->tensors.count, sizeof *schedule->slots),
        .first_homes = spw_allocate(graph->tensors.count + 1, sizeof *schedule->first_homes),
    };
    if (!schedule->step_ops || !schedule->bindings || !schedule->slots || !schedule->first_homes)
        return -ENOMEM;
    return 0;
}

void spw_schedule_free(struct spw_schedule *schedule)
{
    free(schedule->ops.items);
    free(schedule->primes.items);
    free(schedule->dependencies.items);
    free(schedule->successors);
    free(schedule->step_ops);
    free(schedule->bindings);
    free(schedule->slots);
    free(schedule->homes.items);
    free(schedule->first_homes);
    *schedule = (struct spw_schedule){0};
}

struct spw_piece spw_schedule_home(const struct spw_schedule *schedule, uint32_t tensor,
                                   uint64_t offset_bytes)
{
    uint32_t first = schedule->first_homes[tensor], end = schedule->first_homes[tensor + 1];

    while (end - first > 1) {
        uint32_t middle = first + (end - first) / 2;

        *(schedule->homes.items[middle].offset_bytes <= offset_bytes ? &first : &end) = middle;
    }
    const struct spw_piece *home = &schedule->homes.items[first];
    uint64_t skipped_bytes = offset_bytes - home->offset_bytes;
    return (struct spw_piece){offset_bytes, home->size_bytes - skipped_bytes,
                              spw_place_after(home->place, skipped_bytes)};
}

uint64_t spw_schedule_tier_bytes(const struct spw_schedule *schedule, enum spw_tier tier,
                                 uint32_t frame_count)
{
    const uint64_t *bytes = schedule->segment_bytes[tier];

    return bytes[SPW_SEGMENT_SHARED] +
           frame_count * (bytes[SPW_SEGMENT_FRAME] + bytes[SPW_SEGMENT_KEPT]);
}

uint64_t spw_schedule_address(const struct spw_schedule *schedule, uint32_t frame,
                              struct spw_place place)
{
    uint64_t address = place.offset;

    if (place.segment != SPW_SEGMENT_SHARED)
        address += spw_schedule_tier_bytes(schedule, place.tier, frame);
    if (place.segment == SPW_SEGMENT_KEPT)
        address += schedule->segment_bytes[place.tier][SPW_SEGMENT_FRAME];
    return address;
}

void spw_schedule_traffic(const struct spw_schedule *schedule, uint64_t bytes[SPW_LINKS])
{
    memset(bytes, 0, SPW_LINKS * sizeof *bytes);
    for (size_t i = 0; i < schedule->ops.count; i++) {
        const struct spw_op *op = &schedule->ops.items[i];

        if (!spw_op_is_copy(op))
            continue;
        if (op->from.tier == SPW_TIER_DISK || op->to.tier == SPW_TIER_DISK)
            bytes[spw_route_link(op->from.tier, op->to.tier)] += op->size_bytes;
        if (op->from.tier == SPW_TIER_DEVICE || op->to.tier == SPW_TIER_DEVICE)
            bytes[spw_route_device_link(op->to.tier)] += op->size_bytes;
    }
}
