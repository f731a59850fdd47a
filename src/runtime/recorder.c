/* Opening a recorder and its frame, and beginning and ending iterations. */
#include "runtime/recorder.h"

#include <stdlib.h>
#include <string.h>

#include "base/stats.h"
#include "format/trace_writer.h"

#define SHORT_LIVED_KINDS (1u << SPW_TENSOR_TEMP | 1u << SPW_TENSOR_INPUT)

static int take_in_lent(struct spw_recorder *recorder)
{
    struct spw_journal *journal = &recorder->journal;

    int status = spw_journal_declare(journal);
    for (size_t key = 0; !status && key < journal->meanings.count; key++) {
        struct spw_body *body = &journal->meanings.items[key].lasting;

        if (body->size_bytes)
            status = spw_recorder_create_stock(recorder, body, body->size_bytes);
    }
    return status;
}

int spw_recorder_open(struct spw_program *program, const struct spw_budget budgets[SPW_TIERS],
                      struct spw_recorder **recorder)
{
    struct spw_recorder *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;

    opened->program = program;
    memcpy(opened->budgets, budgets, sizeof opened->budgets);
    opened->journal = (struct spw_journal){&program->graph, .inventory = &opened->inventory};
    opened->has_stock = true;
    int status = spw_inventory_open(&opened->inventory, &program->estate);
    if (!status)
        status = take_in_lent(opened);
    if (status)
        spw_recorder_close(opened);
    else
        *recorder = opened;
    return status;
}

void spw_recorder_close(struct spw_recorder *recorder)
{
    if (!recorder)
        return;
    spw_journal_free(&recorder->journal);
    spw_inventory_close(&recorder->inventory);
    spw_script_free(recorder->script);
    spw_script_free(recorder->draft);
    spw_script_free(recorder->overtaken);
    free(recorder->demands.items);
    free(recorder->stocks);
    free(recorder);
}

int spw_recorder_open_frame(struct spw_recorder *recorder, void *stream)
{
    struct spw_program *program = recorder->program;

    if (atomic_exchange(&recorder->has_frame, true))
        return spw_fail(-EAGAIN, "a program that records has one frame at a time; close the other");

    recorder->lane = recorder->inventory.lane = spw_program_lane(program, stream);
    spw_timekeeper_init(&recorder->timekeeper, recorder->lane, &program->schedule,
                        program->manager->staging.size_bytes, &program->stalls);
    int status = spw_executor_open(&program->storage, &program->whereabouts, 0, stream, NULL,
                                   &recorder->timekeeper.commentary, &recorder->executor);
    if (!status)
        status = spw_timekeeper_prepare(&recorder->timekeeper,
                                        recorder->script ? recorder->script->graph.steps.count : 0,
                                        SPW_MAX_STEPS);
    if (status)
        spw_recorder_close_frame(recorder);
    return status;
}

/* Const tensors stay for the next frame: in the inventory, or at their homes. */
void spw_recorder_close_frame(struct spw_recorder *recorder)
{
    spw_executor_close(recorder->executor);
    recorder->executor = NULL;
    spw_timekeeper_free(&recorder->timekeeper);
    spw_fence_free(&recorder->uploads);
    spw_porter_drain(recorder->program->manager->porter);
    recorder->journal.operands.count = recorder->journal.claims.count = 0;
    spw_journal_release_kinds(&recorder->journal, ~(1u << SPW_TENSOR_CONST));
    recorder->inventory.is_lane_busy = recorder->is_launched = false;
    recorder->has_frame = false;
}

void spw_recorder_begin(struct spw_recorder *recorder)
{
    spw_journal_begin(&recorder->journal);
    recorder->timekeeper.iterations++;
    recorder->verdict = recorder->draft_verdict = SPW_FOLLOWS;
    recorder->steps_in_order = 0;
}

/* Times of steps that went their own way say nothing about the plan's. */
static void forget_times(struct spw_timekeeper *timekeeper)
{
    for (size_t i = 0; i < timekeeper->samples_ns.count; i++)
        timekeeper->samples_ns.items[i] = 0;
}

int spw_recorder_end(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    struct spw_timekeeper *timekeeper = &recorder->timekeeper;
    int status = 0;

    if (recorder->is_launched && recorder->journal.steps < recorder->script->graph.steps.count)
        status = spw_recorder_depart(recorder, SPW_DEPARTS, deadline_ns);
    if (!status)
        status = recorder->is_launched ? spw_executor_end_iteration(recorder->executor, deadline_ns)
                                       : spw_stopwatch_drain(timekeeper->stopwatch, deadline_ns);
    if (!status)
        status = spw_fence_wait(&recorder->uploads, deadline_ns);
    if (status)
        return status;

    recorder->uploads.is_set = false;
    recorder->iterations++;
    if (recorder->is_launched) {
        spw_recorder_approve(recorder);
        spw_timekeeper_collect(timekeeper);
        if (timekeeper->is_timing)
            spw_replanner_report(recorder->program->replanner, timekeeper->samples_ns.items);
    } else if (recorder->journal.steps) {
        recorder->demand_iterations++;
        spw_recorder_review(recorder);
        forget_times(timekeeper);
    }
    recorder->is_launched = false;
    spw_journal_release_kinds(&recorder->journal, SHORT_LIVED_KINDS);
    return 0;
}

int spw_recorder_abandon(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    int status = spw_fence_wait(&recorder->uploads, deadline_ns);

    if (!status)
        status = spw_stopwatch_drain(recorder->timekeeper.stopwatch, deadline_ns);
    if (!status && recorder->is_launched)
        status =
            spw_executor_rewind(recorder->executor, recorder->journal.steps, false, deadline_ns);
    if (status)
        return status;

    recorder->uploads.is_set = recorder->is_launched = false;
    spw_timekeeper_end_stall(&recorder->timekeeper);
    forget_times(&recorder->timekeeper);
    spw_journal_release_kinds(&recorder->journal, SHORT_LIVED_KINDS | 1u << SPW_TENSOR_OUTPUT);
    return 0;
}

/* The plan lock is held. */
static int publish(struct spw_recorder *recorder, struct spw_graph *graph)
{
    if (recorder->draft)
        return spw_script_publish(recorder->draft, NULL, graph);
    if (!recorder->script)
        return spw_fail(-ENODATA, "there is nothing to save until an iteration has ended");

    uint64_t *step_ns = spw_allocate(recorder->script->graph.steps.count, sizeof *step_ns);
    if (!step_ns)
        return -ENOMEM;
    spw_replanner_copy_times(recorder->program->replanner, step_ns);
    int status = spw_script_publish(recorder->script, step_ns, graph);
    free(step_ns);
    return status;
}

int spw_recorder_write_trace(struct spw_recorder *recorder, const char *path)
{
    struct spw_graph graph;

    spw_graph_init(&graph);
    pthread_mutex_lock(&recorder->program->plan_lock);
    int status = publish(recorder, &graph);
    pthread_mutex_unlock(&recorder->program->plan_lock);
    if (!status)
        status = spw_trace_write(path, &graph);
    spw_graph_free(&graph);
    return status;
}

void spw_recorder_add_stats(struct spw_recorder *recorder, spw_stats *stats)
{
    spw_stats_add_number(stats, "program", "iterations", recorder->iterations);
    spw_stats_add_number(stats, "plan", "demand_iterations", recorder->demand_iterations);
    spw_stats_add_number(stats, "plan", "departures", recorder->departures);
}
