/* Planning a program within a manager's budgets. */
#include "base/units.h"
#include "runtime/budget.h"
#include "runtime/program.h"

enum { MOST_SCANNED_USES = 8 };

/* What other programs and pools leave of a budget. */
static uint64_t free_bytes(struct spw_tier_owner *owner, const struct spw_budget *budget)
{
    spw_tier_reclaim(owner, NULL);
    return spw_min(budget->ever_bytes,
                   spw_excess(spw_tier_usage(owner).available_bytes, budget->headroom_bytes));
}

static int make_schedule(struct spw_program *program, const struct spw_settings *settings)
{
    struct spw_machine machine = spw_manager_model(program->manager);
    struct spw_budget budgets[SPW_TIERS];
    uint64_t now_bytes[SPW_TIERS];
    struct spw_shortage now, ever;
    bool is_crowded = false;

    spw_model_wishes(settings, &machine);
    for (enum spw_tier tier = 0; tier < SPW_TIERS; tier++) {
        struct spw_tier_owner *owner = &program->manager->tiers[tier];

        budgets[tier] = spw_find_budget(&program->manager->settings, settings, tier,
                                        owner->size_bytes, owner->staging_bytes);
        machine.budget_bytes[tier] = now_bytes[tier] = free_bytes(owner, &budgets[tier]);
        is_crowded |= now_bytes[tier] < budgets[tier].ever_bytes;
    }
    int status = spw_plan(&program->graph, &machine, &program->schedule, &now);
    if (status != -E2BIG)
        return status;
    if (!is_crowded)
        return spw_refuse_for_good(budgets, now);

    for (int tier = 0; tier < SPW_TIERS; tier++)
        machine.budget_bytes[tier] = budgets[tier].ever_bytes;
    status = spw_plan(&program->graph, &machine, &program->schedule, &ever);
    if (status)
        return status == -E2BIG ? spw_refuse_for_good(budgets, ever) : status;
    return spw_fail(-EAGAIN,
                    "the program needs %s of the %s tier, where other programs and pools leave %s; "
                    "it would fit without them",
                    SPW_SIZE(now.needed_bytes), spw_tier_names[now.tier],
                    SPW_SIZE(now_bytes[now.tier]));
}

static int write_cues(struct spw_program *program)
{
    const struct spw_graph *graph = &program->graph;
    const struct spw_schedule *schedule = &program->schedule;

    program->cues = spw_allocate(graph->steps.count + 1, sizeof *program->cues);
    for (size_t i = 0; program->cues && i < graph->steps.count; i++) {
        const struct spw_graph_step *step = &graph->steps.items[i];
        const struct spw_op *op = &schedule->ops.items[schedule->step_ops[i]];

        program->cues[i] = (struct spw_cue){
            &graph->uses.items[step->first_use], &schedule->bindings[step->first_use],
            (uint32_t)spw_min(step->use_count, MOST_SCANNED_USES),
            .is_plain = !op->dependency_count && !op->successor_count &&
                        (i || !schedule->primes.count) && !program->zeroes && !program->checks};
    }
    return program->cues ? 0 : -ENOMEM;
}

static int take_plan(struct spw_program *program, const struct spw_settings *settings)
{
    int status = make_schedule(program, settings);

    if (!status)
        status = write_cues(program);
    if (!status)
        status = spw_whereabouts_init(&program->whereabouts, &program->schedule);
    if (!status)
        status = spw_storage_reserve(&program->storage, program->manager, &program->schedule,
                                     program->frame_count);
    if (!status)
        status = spw_filling_init(&program->consts, &program->graph, SPW_CONST);
    if (!status && !(program->frames_taken = spw_allocate(program->frame_count, sizeof(bool))))
        status = -ENOMEM;
    return status;
}

int spw_program_plan(spw_program *program, spw_manager *manager, const spw_options *options)
{
    int status = program && manager ? spw_program_check_unplanned(program) : spw_fail_null();

    if (!status)
        status = spw_manager_check_process(manager);
    if (status)
        return status;
    if (!program->graph.steps.count)
        return spw_fail(-EINVAL, "the program has no steps");

    struct spw_settings settings = spw_manager_settings(manager, options);
    spw_program_start(program, manager, &settings);
    program->frame_count = (uint32_t)settings.program_max_frames;
    status = take_plan(program, &settings);
    if (status)
        spw_program_drop_plan(program);
    return status;
}
