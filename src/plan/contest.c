#include "plan/contest.h"

#include <stdlib.h>

#include "base/thread.h"
#include "plan/simulate.h"

/* A link's busy time counts for this fraction of the iteration's, so it decides between equals. */
static const uint64_t busy_time_divisors[SPW_LINKS] = {2000, 2000, 2000, 500};

int spw_contest_init(struct spw_contest *contest, const struct spw_brief *brief)
{
    *contest = (struct spw_contest){
        .brief = brief,
        .deadline_ns = spw_deadline(brief->machine->plan_time_ns),
        .entered_ns = spw_now_ns(),
        .cost_ns = UINT64_MAX,
        .least_window_bytes = UINT64_MAX,
        .least_needed_bytes = {UINT64_MAX, UINT64_MAX, UINT64_MAX},
    };
    return spw_seating_init(&contest->seating, brief, 0);
}

void spw_contest_free(struct spw_contest *contest)
{
    spw_schedule_free(&contest->schedule);
    spw_seating_free(&contest->seating);
    for (size_t i = 0; i < SPW_STATICS; i++)
        free(contest->layouts[i].offsets);
}

static uint64_t traffic_cost_ns(const struct spw_schedule *schedule,
                                const struct spw_machine *machine)
{
    uint64_t bytes[SPW_LINKS], cost_ns = 0;

    spw_schedule_traffic(schedule, bytes);
    for (enum spw_link link = 0; link < SPW_LINKS; link++)
        cost_ns +=
            spw_divide_up(spw_link_time_ns(machine, link, bytes[link]), busy_time_divisors[link]);
    return cost_ns;
}

static void note_shortage(struct spw_contest *contest, const struct spw_schedule *schedule)
{
    const struct spw_machine *machine = contest->brief->machine;
    enum spw_tier tier = spw_overfull_tier(schedule, machine);

    if (tier != SPW_TIER_CALLER)
        contest->least_needed_bytes[tier] =
            spw_min(contest->least_needed_bytes[tier],
                    spw_schedule_tier_bytes(schedule, tier, machine->frame_count));
}

int spw_contest_enter(struct spw_contest *contest, const struct spw_seating *seating,
                      struct spw_stowage stowage)
{
    const struct spw_machine *machine = contest->brief->machine;
    struct spw_schedule schedule;
    uint64_t iteration_ns = 0;
    int status = spw_draft(seating, stowage, &schedule);

    if (status == 1 && stowage.is_tight)
        note_shortage(contest, &schedule);
    if (!status)
        status = spw_simulate(&schedule, machine, &iteration_ns);

    uint64_t cost_ns = status ? UINT64_MAX : iteration_ns + traffic_cost_ns(&schedule, machine);
    contest->latest_cost_ns = cost_ns;
    if (cost_ns < contest->cost_ns) {
        struct spw_schedule beaten = contest->schedule;

        contest->schedule = schedule;
        schedule = beaten;
        if (seating != &contest->seating)
            spw_seating_copy(&contest->seating, seating);
        contest->stowage = stowage;
        contest->iteration_ns = iteration_ns;
        contest->cost_ns = cost_ns;
        contest->least_window_bytes = spw_min(contest->least_window_bytes, seating->window_bytes);
    }
    spw_schedule_free(&schedule);
    contest->entry_ns = spw_now_ns() - contest->entered_ns;
    contest->entered_ns += contest->entry_ns;
    return status < 0 ? status : 0;
}

bool spw_contest_is_open(const struct spw_contest *contest)
{
    const uint32_t *cancel = contest->brief->machine->cancel;

    return spw_now_ns() + contest->entry_ns < contest->deadline_ns &&
           !(cancel && __atomic_load_n(cancel, __ATOMIC_RELAXED));
}
