/* Opening frames, and stepping through iterations. */
#include "runtime/frame.h"

#include <stdlib.h>

#include "base/thread.h"

int spw_frame_check(const struct spw_frame *frame, unsigned phases, const char *call)
{
    if (!frame)
        return spw_fail(-EINVAL, "%s() was given NULL", call);
    int status = spw_manager_check_process(frame->program->manager);
    if (status || (frame->phase & phases))
        return status;
    return spw_fail(-EINVAL, "%s() is not allowed %s", call,
                    frame->phase == SPW_IN_STEP         ? "while a step is open"
                    : frame->phase == SPW_BETWEEN_STEPS ? "between the steps of an iteration"
                                                        : "between iterations");
}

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

static int list_inputs(struct spw_frame *frame)
{
    const struct spw_graph *graph = &frame->program->graph;

    frame->inputs = spw_allocate(graph->tensors.count, sizeof *frame->inputs);
    int status = frame->inputs ? 0 : -ENOMEM;
    for (uint32_t i = 0; !status && i < graph->tensors.count; i++)
        if (graph->tensors.items[i].kind == SPW_INPUT && graph->tensors.items[i].starts_with_read)
            status = SPW_ARRAY_PUSH(&frame->needed_inputs, i);
    return status;
}

int spw_frame_open(spw_program *program, void *stream, spw_frame **frame)
{
    int status = program && frame ? spw_program_check_planned(program) : spw_fail_null();
    if (status)
        return status;
    spw_frame *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;
    status = take_index(program, &opened->index);
    if (status) {
        free(opened);
        return status;
    }

    atomic_fetch_add(&program->references, 1);
    opened->program = program;
    opened->phase = SPW_BETWEEN_ITERATIONS;
    opened->steps_run = (uint32_t)program->graph.steps.count;
    status = list_inputs(opened);
    if (!status)
        status = spw_filling_init(&opened->state, &program->graph, SPW_STATE);
    if (!status)
        status = spw_executor_open(&program->storage, opened->index, stream, opened->inputs,
                                   &opened->executor);
    if (status)
        spw_frame_close(opened);
    else
        *frame = opened;
    return status;
}

void spw_frame_close(spw_frame *frame)
{
    if (!frame || spw_manager_check_process(frame->program->manager))
        return;

    struct spw_program *program = frame->program;
    spw_executor_close(frame->executor);
    /* A write that timed out must not land in the next frame. */
    spw_porter_drain(program->manager->porter);
    pthread_mutex_lock(&program->lock);
    program->frames_taken[frame->index] = false;
    pthread_mutex_unlock(&program->lock);

    spw_filling_free(&frame->state);
    free(frame->needed_inputs.items);
    free(frame->inputs);
    free(frame);
    spw_program_destroy(program);
}

int spw_frame_set_input(spw_frame *frame, spw_tensor tensor, const void *data)
{
    uint32_t index;
    int status = spw_frame_check(frame, SPW_BETWEEN_ITERATIONS, __func__);

    if (!status)
        status = spw_graph_index(&frame->program->graph, tensor, &index);
    if (status)
        return status;

    const struct spw_graph_tensor *input = &frame->program->graph.tensors.items[index];
    if (input->kind != SPW_INPUT || input->storage != index)
        return spw_fail(-EINVAL, "'%s' is not an input with storage of its own", input->name);
    if (!data && input->size_bytes)
        return spw_fail_null();
    frame->inputs[index] = data;
    return 0;
}

static int check_inputs(const struct spw_frame *frame)
{
    for (size_t i = 0; i < frame->needed_inputs.count; i++) {
        uint32_t index = frame->needed_inputs.items[i];

        if (!frame->inputs[index])
            return spw_fail(-ENODATA,
                            "the input '%s' is not set; call spw_frame_set_input() before each "
                            "iteration",
                            frame->program->graph.tensors.items[index].name);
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

int spw_frame_begin(spw_frame *frame)
{
    int status = spw_frame_check(frame, SPW_BETWEEN_ITERATIONS, __func__);

    if (!status)
        status = check_inputs(frame);
    if (!status)
        status = spw_filling_check_all(&frame->state);
    if (!status && !frame->iterations_begun)
        status = seal_consts(frame->program);
    if (status)
        return status;

    frame->phase = SPW_BETWEEN_STEPS;
    frame->steps_run = 0;
    frame->iterations_begun++;
    spw_executor_begin_iteration(frame->executor);
    return 0;
}

int spw_step_begin(spw_frame *frame, uint64_t timeout_ns)
{
    int status = spw_frame_check(frame, SPW_BETWEEN_STEPS, __func__);
    if (status)
        return status;

    const struct spw_graph *graph = &frame->program->graph;
    if (frame->steps_run == graph->steps.count)
        return spw_fail(-EINVAL, "all %u steps have run; end the iteration", frame->steps_run);
    status = spw_executor_await_step(frame->executor, frame->steps_run, timeout_ns);
    if (status)
        return spw_fail(status, "step %u '%s': %s", frame->steps_run,
                        graph->steps.items[frame->steps_run].name, spw_last_error());
    frame->phase = SPW_IN_STEP;
    return 0;
}

void *spw_tensor_data(spw_frame *frame, spw_tensor tensor)
{
    uint32_t index;

    if (spw_frame_check(frame, SPW_IN_STEP, __func__) ||
        spw_graph_index(&frame->program->graph, tensor, &index))
        return NULL;

    const struct spw_program *program = frame->program;
    const struct spw_graph_tensor *found = &program->graph.tensors.items[index];
    uint32_t use = spw_graph_find_use(&program->graph, frame->steps_run, found->storage);
    if (use == SPW_NONE || !found->size_bytes) {
        spw_set_error("step %u '%s' has no bytes of '%s'", frame->steps_run,
                      program->graph.steps.items[frame->steps_run].name, found->name);
        return NULL;
    }
    struct spw_endpoint storage = spw_storage_locate(
        &program->storage, frame->index, found->storage, program->schedule.bindings[use]);
    return storage.memory + found->storage_offset;
}

int spw_step_end(spw_frame *frame)
{
    int status = spw_frame_check(frame, SPW_IN_STEP, __func__);

    if (!status)
        status = spw_executor_end_step(frame->executor, frame->steps_run);
    if (status)
        return status;
    frame->phase = SPW_BETWEEN_STEPS;
    frame->steps_run++;
    return 0;
}

int spw_frame_end(spw_frame *frame, uint64_t timeout_ns)
{
    int status = spw_frame_check(frame, SPW_BETWEEN_STEPS, __func__);
    if (status)
        return status;

    size_t step_count = frame->program->graph.steps.count;
    if (frame->steps_run < step_count)
        return spw_fail(-EINVAL, "only %u of the iteration's %zu steps have run", frame->steps_run,
                        step_count);
    status = spw_executor_end_iteration(frame->executor, spw_deadline(timeout_ns));
    if (status)
        return status;
    for (size_t i = 0; i < frame->needed_inputs.count; i++)
        frame->inputs[frame->needed_inputs.items[i]] = NULL;
    frame->phase = SPW_BETWEEN_ITERATIONS;
    return 0;
}
