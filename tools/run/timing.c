#include "run/timing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "config/options.h"

enum { LEAST_PLAN_MS = 500 };

/* A shorter run is over before the library would plan again, and a pause would not pay. */
enum { LEAST_ITERATIONS_TO_REPLAN = 4 };

int limit_plan_time(spw_options *options, spw_program *program, uint64_t iterations)
{
    const struct spw_option *option = spw_option_find("program.plan_time");
    struct spw_settings settings;
    spw_stats *stats;
    char text[32];

    if (options->values[option - spw_option_table])
        return 0;
    int status = spw_program_stats(program, &stats);
    if (status)
        return status;

    uint64_t steps_ms =
        stat_number(stats, "iteration", "ideal_ns") / SPW_NS_PER_US * iterations / 1000;
    spw_stats_destroy(stats);
    spw_settings_from(options, &settings);
    snprintf(
        text, sizeof text, "%" PRIu64 "ms",
        spw_min(spw_max(steps_ms / 2, LEAST_PLAN_MS), settings.program_plan_time / SPW_NS_PER_MS));
    return spw_options_set(options, option->key, text);
}

/* Freezing takes any better plan now, and keeps planning from disturbing later iterations. */
static int settle_plan(struct replay *replay, bool *has_paused)
{
    spw_stats *stats;

    progress_show(replay->progress, 0, "planning", 0, 0);
    int status = spw_program_freeze(replay->program, SPW_FOREVER);
    if (!status)
        status = spw_program_stats(replay->program, &stats);
    if (status)
        return status;
    *has_paused = stat_number(stats, "plan", "attempts");
    spw_stats_destroy(stats);
    return 0;
}

/* Gives the time at which the last of these iterations ended. */
static int warm_up(struct replay *replay, spw_manager *manager, struct report *report,
                   uint64_t *end_ns)
{
    bool has_paused = false;
    int status = replay_iteration(replay);

    *end_ns = spw_now_ns();
    if (!status && report->iterations >= LEAST_ITERATIONS_TO_REPLAN)
        status = settle_plan(replay, &has_paused);
    if (status || !has_paused)
        return status;

    /* Moving tensors to a new plan's homes is no part of the links' figures. */
    spw_stats_destroy(report->before);
    report->before = NULL;
    replay->progress->iteration_count++;
    status = spw_manager_stats(manager, &report->before);
    if (!status)
        status = replay_iteration(replay);
    *end_ns = spw_now_ns();
    return status;
}

int time_iterations(struct replay *replay, spw_manager *manager, struct report *report)
{
    uint64_t count = spw_max(report->iterations - 1, 1);
    uint64_t *times_ns = spw_allocate(count, sizeof *times_ns);
    int status = times_ns ? spw_manager_stats(manager, &report->before) : -ENOMEM;
    uint64_t start_ns = spw_now_ns();

    if (!status && report->iterations > 1)
        status = warm_up(replay, manager, report, &start_ns);
    /* The clock never stops, or prefetches would run for free between iterations. */
    for (uint64_t i = 0; !status && i < count; i++) {
        status = replay_iteration(replay);
        times_ns[i] = spw_now_ns() - start_ns;
        start_ns += times_ns[i];
    }
    if (!status) {
        report->iteration_ns = spw_median(times_ns, count);
        report->untimed_iterations = replay->iterations - count;
        status = spw_manager_stats(manager, &report->after);
    }
    free(times_ns);
    return status;
}
