/* Opening replays, and beginning and ending their iterations. */
#include "runtime/replay.h"

#include <stdlib.h>

#include "runtime/succession.h"

static int take_index(struct spw_replay *replay)
{
    struct spw_program *program = replay->program;
    uint32_t *index = &replay->index;

    pthread_mutex_lock(&program->lock);
    for (*index = 0; *index < program->frame_count && program->replays[*index];)
        ++*index;
    if (*index < program->frame_count)
        program->replays[*index] = replay;
    pthread_mutex_unlock(&program->lock);
    if (*index < program->frame_count)
        return 0;
    return spw_fail(-EAGAIN,
                    "all %u of the program's frames are open; close one, or raise "
                    "program.max_frames",
                    program->frame_count);
}

static int list_inputs(struct spw_replay *replay)
{
    const struct spw_graph *graph = &replay->program->graph;

    replay->inputs = spw_allocate(graph->tensors.count, sizeof *replay->inputs);
    int status = replay->inputs ? 0 : -ENOMEM;
    for (uint32_t i = 0; !status && i < graph->tensors.count; i++)
        if (graph->tensors.items[i].kind == SPW_TENSOR_INPUT &&
            graph->tensors.items[i].starts_with_read)
            status = SPW_ARRAY_PUSH(&replay->needed_inputs, i);
    return status;
}

/* A caller seldom gets further ahead of its stream than this many iterations. */
static int prepare_timing(struct spw_replay *replay)
{
    size_t step_count = replay->program->graph.steps.count;

    return spw_timekeeper_prepare(&replay->timekeeper, step_count, 4 * step_count);
}

static bool measures(const struct spw_program *program)
{
    return program->replanner && spw_replanner_listens(program->replanner);
}

static int equip(struct spw_replay *replay, void *stream)
{
    struct spw_program *program = replay->program;
    struct spw_manager *manager = program->manager;

    replay->first_handle = spw_graph_handle(&program->graph, 0);
    replay->lane = spw_program_lane(program, stream);
    replay->steps_run = (uint32_t)program->graph.steps.count;
    spw_take_bearings(replay);
    spw_flush_init(&replay->flush, &program->graph);
    spw_timekeeper_init(&replay->timekeeper, replay->lane, &program->schedule,
                        manager->staging.size_bytes, &program->stalls);

    int status = list_inputs(replay);
    if (!status)
        status = spw_filling_init(&replay->state, &program->graph, SPW_TENSOR_STATE);
    if (!status)
        status =
            spw_executor_open(&program->storage, &program->whereabouts, replay->index, stream,
                              replay->inputs, &replay->timekeeper.commentary, &replay->executor);
    return status || !measures(program) ? status : prepare_timing(replay);
}

/* During a visit. */
static void dismantle(struct spw_replay *replay)
{
    struct spw_program *program = replay->program;

    spw_executor_close(replay->executor);
    spw_chore_end(&replay->flush.sync);
    spw_timekeeper_free(&replay->timekeeper);
    /* A write that timed out must not land in the next frame. */
    spw_porter_drain(program->manager->porter);
    spw_adoption_forget_frame(program, replay->index);
    pthread_mutex_lock(&program->lock);
    program->replays[replay->index] = NULL;
    pthread_mutex_unlock(&program->lock);

    spw_filling_free(&replay->state);
    free(replay->needed_inputs.items);
    free(replay->inputs);
}

int spw_replay_open(struct spw_program *program, void *stream, struct spw_replay **replay)
{
    struct spw_replay *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;

    opened->program = program;
    spw_visit_plan(program, SPW_TO_LOOK, SPW_FOREVER);
    int status = take_index(opened);
    if (!status && (status = equip(opened, stream)))
        dismantle(opened);
    spw_leave_plan(program);
    if (status)
        free(opened);
    else
        *replay = opened;
    return status;
}

void spw_replay_close(struct spw_replay *replay)
{
    if (!replay)
        return;
    if (!replay->is_launched)
        spw_visit_plan(replay->program, SPW_TO_LOOK, SPW_FOREVER);
    dismantle(replay);
    spw_leave_plan(replay->program);
    free(replay);
}

int spw_replay_set_input(struct spw_replay *replay, spw_tensor tensor, const void *data)
{
    uint32_t index;
    int status = spw_graph_index(&replay->program->graph, tensor, &index);
    if (status)
        return status;

    const struct spw_graph_tensor *input = &replay->program->graph.tensors.items[index];
    if (input->kind != SPW_TENSOR_INPUT || input->storage != index)
        return spw_fail(-EINVAL, "'%s' is not an input with storage of its own", input->name);
    if (!data && input->size_bytes)
        return spw_fail(-EINVAL, "the input '%s' was given NULL", input->name);
    replay->inputs[index] = data;
    return 0;
}

int spw_replay_observe(struct spw_replay *replay, spw_observer *observe, void *context)
{
    spw_visit_plan(replay->program, SPW_TO_LOOK, SPW_FOREVER);
    int status = observe ? prepare_timing(replay) : 0;
    if (!status)
        spw_timekeeper_observe(&replay->timekeeper, observe, context);
    spw_leave_plan(replay->program);
    return status;
}

static int check_inputs(const struct spw_replay *replay)
{
    for (size_t i = 0; i < replay->needed_inputs.count; i++) {
        uint32_t index = replay->needed_inputs.items[i];

        if (!replay->inputs[index])
            return spw_fail(-ENODATA,
                            "the input '%s' is not set; call spw_frame_set_input() before each "
                            "iteration",
                            replay->program->graph.tensors.items[index].name);
    }
    return 0;
}

static int seal_consts(struct spw_program *program)
{
    pthread_mutex_lock(&program->lock);
    int status = program->loads_running ? spw_fail(-ENODATA, "a const tensor is still being loaded")
                                        : spw_filling_check_all(&program->consts);
    program->sealed |= !status;
    pthread_mutex_unlock(&program->lock);
    return status;
}

/* The frame has begun its visit. */
static void launch(struct spw_replay *replay)
{
    spw_timekeeper_launch(&replay->timekeeper, measures(replay->program),
                          spw_executor_is_cold(replay->executor));
    spw_executor_begin_iteration(replay->executor, replay->timekeeper.iterations - 1);
    replay->is_launched = true;
    replay->takes_care = replay->timekeeper.is_timing;
}

int spw_replay_launch(struct spw_replay *replay, uint64_t deadline_ns)
{
    int status = spw_executor_await_copy_aside(replay->executor, deadline_ns);

    if (!status)
        status = spw_visit_plan(replay->program, SPW_TO_RUN, deadline_ns);
    if (!status)
        launch(replay);
    return status;
}

int spw_replay_begin(struct spw_replay *replay)
{
    int status = check_inputs(replay);

    if (!status)
        status = spw_filling_check_all(&replay->state);
    if (!status && !replay->has_begun)
        status = seal_consts(replay->program);
    if (status)
        return status;

    replay->steps_run = 0;
    replay->has_begun = replay->is_running = replay->takes_care = true;
    replay->timekeeper.iterations++;
    spw_flush_start_over(&replay->flush);
    if (!spw_executor_has_copy_aside(replay->executor) && spw_visit_plan_at_once(replay->program))
        launch(replay);
    return 0;
}

/* Ends the frame's visit too. */
static void finish(struct spw_replay *replay, bool has_outputs)
{
    for (size_t i = 0; i < replay->needed_inputs.count; i++)
        replay->inputs[replay->needed_inputs.items[i]] = NULL;
    replay->steps_run = (uint32_t)replay->program->graph.steps.count;
    replay->is_running = replay->is_launched = false;
    replay->has_outputs = has_outputs;
    spw_timekeeper_end_stall(&replay->timekeeper);
    spw_timekeeper_collect(&replay->timekeeper);
    if (has_outputs && measures(replay->program))
        spw_replanner_report(replay->program->replanner, replay->timekeeper.samples_ns.items);
    spw_leave_plan(replay->program);
}

int spw_replay_end(struct spw_replay *replay, uint64_t timeout_ns)
{
    size_t step_count = replay->program->graph.steps.count;

    if (replay->steps_run < step_count)
        return spw_fail(-EINVAL,
                        "only %u of the iteration's %zu steps have run; run the rest, or call "
                        "spw_frame_abandon()",
                        replay->steps_run, step_count);
    int status = spw_executor_end_iteration(replay->executor, spw_deadline(timeout_ns));
    if (!status)
        finish(replay, true);
    return status;
}

int spw_replay_abandon(struct spw_replay *replay, uint64_t timeout_ns)
{
    uint64_t deadline_ns = spw_deadline(timeout_ns);
    int status = replay->is_launched
                     ? spw_executor_rewind(replay->executor, replay->steps_run, false, deadline_ns)
                     : spw_visit_plan(replay->program, SPW_TO_LOOK, deadline_ns);

    if (!status)
        finish(replay, false);
    return status;
}
