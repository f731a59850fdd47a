/* Opening replays, and beginning and ending their iterations. */
#include "runtime/replay.h"

#include <stdlib.h>

static int take_index(struct spw_program *program, uint32_t *index)
{
    pthread_mutex_lock(&program->lock);
    for (*index = 0; *index < program->frame_count && program->frames_taken[*index];)
        ++*index;
    if (*index < program->frame_count)
        program->frames_taken[*index] = true;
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
        if (graph->tensors.items[i].kind == SPW_INPUT && graph->tensors.items[i].starts_with_read)
            status = SPW_ARRAY_PUSH(&replay->needed_inputs, i);
    return status;
}

int spw_replay_open(struct spw_program *program, void *stream, struct spw_replay **replay)
{
    struct spw_manager *manager = program->manager;
    struct spw_replay *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;
    int status = take_index(program, &opened->index);
    if (status) {
        free(opened);
        return status;
    }

    opened->program = program;
    opened->cues = program->cues;
    opened->first_handle = spw_graph_handle(&program->graph, 0);
    enum spw_tier tier =
        manager->tiers[SPW_TIER_DEVICE].size_bytes ? SPW_TIER_DEVICE : SPW_TIER_HOST;
    opened->lane = spw_lane_of(tier == SPW_TIER_DEVICE ? manager->device : NULL, stream);
    for (enum spw_segment i = 0; i < SPW_SEGMENT_LENT; i++)
        opened->segments[i] =
            (uintptr_t)program->storage.reservations[tier].start.memory +
            spw_schedule_address(&program->schedule, opened->index, (struct spw_place){tier, i, 0});
    opened->steps_run = (uint32_t)program->graph.steps.count;
    spw_commentary_init(&opened->commentary, manager->staging.size_bytes);
    status = list_inputs(opened);
    if (!status)
        status = spw_filling_init(&opened->state, &program->graph, SPW_STATE);
    if (!status)
        status = spw_executor_open(&program->storage, &program->whereabouts, opened->index, stream,
                                   opened->inputs, &opened->commentary, &opened->executor);
    if (status)
        spw_replay_close(opened);
    else
        *replay = opened;
    return status;
}

void spw_replay_close(struct spw_replay *replay)
{
    if (!replay)
        return;

    struct spw_program *program = replay->program;
    spw_executor_close(replay->executor);
    if (replay->stopwatch)
        spw_stopwatch_collect(replay->stopwatch);
    spw_stopwatch_close(replay->stopwatch);
    /* A write that timed out must not land in the next frame. */
    spw_porter_drain(program->manager->porter);
    pthread_mutex_lock(&program->lock);
    program->frames_taken[replay->index] = false;
    pthread_mutex_unlock(&program->lock);

    spw_filling_free(&replay->state);
    free(replay->needed_inputs.items);
    free(replay->inputs);
    free(replay);
}

int spw_replay_set_input(struct spw_replay *replay, spw_tensor tensor, const void *data)
{
    uint32_t index;
    int status = spw_graph_index(&replay->program->graph, tensor, &index);
    if (status)
        return status;

    const struct spw_graph_tensor *input = &replay->program->graph.tensors.items[index];
    if (input->kind != SPW_INPUT || input->storage != index)
        return spw_fail(-EINVAL, "'%s' is not an input with storage of its own", input->name);
    if (!data && input->size_bytes)
        return spw_fail(-EINVAL, "the input '%s' was given NULL", input->name);
    replay->inputs[index] = data;
    return 0;
}

/* A lap's label counts steps from the frame's first. */
static void step_timed(void *context, uint64_t label, uint64_t start_ns, uint64_t end_ns)
{
    struct spw_replay *replay = context;
    size_t step_count = replay->program->graph.steps.count;

    spw_comment_on_step(&replay->commentary, &replay->program->schedule,
                        (uint32_t)(label % step_count), label / step_count,
                        (struct spw_span){start_ns, end_ns});
}

int spw_replay_observe(struct spw_replay *replay, spw_observer *observe, void *context)
{
    int status = 0;

    if (replay->stopwatch)
        spw_stopwatch_drain(replay->stopwatch,
                            SPW_FOREVER); /* a failed device has no more to tell */
    else if (observe)
        status = spw_stopwatch_open(replay->lane, step_timed, replay, &replay->stopwatch);
    if (status)
        return status;
    spw_commentary_address(&replay->commentary, observe, context);
    replay->is_timed = replay->has_new_observer = observe;
    return 0;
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
    replay->has_begun = replay->is_running = true;
    if (replay->has_new_observer || spw_executor_is_cold(replay->executor))
        spw_comment_on_places(&replay->commentary, &replay->program->schedule, replay->iterations);
    replay->has_new_observer = false;
    spw_executor_begin_iteration(replay->executor, replay->iterations++);
    return 0;
}

static void finish(struct spw_replay *replay, bool has_outputs)
{
    for (size_t i = 0; i < replay->needed_inputs.count; i++)
        replay->inputs[replay->needed_inputs.items[i]] = NULL;
    replay->steps_run = (uint32_t)replay->program->graph.steps.count;
    replay->is_running = false;
    replay->has_outputs = has_outputs;
    if (replay->is_timed)
        spw_stopwatch_collect(replay->stopwatch);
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
    int status =
        spw_executor_rewind(replay->executor, replay->steps_run, false, spw_deadline(timeout_ns));

    if (!status)
        finish(replay, false);
    return status;
}
