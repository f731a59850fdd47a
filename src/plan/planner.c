#include "plan/planner.h"

#include "base/error.h"
#include "base/units.h"
#include "plan/footprint.h"
#include "plan/improve.h"
#include "plan/recipes.h"
#include "plan/serial.h"
#include "plan/verify.h"

static int compete(struct spw_contest *contest)
{
    int status = spw_enter_resident(contest);

    if (status || spw_contest_has_leader(contest) ||
        !(contest->brief->has_lower_tier || contest->brief->has_lender))
        return status;

    bool is_serial = contest->brief->machine->policy == SPW_POLICY_SERIAL;
    if (is_serial)
        status = spw_enter_serial(contest, spw_tight_stowage);
    if (!status)
        status = spw_enter_first_fit(contest);
    if (!status && !is_serial && !spw_contest_has_leader(contest))
        status = spw_enter_serial(contest, spw_tight_stowage);
    return status || is_serial || !spw_contest_has_leader(contest) ? status : spw_improve(contest);
}

/* What the compute tier needs for the tensors that are bound to it, and the barest window. */
static int find_swapping_bytes(struct spw_contest *contest, uint64_t *bound_bytes,
                               uint64_t *size_bytes)
{
    int status = 0;

    /* Temps that are bound leave gaps in their layout, which the others may be able to fill. */
    for (int statics = SPW_BOUND_STATIC; status >= 0 && statics <= SPW_ALL_STATIC; statics++) {
        struct spw_seating seating;

        status = spw_seat_bound_tensors(contest, (enum spw_statics)statics, &seating);
        if (status >= 0) {
            uint64_t settled_bytes = spw_seating_settled_bytes(&seating);
            uint64_t window_bytes = spw_least_window_bytes(&seating);

            *bound_bytes = statics == SPW_BOUND_STATIC ? settled_bytes : *bound_bytes;
            *size_bytes = spw_min(
                *size_bytes, settled_bytes + contest->brief->machine->frame_count * window_bytes);
        }
        spw_seating_free(&seating);
    }
    return status < 0 ? status : 0;
}

static int refuse(struct spw_contest *contest, struct spw_shortage *shortage)
{
    const struct spw_brief *brief = contest->brief;
    const struct spw_machine *machine = brief->machine;
    enum spw_tier tier = machine->compute_tier;
    uint64_t bound_bytes = 0, swapping_bytes = UINT64_MAX;
    char step[SPW_MESSAGE_BYTES];

    spw_describe_step(brief->graph, spw_largest_step(brief->graph, brief->granule_bytes, NULL),
                      step, sizeof step);
    if (brief->has_lower_tier || brief->has_lender) {
        int status = find_swapping_bytes(contest, &bound_bytes, &swapping_bytes);
        if (status)
            return status;
    }
    *shortage =
        (struct spw_shortage){tier, spw_min(contest->least_needed_bytes[tier], swapping_bytes)};
    if (!brief->has_lower_tier)
        return spw_fail(-E2BIG, "with no lower tier to spill to, the program needs %s; %s",
                        SPW_SIZE(shortage->needed_bytes), step);
    if (swapping_bytes > machine->budget_bytes[tier] && bound_bytes)
        return spw_fail(-E2BIG, "tensors that must always reside there take %s; %s",
                        SPW_SIZE(bound_bytes), step);
    if (swapping_bytes > machine->budget_bytes[tier])
        return spw_fail(-E2BIG, "%s%s", step, machine->frame_count > 1 ? " in each frame" : "");
    tier = machine->has_tier[SPW_TIER_DISK] ? SPW_TIER_DISK : SPW_TIER_HOST;
    *shortage = (struct spw_shortage){tier, contest->least_needed_bytes[tier]};
    return spw_fail(-E2BIG, "the program spills %s to its lowest tier; %s",
                    SPW_SIZE(shortage->needed_bytes), step);
}

int spw_plan(const struct spw_graph *graph, const struct spw_machine *machine,
             struct spw_schedule *schedule, struct spw_shortage *shortage)
{
    struct spw_brief brief;
    struct spw_contest contest = {0};
    int status = spw_brief_init(&brief, graph, machine);

    if (!status)
        status = spw_contest_init(&contest, &brief);
    if (!status)
        status = compete(&contest);
    if (!status && !spw_contest_has_leader(&contest))
        status = refuse(&contest, shortage);
    if (!status)
        status = spw_verify_schedule(&contest.schedule, machine);
    *schedule = (struct spw_schedule){0};
    if (!status) {
        *schedule = contest.schedule;
        contest.schedule = (struct spw_schedule){0};
    }
    spw_contest_free(&contest);
    spw_brief_free(&brief);
    return status;
}
