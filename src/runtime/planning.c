/* Planning a program within a manager's budgets. */
#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "plan/planner.h"
#include "runtime/program.h"

enum { MOST_SCANNED_USES = 8 };

struct budget {
    uint64_t asked_bytes;     /* program.TIER_size */
    uint64_t set_aside_bytes; /* of the tier: staging and, unless a size is asked, headroom */
    uint64_t now_bytes;
    uint64_t ever_bytes; /* were there no other program or pool */
};

static struct budget find_budget(struct spw_manager *manager, const struct spw_settings *settings,
                                 enum spw_tier tier)
{
    const uint64_t asked[] = {settings->program_device_size, settings->program_host_size,
                              settings->program_disk_size};
    const uint64_t headroom[] = {manager->settings.device_headroom, manager->settings.host_headroom,
                                 0};
    struct spw_tier_owner *owner = &manager->tiers[tier];
    uint64_t headroom_bytes = asked[tier] == SPW_AUTO ? headroom[tier] : 0;
    uint64_t unit = tier == SPW_TIER_DEVICE ? 1 : SPW_SECTOR_BYTES;
    struct budget budget = {.asked_bytes = asked[tier]};

    spw_tier_reclaim(owner, NULL);
    headroom_bytes = spw_round_up(headroom_bytes, unit);
    budget.set_aside_bytes = headroom_bytes + owner->staging_bytes;
    budget.ever_bytes = spw_round_down(
        spw_min(asked[tier], spw_excess(owner->size_bytes, budget.set_aside_bytes)), unit);
    budget.now_bytes = spw_min(budget.ever_bytes,
                               spw_excess(spw_tier_usage(owner).available_bytes, headroom_bytes));
    return budget;
}

/* Adds the remedy to the planner's account of what does not fit. */
static int refuse_for_good(const struct spw_manager *manager, const struct budget *budgets,
                           struct spw_shortage shortage)
{
    const struct budget *budget = &budgets[shortage.tier];
    const char *tier = spw_tier_names[shortage.tier];
    uint64_t has_bytes = manager->tiers[shortage.tier].size_bytes;
    uint64_t needs_bytes = shortage.needed_bytes + budget->set_aside_bytes;
    char key[32], also[64] = "";

    snprintf(key, sizeof key, "%s.size", tier);
    if (budget->asked_bytes < shortage.needed_bytes) {
        if (has_bytes < needs_bytes)
            snprintf(also, sizeof also, ", with a %s.size of %" PRIu64, tier, needs_bytes);
        snprintf(key, sizeof key, "program.%s_size", tier);
        has_bytes = budget->asked_bytes;
        needs_bytes = shortage.needed_bytes;
    }
    return spw_fail(-E2BIG,
                    "%s is %s, which is too small: %s; the smallest %s that would do is %" PRIu64
                    " bytes (%s)%s",
                    key, SPW_SIZE(has_bytes), spw_last_error(), key, needs_bytes,
                    SPW_SIZE(needs_bytes), also);
}

static int make_schedule(struct spw_program *program, const struct spw_settings *settings)
{
    struct spw_machine machine = spw_manager_model(program->manager);
    struct budget budgets[SPW_TIERS];
    struct spw_shortage now, ever;
    bool is_crowded = false;

    spw_model_wishes(settings, &machine);
    for (enum spw_tier tier = 0; tier < SPW_TIERS; tier++) {
        budgets[tier] = find_budget(program->manager, settings, tier);
        machine.budget_bytes[tier] = budgets[tier].now_bytes;
        is_crowded |= budgets[tier].now_bytes < budgets[tier].ever_bytes;
    }
    int status = spw_plan(&program->graph, &machine, &program->schedule, &now);
    if (status != -E2BIG)
        return status;
    if (!is_crowded)
        return refuse_for_good(program->manager, budgets, now);

    for (int tier = 0; tier < SPW_TIERS; tier++)
        machine.budget_bytes[tier] = budgets[tier].ever_bytes;
    status = spw_plan(&program->graph, &machine, &program->schedule, &ever);
    if (status)
        return status == -E2BIG ? refuse_for_good(program->manager, budgets, ever) : status;
    return spw_fail(-EAGAIN,
                    "the program needs %s of the %s tier, where other programs and pools leave %s; "
                    "it would fit without them",
                    SPW_SIZE(now.needed_bytes), spw_tier_names[now.tier],
                    SPW_SIZE(budgets[now.tier].now_bytes));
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
