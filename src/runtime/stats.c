/* A program's statistics. */
#include "base/stats.h"

#include "plan/footprint.h"
#include "plan/simulate.h"
#include "runtime/program.h"

static void add_plan_stats(spw_stats *stats, const struct spw_program *program,
                           uint64_t predicted_ns)
{
    uint64_t link_bytes[SPW_LINKS];

    spw_packing_add_stats(&program->schedule.packing, stats);
    spw_stats_add_number(stats, "iteration", "predicted_ns", predicted_ns);
    spw_stats_add_number(stats, "iteration", "copies",
                         program->schedule.ops.count - program->graph.steps.count);
    spw_schedule_traffic(&program->schedule, link_bytes);
    for (int link = 0; link < SPW_LINKS; link++)
        spw_stats_add_number(stats, spw_link_names[link], "iteration_bytes", link_bytes[link]);
    for (int tier = 0; tier < SPW_TIERS; tier++)
        spw_stats_add_number(stats, spw_tier_names[tier], "reserved_bytes",
                             program->storage.reservations[tier].size_bytes);
}

int spw_program_stats(spw_program *program, spw_stats **stats)
{
    uint64_t predicted_ns = 0;

    if (!program || !stats)
        return spw_fail_null();
    int status = program->manager ? spw_manager_check_process(program->manager) : 0;
    if (status)
        return status;
    if (program->learner) {
        spw_stats *snapshot = spw_stats_begin();

        spw_learner_add_stats(program->learner, snapshot);
        return spw_stats_finish(snapshot, stats);
    }
    if (program->manager) {
        struct spw_machine machine = spw_manager_model(program->manager);

        status = spw_simulate(&program->schedule, &machine, &predicted_ns);
        if (status)
            return status;
    }

    const struct spw_graph *graph = &program->graph;
    spw_stats *snapshot = spw_stats_begin();
    spw_stats_add_number(snapshot, "program", "tensors", graph->tensors.count);
    spw_stats_add_number(snapshot, "program", "steps", graph->steps.count);
    spw_stats_add_number(snapshot, "program", "largest_step_bytes",
                         spw_largest_step(graph, SPW_SECTOR_BYTES, NULL).size_bytes);
    spw_stats_add_number(snapshot, "iteration", "ideal_ns", graph->total_ns);
    if (program->manager)
        add_plan_stats(snapshot, program, predicted_ns);
    return spw_stats_finish(snapshot, stats);
}
