/* Planning a program within a manager's budgets. */
#include "base/units.h"
#include "runtime/lending.h"
#include "runtime/loans.h"
#include "runtime/succession.h"

/* What other programs, pools and leases leave of a budget. */
static uint64_t free_bytes(struct spw_tier_owner *owner, const struct spw_budget *budget)
{
    spw_tier_reclaim(owner, NULL);
    return spw_min(budget->ever_bytes,
                   spw_excess(spw_tier_usage(owner).available_bytes, budget->headroom_bytes));
}

struct spw_machine spw_program_machine(struct spw_manager *manager,
                                       const struct spw_settings *settings,
                                       struct spw_budget budgets[SPW_TIERS])
{
    struct spw_machine machine = spw_manager_model(manager);

    spw_model_wishes(settings, &machine);
    for (enum spw_tier tier = 0; tier < SPW_TIERS; tier++) {
        struct spw_tier_owner *owner = &manager->tiers[tier];

        budgets[tier] = spw_find_budget(&manager->settings, settings, tier, owner->size_bytes,
                                        owner->staging_bytes);
        machine.budget_bytes[tier] = free_bytes(owner, &budgets[tier]);
    }
    return machine;
}

static int make_schedule(struct spw_program *program, struct spw_machine machine,
                         const struct spw_budget budgets[SPW_TIERS])
{
    uint64_t now_bytes[SPW_TIERS];
    struct spw_shortage now, ever;
    bool is_crowded = false;

    for (int tier = 0; tier < SPW_TIERS; tier++) {
        now_bytes[tier] = machine.budget_bytes[tier];
        is_crowded |= now_bytes[tier] < budgets[tier].ever_bytes;
    }
    int status = spw_plan(&program->graph, &machine, &program->schedule, &now);
    if (status != -E2BIG)
        return status;
    if (!is_crowded)
        return spw_refuse_for_good(budgets, now);

    for (int tier = 0; tier < SPW_TIERS; tier++)
        machine.budget_bytes[tier] = budgets[tier].ever_bytes;
    machine.plan_time_ns = 0;
    status = spw_plan(&program->graph, &machine, &program->schedule, &ever);
    if (status)
        return status == -E2BIG ? spw_refuse_for_good(budgets, ever) : status;
    return spw_fail(
        -EAGAIN,
        "the program needs %s of the %s tier, where other programs, pools and leases leave %s; "
        "it would fit without them",
        SPW_SIZE(now.needed_bytes), spw_tier_names[now.tier], SPW_SIZE(now_bytes[now.tier]));
}

/* Loading inputs is no swapping. */
static bool swaps(const struct spw_schedule *schedule)
{
    for (size_t i = 0; i < schedule->ops.count; i++)
        if (spw_op_is_copy(&schedule->ops.items[i]) && !spw_is_input(schedule->ops.items[i].from))
            return true;
    return false;
}

static int take_plan(struct spw_program *program, const struct spw_settings *settings)
{
    struct spw_budget budgets[SPW_TIERS];
    struct spw_machine machine = spw_program_machine(program->manager, settings, budgets);
    uint64_t size_bytes[SPW_TIERS];
    int status = make_schedule(program, machine, budgets);
    if (status)
        return status;

    for (enum spw_tier tier = 0; tier < SPW_TIERS; tier++)
        size_bytes[tier] = spw_schedule_tier_bytes(&program->schedule, tier, program->frame_count);
    status =
        spw_estate_reserve(&program->estate, program->manager, size_bytes, machine.budget_bytes);
    if (!status)
        status = spw_install_first_plan(program);
    if (!status)
        status = spw_filling_init(&program->consts, &program->graph, SPW_TENSOR_CONST);
    if (!status &&
        !(program->replays = spw_allocate(program->frame_count, sizeof(struct spw_replay *))))
        status = -ENOMEM;
    if (status || !settings->program_drift || machine.policy == SPW_POLICY_SERIAL ||
        !swaps(&program->schedule))
        return status;

    /* The lower tiers can grow later, but device memory is one allocation. */
    machine.budget_bytes[SPW_TIER_DEVICE] = size_bytes[SPW_TIER_DEVICE];
    return spw_replanner_open(program->manager, &program->schedule, &machine,
                              settings->program_drift, &program->replanner);
}

int spw_program_plan(spw_program *program, spw_manager *manager, const spw_options *options)
{
    int status = spw_program_check_can_start(program, manager);

    if (status)
        return status;
    if (!program->graph.steps.count)
        return spw_fail(-EINVAL, "the program has no steps");

    struct spw_settings settings = spw_manager_settings(manager, options);
    spw_program_start(program, manager, &settings);
    program->frame_count = (uint32_t)settings.program_max_frames;
    status = spw_loans_open(program);
    if (!status)
        status = take_plan(program, &settings);
    if (!status)
        status = spw_lending_fill_consts(program);
    if (status)
        spw_program_drop_plan(program);
    return status;
}
