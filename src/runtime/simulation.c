/* Planning and timing a program on a machine that options describe, with no manager. */
#include <inttypes.h>

#include "base/sized.h"
#include "base/stats.h"
#include "base/thread.h"
#include "base/units.h"
#include "plan/bound.h"
#include "plan/simulate.h"
#include "runtime/budget.h"
#include "runtime/program.h"

#define MOST_EVENTS (UINT64_C(1) << 25)

enum { FIRST_SIMULATION_BYTES = 32, MOST_ITERATIONS = 1000000 };

/* The fewest that leave two to be timed, between the first and the last. */
enum { USUAL_ITERATIONS = 4 };

struct simulation {
    struct spw_simulation asked;
    const struct spw_graph *graph;
    struct spw_machine machine;
    struct spw_budget budgets[SPW_TIERS];
    struct spw_schedule schedule;
    struct spw_bound bound;
    struct spw_trial trial;
    uint64_t planning_ns;
    bool has_told_all; /* of the steps that were asked for */
};

static uint64_t size_or_any(uint64_t size_bytes, bool is_there_by_default)
{
    if (size_bytes != SPW_AUTO)
        return size_bytes;
    return is_there_by_default ? SPW_MAX_SIZE_BYTES : 0;
}

static int describe_machine(struct simulation *simulation, const spw_options *options)
{
    static const uint64_t none_known[SPW_LINKS];
    struct spw_machine *machine = &simulation->machine;
    struct spw_settings settings;
    struct spw_chunking chunking;

    spw_settings_from(options, &settings);
    const uint64_t sizes_bytes[SPW_TIERS] = {
        size_or_any(settings.device_size, settings.device_kind != SPW_DEVICE_NONE),
        size_or_any(settings.host_size, true),
        size_or_any(settings.disk_size, settings.host_size || settings.disk_path[0])};
    bool has_device = sizes_bytes[SPW_TIER_DEVICE], has_disk = sizes_bytes[SPW_TIER_DISK];

    if (has_device && settings.device_kind == SPW_DEVICE_NONE)
        return spw_fail(-EINVAL, "device.size is %s, but device.kind is none; drop one of them",
                        SPW_SIZE(settings.device_size));
    int status =
        spw_divide_host(&settings, sizes_bytes[SPW_TIER_HOST], has_device, has_disk, &chunking);
    if (!status)
        status = spw_check_can_compute(sizes_bytes[SPW_TIER_DEVICE], sizes_bytes[SPW_TIER_HOST]);
    if (status)
        return status;

    *machine = spw_model_links(&settings, chunking, none_known);
    spw_model_wishes(&settings, machine);
    machine->compute_tier = has_device ? SPW_TIER_DEVICE : SPW_TIER_HOST;
    machine->staging_bytes = has_device && has_disk ? spw_staging_bytes(chunking) : 0;
    for (enum spw_tier tier = 0; tier < SPW_TIERS; tier++) {
        simulation->budgets[tier] =
            spw_find_budget(&settings, &settings, tier, sizes_bytes[tier],
                            tier == SPW_TIER_HOST ? machine->staging_bytes : 0);
        machine->budget_bytes[tier] = simulation->budgets[tier].ever_bytes;
        machine->has_tier[tier] = sizes_bytes[tier];
    }
    return 0;
}

/* Of one iteration. Before there is a schedule, that is only the steps and their bindings. */
static uint64_t count_events(const struct simulation *simulation)
{
    /* Each chunk of a staged copy crosses two links, and staging holds eight. */
    uint64_t chunk_bytes = spw_max(simulation->machine.staging_bytes / 8, SPW_SECTOR_BYTES);
    uint64_t count = simulation->graph->steps.count + simulation->graph->uses.count;

    for (size_t i = 0; i < simulation->schedule.ops.count; i++) {
        const struct spw_op *op = &simulation->schedule.ops.items[i];

        if (spw_op_is_copy(op))
            count += spw_route_is_staged(op->from.tier, op->to.tier)
                         ? 2 * spw_divide_up(op->size_bytes, chunk_bytes)
                         : 1;
    }
    return count;
}

/* The usual trial is no longer than the planner's own, unless it is observed. */
static int check_length(const struct simulation *simulation)
{
    uint64_t each = count_events(simulation), iterations = simulation->trial.iterations;

    if (each <= MOST_EVENTS / iterations ||
        (iterations == USUAL_ITERATIONS && !simulation->asked.observe))
        return 0;
    if (each > MOST_EVENTS / USUAL_ITERATIONS)
        return spw_fail(-EOVERFLOW,
                        "an iteration has at least %" PRIu64 " events, but a simulation can tell "
                        "only %" PRIu64 " of each; simulate %d iterations without observing them",
                        each, MOST_EVENTS / USUAL_ITERATIONS, USUAL_ITERATIONS);
    return spw_fail(-EOVERFLOW,
                    "%" PRIu64 " iterations of at least %" PRIu64 " events each exceed the limit "
                    "of %" PRIu64 " events; ask for no more than %" PRIu64,
                    iterations, each, MOST_EVENTS, MOST_EVENTS / each);
}

/* Past either limit the simulator's clock would be wrong. */
static int check_duration(const struct simulation *simulation)
{
    const struct spw_machine *machine = &simulation->machine;
    uint64_t link_bytes[SPW_LINKS], most_ns = simulation->graph->total_ns;

    spw_schedule_traffic(&simulation->schedule, link_bytes);
    for (enum spw_link link = 0; link < SPW_LINKS; link++) {
        uint64_t busy_ns = spw_link_time_ns(machine, link, link_bytes[link]);

        if (busy_ns == SPW_LONGEST_LINK_NS)
            return spw_fail(-ERANGE,
                            "an iteration moves %s over the link %s, which at %" PRIu64
                            " bytes a second takes over 11 days; check the bandwidth's unit",
                            SPW_SIZE(link_bytes[link]), spw_link_names[link],
                            machine->bytes_per_s[link]);
        most_ns += busy_ns;
    }
    if (most_ns > INT64_MAX / simulation->trial.iterations)
        return spw_fail(-ERANGE, "%" PRIu32 " iterations could take centuries; ask for fewer",
                        simulation->trial.iterations);
    return 0;
}

static int plan(struct simulation *simulation)
{
    struct spw_shortage shortage;
    uint64_t start_ns = spw_now_ns();
    int status =
        spw_plan(simulation->graph, &simulation->machine, &simulation->schedule, &shortage);

    simulation->planning_ns = spw_now_ns() - start_ns;
    return status == -E2BIG ? spw_refuse_for_good(simulation->budgets, shortage) : status;
}

/* A trial may be longer than was asked for. The observer hears nothing of the rest. */
static void pass_on(void *context, const struct spw_event *event)
{
    struct simulation *simulation = context;
    bool is_of_last = event->iteration + 1 == simulation->asked.iterations;

    if (!simulation->has_told_all || (event->kind == SPW_EVENT_BIND && is_of_last))
        simulation->asked.observe(simulation->asked.context, event);
    simulation->has_told_all |= event->kind == SPW_EVENT_STEP && is_of_last &&
                                event->index + 1 == simulation->graph->steps.count;
}

static int make_stats(const struct simulation *simulation, spw_stats **result)
{
    const struct spw_machine *machine = &simulation->machine;
    enum spw_link limit = simulation->bound.link;
    spw_stats *stats = spw_stats_begin(SPW_OF_SIMULATION);
    uint64_t link_bytes[SPW_LINKS];

    spw_stats_add_number(stats, "program", "tensors", simulation->graph->tensors.count);
    spw_stats_add_number(stats, "program", "steps", simulation->graph->steps.count);
    spw_stats_add_number(stats, "plan", "time_ns", simulation->planning_ns);
    spw_stats_add_number(stats, "iteration", "ideal_ns", simulation->graph->total_ns);
    spw_stats_add_number(stats, "iteration", "predicted_ns", simulation->trial.iteration_ns);
    spw_stats_add_number(stats, "iteration", "bound_ns", simulation->bound.iteration_ns);
    spw_stats_add_text(stats, "iteration", "limiting_link",
                       limit == SPW_LINKS ? "none" : spw_link_names[limit]);
    spw_schedule_traffic(&simulation->schedule, link_bytes);
    for (int link = 0; link < SPW_LINKS; link++) {
        spw_stats_add_number(stats, spw_link_names[link], "iteration_bytes", link_bytes[link]);
        spw_stats_add_number(stats, spw_link_names[link], "bytes_per_s",
                             machine->bytes_per_s[link]);
    }
    for (enum spw_tier tier = 0; tier < SPW_TIERS; tier++) {
        const struct spw_budget *budget = &simulation->budgets[tier];

        spw_stats_add_number(stats, spw_tier_names[tier], "size_bytes", budget->tier_bytes);
        spw_stats_add_number(stats, spw_tier_names[tier], "peak_bytes",
                             budget->staging_bytes + spw_schedule_tier_bytes(&simulation->schedule,
                                                                             tier,
                                                                             machine->frame_count));
    }
    return spw_stats_finish(stats, result);
}

static int read_request(struct simulation *simulation, const struct spw_simulation *theirs)
{
    struct spw_simulation *asked = &simulation->asked;
    int status = theirs ? spw_sized_read(asked, sizeof *asked, theirs, FIRST_SIMULATION_BYTES) : 0;

    if (status)
        return status;
    if (!simulation->graph->steps.count)
        return spw_fail(-EINVAL, "the program has no steps");
    if (asked->iterations > MOST_ITERATIONS)
        return spw_fail(-EOVERFLOW, "%" PRIu64 " iterations exceed a simulation's limit of %d",
                        asked->iterations, MOST_ITERATIONS);
    asked->iterations = asked->iterations ? asked->iterations : USUAL_ITERATIONS;
    simulation->trial = (struct spw_trial){
        .iterations = (uint32_t)spw_max(asked->iterations, USUAL_ITERATIONS),
        .observe = asked->observe ? pass_on : NULL,
        .context = simulation,
    };
    return check_length(simulation);
}

int spw_program_simulate(const spw_program *program, const spw_options *options,
                         const struct spw_simulation *simulation, spw_stats **stats)
{
    int status = program && stats ? spw_program_check_declared(program, __func__) : spw_fail_null();
    if (status)
        return status;

    struct simulation own = {.graph = &program->graph};
    status = read_request(&own, simulation);
    if (!status)
        status = describe_machine(&own, options);
    if (!status)
        status = plan(&own);
    if (!status)
        status = check_duration(&own);
    if (!status)
        status = check_length(&own);
    if (!status)
        status = spw_find_bound(own.graph, &own.machine, &own.bound);
    if (!status)
        status = spw_simulate_trial(&own.schedule, &own.machine, &own.trial);
    if (!status)
        status = make_stats(&own, stats);
    spw_schedule_free(&own.schedule);
    return status;
}
