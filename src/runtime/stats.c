/* A program's statistics. */
#include "base/stats.h"

#include <stdlib.h>

#include "plan/footprint.h"
#include "plan/simulate.h"
#include "runtime/recorder.h"

/* With the step times and link speeds as measured, as far as they are. */
static int add_prediction(spw_stats *stats, struct spw_program *program)
{
    const struct spw_graph *graph = program->schedule.graph;
    struct spw_machine machine = spw_manager_model(program->manager);
    uint64_t *step_ns = NULL, predicted_ns = 0, compute_ns = 0;

    if (program->replanner) {
        machine.step_ns = step_ns = spw_allocate(graph->steps.count, sizeof *step_ns);
        if (!step_ns)
            return -ENOMEM;
        spw_replanner_copy_times(program->replanner, step_ns);
    }
    for (uint32_t step = 0; step < graph->steps.count; step++)
        compute_ns += spw_step_ns(&machine, graph, step);

    int status = spw_simulate(&program->schedule, &machine, &predicted_ns);
    spw_stats_add_number(stats, "iteration", "compute_ns", compute_ns);
    spw_stats_add_number(stats, "iteration", "predicted_ns", predicted_ns);
    free(step_ns);
    return status;
}

static int add_plan_stats(spw_stats *stats, struct spw_program *program)
{
    const struct spw_schedule *schedule = &program->schedule;
    uint64_t link_bytes[SPW_LINKS];

    spw_packing_add_stats(&schedule->packing, stats);
    int status = add_prediction(stats, program);
    spw_stats_add_number(stats, "iteration", "copies",
                         schedule->ops.count - schedule->graph->steps.count);
    spw_schedule_traffic(schedule, link_bytes);
    for (int link = 0; link < SPW_LINKS; link++)
        spw_stats_add_number(stats, spw_link_names[link], "iteration_bytes", link_bytes[link]);
    return status;
}

static void add_running_stats(spw_stats *stats, struct spw_program *program)
{
    struct spw_replanning_counts counts = {.is_frozen = true};
    struct spw_histogram stalls = spw_stalls_read(&program->stalls);

    for (int tier = 0; tier < SPW_TIERS; tier++)
        spw_stats_add_number(stats, spw_tier_names[tier], "reserved_bytes",
                             program->estate.held_bytes[tier]);
    if (program->replanner)
        counts = spw_replanner_counts(program->replanner);
    spw_stats_add_number(stats, "plan", "attempts", counts.attempts);
    spw_stats_add_number(stats, "plan", "replans", counts.replans);
    spw_stats_add_number(stats, "plan", "migrated_bytes", program->migrated_bytes);
    spw_stats_add_number(stats, "plan", "frozen", counts.is_frozen);
    spw_stats_add_histogram(stats, "program", "stall", &stalls);
    if (program->recorder)
        spw_recorder_add_stats(program->recorder, stats);
}

static void add_graph_stats(spw_stats *stats, const struct spw_graph *graph)
{
    spw_stats_add_number(stats, "program", "tensors", graph->tensors.count);
    spw_stats_add_number(stats, "program", "steps", graph->steps.count);
    spw_stats_add_number(stats, "program", "largest_step_bytes",
                         spw_largest_step(graph, SPW_SECTOR_BYTES, NULL).size_bytes);
    spw_stats_add_number(stats, "iteration", "ideal_ns", graph->total_ns);
}

static int add_stats(spw_stats *stats, struct spw_program *program)
{
    int status = 0;

    if (program->learner) {
        spw_learner_add_stats(program->learner, stats);
        return 0;
    }
    if (!program->manager) {
        add_graph_stats(stats, &program->graph);
        return 0;
    }
    pthread_mutex_lock(&program->plan_lock);
    if (program->schedule.graph) {
        add_graph_stats(stats, program->schedule.graph);
        status = add_plan_stats(stats, program);
    }
    add_running_stats(stats, program);
    pthread_mutex_unlock(&program->plan_lock);
    return status;
}

int spw_program_stats(spw_program *program, spw_stats **stats)
{
    if (!program || !stats)
        return spw_fail_null();
    int status = program->manager ? spw_manager_check_process(program->manager) : 0;
    if (status)
        return status;

    spw_stats *snapshot = spw_stats_begin(SPW_OF_PROGRAM);
    status = add_stats(snapshot, program);
    if (!status)
        return spw_stats_finish(snapshot, stats);
    spw_stats_destroy(snapshot);
    return status;
}
