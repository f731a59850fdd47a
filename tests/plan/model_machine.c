#include "plan/model_machine.h"

#include <stdio.h>

#include "plan/simulate.h"

struct spw_machine machine_of(uint64_t device_bytes, uint64_t host_bytes, uint64_t disk_bytes)
{
    return (struct spw_machine){
        .compute_tier = device_bytes ? SPW_TIER_DEVICE : SPW_TIER_HOST,
        .has_tier = {device_bytes, host_bytes, disk_bytes},
        .budget_bytes = {device_bytes, host_bytes, disk_bytes},
        .frame_count = 1,
        .staging_bytes = 8 * SPW_MIB,
        .plan_time_ns = SPW_FOREVER,
        .bytes_per_s = {SPW_NS_PER_S, SPW_NS_PER_S, SPW_NS_PER_S, SPW_NS_PER_S},
    };
}

static bool is_split(const struct spw_schedule *schedule, uint32_t tensor)
{
    unsigned tiers = 0;

    for (uint32_t i = schedule->first_homes[tensor]; i < schedule->first_homes[tensor + 1]; i++)
        tiers |= 1u << schedule->homes.items[i].place.tier;
    return tiers == (1u << SPW_TIER_HOST | 1u << SPW_TIER_DISK);
}

struct outcome outcome_of(spw_program *program, struct spw_machine machine)
{
    struct outcome outcome = {.ideal_ns = program->graph.total_ns};
    struct spw_schedule schedule;
    struct spw_shortage shortage;

    assert_ok(spw_plan(&program->graph, &machine, &schedule, &shortage));
    assert_ok(spw_simulate(&schedule, &machine, &outcome.iteration_ns));
    spw_schedule_traffic(&schedule, outcome.bytes);
    for (size_t i = 0; i < schedule.primes.count; i++)
        outcome.primed_bytes += schedule.primes.items[i].size_bytes;
    for (const struct spw_op *op = schedule.ops.items; op < schedule.ops.items + schedule.ops.count;
         op++)
        if (op->from.tier == SPW_TIER_HOST && op->to.tier == SPW_TIER_DISK)
            outcome.host_to_disk_bytes += op->size_bytes;
    for (uint32_t i = 0; i < program->graph.tensors.count; i++)
        outcome.split_count += is_split(&schedule, i);
    spw_schedule_free(&schedule);
    spw_program_destroy(program);
    return outcome;
}

spw_program *layers(int count, const char *kind, int step_ms)
{
    char lines[8192];
    int length = 0;

    for (int i = 0; i < count; i++)
        length += sprintf(lines + length, "tensor t%d %d %s\n", i, (int)LAYER_BYTES, kind);
    for (int i = 0; i < count; i++) {
        length += sprintf(lines + length, "step s %d000 r=t%d", step_ms, i);
        length += strcmp(kind, "state") ? 0 : sprintf(lines + length, " w=t%d", i);
        length += sprintf(lines + length, "\n");
    }
    return make_program(lines);
}
