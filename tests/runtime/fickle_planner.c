#include "runtime/fickle_planner.h"

#include <unistd.h>

#include "plan/planner.h"
#include "replan/timings.h"
#include "support/test.h"

struct fickleness fickleness;

static _Thread_local bool is_planning, has_new_plan;

int __real_spw_plan(const struct spw_graph *, const struct spw_machine *, struct spw_schedule *,
                    struct spw_shortage *);
int __real_spw_simulate(const struct spw_schedule *, const struct spw_machine *, uint64_t *);
bool __real_spw_timings_have_drifted(const struct spw_timings *, uint64_t, uint64_t);

static struct spw_machine distort(struct spw_machine machine)
{
    for (int tier = SPW_TIER_DEVICE; tier <= SPW_TIER_HOST; tier++)
        machine.budget_bytes[tier] -= spw_round_down(
            random_below(&fickleness.seed, machine.budget_bytes[tier] / 2 + 1), 4096);
    for (int link = 0; link < SPW_LINKS; link++)
        machine.bytes_per_s[link] = UINT64_C(1000000) << random_below(&fickleness.seed, 16);
    return machine;
}

/* Only planning in the background can be cancelled. */
int __wrap_spw_plan(const struct spw_graph *graph, const struct spw_machine *machine,
                    struct spw_schedule *schedule, struct spw_shortage *shortage)
{
    int status = -E2BIG;

    fickleness.plan_time_ns = machine->plan_time_ns;
    while (fickleness.stalls && machine->cancel &&
           !__atomic_load_n(machine->cancel, __ATOMIC_RELAXED))
        usleep(1000);
    is_planning = true;
    for (int i = 0; fickleness.is_on && machine->cancel && status == -E2BIG && i < 4; i++) {
        struct spw_machine distorted = distort(*machine);

        status = __real_spw_plan(graph, &distorted, schedule, shortage);
    }
    if (status == -E2BIG)
        status = __real_spw_plan(graph, machine, schedule, shortage);
    is_planning = false;
    has_new_plan = !status && machine->cancel;
    return status;
}

int __wrap_spw_simulate(const struct spw_schedule *schedule, const struct spw_machine *machine,
                        uint64_t *iteration_ns)
{
    int status = __real_spw_simulate(schedule, machine, iteration_ns);

    if (fickleness.is_on && machine->cancel && !is_planning)
        *iteration_ns = has_new_plan ? 1 : SPW_NS_PER_S;
    has_new_plan = false;
    return status;
}

bool __wrap_spw_timings_have_drifted(const struct spw_timings *timings, uint64_t percent,
                                     uint64_t iteration_ns)
{
    return fickleness.is_on || __real_spw_timings_have_drifted(timings, percent, iteration_ns);
}
