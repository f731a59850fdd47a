#include "plan/planning.h"

void plan_at_least(const struct spw_graph *graph, struct spw_machine *machine,
                   struct spw_schedule *schedule)
{
    struct spw_shortage shortage, again;
    bool raised[SPW_TIERS] = {false};

    for (int status; (status = spw_plan(graph, machine, schedule, &shortage));) {
        assert_int_equal(status, -E2BIG);
        assert_false(raised[shortage.tier]);
        raised[shortage.tier] = true;
        machine->budget_bytes[shortage.tier] =
            shortage.needed_bytes - (shortage.tier == SPW_TIER_DEVICE ? 1 : SPW_SECTOR_BYTES);
        assert_int_equal(spw_plan(graph, machine, schedule, &again), -E2BIG);
        assert_int_equal(again.tier, shortage.tier);
        machine->budget_bytes[shortage.tier] = shortage.needed_bytes;
    }
    for (enum spw_tier tier = 0; tier < SPW_TIERS; tier++)
        assert_true(spw_schedule_tier_bytes(schedule, tier, machine->frame_count) <=
                    machine->budget_bytes[tier]);
}

struct spw_machine random_machine(uint64_t *seed)
{
    static const bool shapes[][SPW_TIERS] = {{1, 1, 1}, {1, 1, 1}, {1, 1, 0},
                                             {0, 1, 1}, {1, 0, 0}, {0, 1, 0}};
    const bool *has = shapes[random_below(seed, SPW_COUNT(shapes))];
    struct spw_machine machine = machine_of(has[0], has[1], has[2]);

    for (int tier = 0; tier < SPW_TIERS; tier++) {
        uint64_t sectors = has[tier] * random_below(seed, 2);

        machine.budget_bytes[tier] = sectors * random_below(seed, 50) * SPW_SECTOR_BYTES;
    }
    for (int link = 0; link < SPW_LINKS; link++)
        machine.bytes_per_s[link] = UINT64_C(1) << (20 + random_below(seed, 16));
    machine.plan_time_ns = random_below(seed, 8) ? 0 : SPW_FOREVER;
    machine.is_half_duplex = random_below(seed, 2);
    machine.policy = random_below(seed, 5) ? SPW_POLICY_OVERLAP : SPW_POLICY_SERIAL;
    machine.frame_count = random_below(seed, 4) ? 1 : 3;
    return machine;
}

void place_at_random(struct spw_graph *graph, uint64_t *seed, bool may_lend_state)
{
    for (size_t i = 0; i < graph->tensors.count; i++) {
        struct spw_graph_tensor *tensor = &graph->tensors.items[i];

        tensor->residence =
            random_below(seed, 2) * random_below(seed, SPW_RESIDENCE_WHILE_USED + 1);
        if (!tensor->size_bytes || (tensor->kind != SPW_TENSOR_CONST &&
                                    !(tensor->kind == SPW_TENSOR_STATE && may_lend_state)))
            continue;
        tensor->lender = random_below(seed, SPW_LENDER_FILE + 1);
        if (tensor->lender == SPW_LENDER_MEMORY)
            tensor->lent_address =
                (i + 1) * SPW_GIB + random_below(seed, 2) * random_below(seed, 999);
    }
}
