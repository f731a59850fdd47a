/* Starting a program that records. */
#include "base/units.h"
#include "runtime/loans.h"
#include "runtime/recorder.h"

static int check_only_lent(const struct spw_graph *graph)
{
    if (graph->steps.count)
        return spw_fail(-EINVAL, "a program that records starts with no steps; this one has some, "
                                 "so give it to spw_program_plan()");
    for (size_t i = 0; i < graph->tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &graph->tensors.items[i];

        if (tensor->kind != SPW_TENSOR_CONST || tensor->storage != i ||
            (tensor->size_bytes && tensor->lender == SPW_LENDER_NONE))
            return spw_fail(-EINVAL,
                            "a program that records starts with only const tensors that are lent; "
                            "name '%s' in a step, or give the program to spw_program_plan()",
                            tensor->name);
        if (tensor->residence != SPW_RESIDENCE_AUTO)
            return spw_fail(-EINVAL,
                            "'%s' has a residence, which paging on demand would not obey; call "
                            "spw_program_plan()",
                            tensor->name);
    }
    return 0;
}

static int check_can_record(const struct spw_program *program, const struct spw_manager *manager,
                            const struct spw_settings *settings)
{
    const char *unfit = settings->program_max_frames > 1    ? "program.max_frames above 1"
                        : !settings->program_manage_outputs ? "program.manage_outputs off"
                        : settings->program_check           ? "program.check"
                                                            : NULL;

    int status = check_only_lent(&program->graph);
    if (status)
        return status;
    if (unfit)
        return spw_fail(-EINVAL,
                        "a program that records cannot have %s; change that, or declare "
                        "the program from its trace",
                        unfit);
    if (!program->graph.tensors.count && !manager->tiers[SPW_TIER_DISK].size_bytes &&
        (spw_compute_tier(manager) == SPW_TIER_HOST || !manager->tiers[SPW_TIER_HOST].size_bytes))
        return spw_fail(-EINVAL,
                        "there is no tier below the %s to swap to; set disk.path, or use "
                        "spw_program_learn()",
                        spw_tier_names[spw_compute_tier(manager)]);
    return 0;
}

/* Nobody knows yet what it needs, so it takes its budgets of memory whole. The disk can wait. */
static int start_recording(struct spw_program *program, const struct spw_settings *settings)
{
    struct spw_budget budgets[SPW_TIERS];
    struct spw_machine machine = spw_program_machine(program->manager, settings, budgets);
    enum spw_tier tier = machine.compute_tier;
    const uint64_t size_bytes[SPW_TIERS] = {machine.budget_bytes[SPW_TIER_DEVICE],
                                            machine.budget_bytes[SPW_TIER_HOST]};

    if (!size_bytes[tier])
        return spw_fail(budgets[tier].ever_bytes ? -EAGAIN : -E2BIG,
                        "nothing is left for the program of the %s tier's %s; raise its budget, or "
                        "close other programs and pools",
                        spw_tier_names[tier], SPW_SIZE(budgets[tier].tier_bytes));

    program->frame_count = 1;
    program->storage = (struct spw_storage){program->manager, .schedule = &program->schedule};
    int status = spw_loans_open(program);
    if (!status)
        status = spw_estate_reserve(&program->estate, program->manager, size_bytes,
                                    machine.budget_bytes);
    if (!status)
        status = spw_replanner_open(
            program->manager, &program->schedule, &machine,
            machine.policy == SPW_POLICY_SERIAL ? 0 : settings->program_drift, &program->replanner);
    return status ? status : spw_recorder_open(program, budgets, &program->recorder);
}

int spw_program_record(spw_program *program, spw_manager *manager, const spw_options *options)
{
    int status = spw_program_check_can_start(program, manager);

    if (status)
        return status;

    struct spw_settings settings = spw_manager_settings(manager, options);
    status = check_can_record(program, manager, &settings);
    if (status)
        return status;
    spw_program_start(program, manager, &settings);
    status = start_recording(program, &settings);
    if (status)
        spw_program_drop_plan(program);
    return status;
}
