#include "plan/schedule.h"

#include <stdlib.h>
#include <string.h>

int spw_schedule_init(struct spw_schedule *schedule, const struct spw_graph *graph)
{
    *schedule = (struct spw_schedule){
        .graph = graph,
        .step_ops = spw_allocate(graph->steps.count, sizeof *schedule->step_ops),
        .bindings = spw_allocate(graph->uses.count, sizeof *schedule->bindings),
        .homes = spw_allocate(graph->tensors.count, sizeof *schedule->homes),
        .slots = spw_allocate(graph->tensors.count, sizeof *schedule->slots),
    };
    if (!schedule->step_ops || !schedule->bindings || !schedule->homes || !schedule->slots)
        return -ENOMEM;
    for (size_t i = 0; i < graph->tensors.count; i++)
        schedule->slots[i].tier = SPW_TIER_CALLER;
    return 0;
}

void spw_schedule_free(struct spw_schedule *schedule)
{
    free(schedule->ops.items);
    free(schedule->dependencies.items);
    free(schedule->successors);
    free(schedule->step_ops);
    free(schedule->bindings);
    free(schedule->homes);
    free(schedule->slots);
    *schedule = (struct spw_schedule){0};
}

int spw_schedule_add_step(struct spw_schedule *schedule, uint32_t step)
{
    schedule->step_ops[step] = (uint32_t)schedule->ops.count;
    return SPW_ARRAY_PUSH(&schedule->ops, (struct spw_op){.step = step, .tensor = SPW_NONE});
}

int spw_schedule_add_copy(struct spw_schedule *schedule, uint32_t tensor, struct spw_place from,
                          struct spw_place to)
{
    struct spw_op copy = {.step = SPW_NONE, .tensor = tensor, .from = from, .to = to};

    return SPW_ARRAY_PUSH(&schedule->ops, copy);
}

uint64_t spw_schedule_tier_bytes(const struct spw_schedule *schedule, enum spw_tier tier,
                                 uint32_t frame_count)
{
    const uint64_t *bytes = schedule->segment_bytes[tier];

    return bytes[SPW_SEGMENT_SHARED] +
           frame_count * (bytes[SPW_SEGMENT_FRAME] + bytes[SPW_SEGMENT_OUTPUT]);
}

void spw_schedule_traffic(const struct spw_schedule *schedule, uint64_t bytes[SPW_LINKS])
{
    memset(bytes, 0, SPW_LINKS * sizeof *bytes);
    for (size_t i = 0; i < schedule->ops.count; i++) {
        const struct spw_op *op = &schedule->ops.items[i];

        if (!spw_op_is_copy(op))
            continue;
        if (op->from.tier == SPW_TIER_DISK || op->to.tier == SPW_TIER_DISK)
            bytes[spw_route_link(op->from.tier, op->to.tier)] += spw_copy_bytes(schedule, op);
        if (op->from.tier == SPW_TIER_DEVICE || op->to.tier == SPW_TIER_DEVICE)
            bytes[spw_route_device_link(op->to.tier)] += spw_copy_bytes(schedule, op);
    }
}
