/* Opening frames, and stepping through iterations, whichever way the program came by its plan. */
#include <stdlib.h>

#include "base/thread.h"
#include "runtime/lending.h"
#include "runtime/output.h"

static bool has_lent_state(const struct spw_frame *frame)
{
    return frame->replay && spw_lends_state(frame->program);
}

static int open_replay(struct spw_frame *frame, void *stream)
{
    int status = spw_replay_open(frame->program, stream, &frame->replay);

    if (has_lent_state(frame) && (status = spw_lending_fill_state(frame->replay))) {
        spw_replay_close(frame->replay);
        frame->replay = NULL;
    }
    return status;
}

static int open_by_kind(struct spw_frame *frame, void *stream)
{
    struct spw_program *program = frame->program;

    if (program->learner) {
        frame->kind = SPW_LEARNING;
        return spw_runner_open(program->learner, stream, &frame->runner);
    }
    if (program->recorder) {
        int status = spw_recorder_open_frame(program->recorder, stream);

        frame->kind = SPW_RECORDING;
        frame->recorder = status ? NULL : program->recorder;
        return status;
    }
    frame->kind = SPW_PLANNED;
    return open_replay(frame, stream);
}

int spw_frame_open(spw_program *program, void *stream, spw_frame **frame)
{
    int status = program && frame ? spw_program_check_started(program) : spw_fail_null();
    if (status)
        return status;
    spw_frame *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;

    atomic_fetch_add(&program->references, 1);
    opened->program = program;
    opened->process_epoch = spw_process_epoch();
    opened->phase = SPW_BETWEEN_ITERATIONS;
    opened->checks = program->checks;
    status = open_by_kind(opened, stream);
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
    spw_frame_release_unheld(frame);
    if (has_lent_state(frame)) {
        spw_frame_abandon(frame, SPW_FOREVER);
        spw_lending_return_state(frame->replay);
    }
    spw_replay_close(frame->replay);
    spw_runner_close(frame->runner);
    if (frame->recorder)
        spw_recorder_close_frame(frame->recorder);
    spw_program_destroy(frame->program);
    free(frame->extents.list.items);
    free(frame);
}

static int move_on(struct spw_frame *frame, int status, enum spw_phase phase)
{
    if (SPW_LIKELY(!status))
        frame->phase = phase;
    return status;
}

int spw_frame_set_input(spw_frame *frame, spw_tensor tensor, const void *data)
{
    int status = spw_frame_check(frame, SPW_PLANNED, SPW_BETWEEN_ITERATIONS, __func__);

    return status ? status : spw_replay_set_input(frame->replay, tensor, data);
}

int spw_frame_flush(spw_frame *frame, uint64_t timeout_ns)
{
    int status = spw_frame_check(frame, SPW_PLANNED, SPW_BETWEEN_ITERATIONS, __func__);

    return status || !has_lent_state(frame) ? status
                                            : spw_flush(frame->replay, spw_deadline(timeout_ns));
}

int spw_frame_observe(spw_frame *frame, spw_observer *observe, void *context)
{
    int status =
        spw_frame_check(frame, SPW_PLANNED | SPW_RECORDING, SPW_BETWEEN_ITERATIONS, __func__);

    if (status || frame->replay)
        return status ? status : spw_replay_observe(frame->replay, observe, context);
    spw_timekeeper_observe(&frame->recorder->timekeeper, observe, context);
    return 0;
}

int spw_frame_begin(spw_frame *frame)
{
    int status = spw_frame_check(frame, SPW_ANY_FRAME, SPW_BETWEEN_ITERATIONS, __func__);

    if (!status && frame->recorder)
        spw_recorder_begin(frame->recorder);
    else if (!status)
        status = frame->runner ? spw_runner_begin(frame->runner) : spw_replay_begin(frame->replay);
    return move_on(frame, status, SPW_BETWEEN_STEPS);
}

static int list_extents(struct spw_frame *frame)
{
    frame->extents.list.count = 0;
    if (frame->recorder)
        return spw_recorder_list_extents(frame->recorder, &frame->extents);
    return frame->runner ? spw_runner_list_extents(frame->runner, &frame->extents)
                         : spw_replay_list_extents(frame->replay, &frame->extents);
}

static __attribute__((noinline)) int check_step(struct spw_frame *frame)
{
    int status = list_extents(frame);

    if (!status)
        status = spw_extents_check(&frame->extents);
    if (status && frame->runner)
        spw_runner_undo_step(frame->runner);
    return status;
}

int spw_step_begin(spw_frame *frame, uint64_t timeout_ns)
{
    int status = spw_frame_check(frame, SPW_PLANNED, SPW_BETWEEN_STEPS, __func__);

    if (!status)
        status = spw_replay_begin_step(frame->replay, timeout_ns);
    if (!status && frame->checks)
        status = check_step(frame);
    return move_on(frame, status, SPW_IN_STEP);
}

int spw_step_use(spw_frame *frame, struct spw_operand *operands, size_t count, uint64_t timeout_ns)
{
    int status = spw_frame_check(frame, SPW_BY_KEY, SPW_BETWEEN_STEPS, __func__);
    if (status)
        return status;
    if (SPW_UNLIKELY(!operands && count))
        return spw_fail_null();

    status = SPW_LIKELY(frame->runner)
                 ? spw_runner_begin_step(frame->runner, operands, count, timeout_ns)
                 : spw_recorder_begin_step(frame->recorder, operands, count, timeout_ns);
    if (SPW_UNLIKELY(frame->checks) && !status)
        status = check_step(frame);
    return move_on(frame, status, SPW_IN_STEP);
}

int spw_tensor_release(spw_frame *frame, spw_tensor tensor)
{
    int status =
        spw_frame_check(frame, SPW_BY_KEY, SPW_BETWEEN_STEPS | SPW_BETWEEN_ITERATIONS, __func__);

    if (status)
        return status;
    return frame->runner ? spw_runner_release(frame->runner, tensor)
                         : spw_journal_release(&frame->recorder->journal, tensor);
}

int spw_tensor_find(spw_frame *frame, const void *pointer, spw_tensor *tensor,
                    uint64_t *offset_bytes)
{
    int status = spw_frame_check(frame, SPW_ANY_FRAME, SPW_IN_STEP, __func__);

    if (!status)
        status = tensor && offset_bytes ? list_extents(frame) : spw_fail_null();
    if (status)
        return status;

    const struct spw_tensor_extent *found = spw_extents_find(&frame->extents, (uintptr_t)pointer);
    if (!found)
        return spw_fail(-ENOENT, "no live tensor of this frame has the byte at %p", pointer);
    *tensor = spw_graph_handle(&frame->program->graph, found->tensor);
    *offset_bytes = (uintptr_t)pointer - found->start;
    return 0;
}

void *spw_tensor_data(spw_frame *frame, spw_tensor tensor)
{
    if (spw_frame_check(frame, SPW_ANY_FRAME, SPW_IN_STEP, __func__))
        return NULL;
    return frame->runner               ? spw_runner_data(frame->runner, tensor)
           : SPW_LIKELY(frame->replay) ? spw_replay_data(frame->replay, tensor)
                                       : spw_recorder_data(frame->recorder, tensor);
}

int spw_step_end(spw_frame *frame)
{
    int status = spw_frame_check(frame, SPW_ANY_FRAME, SPW_IN_STEP, __func__);

    if (!status)
        status = frame->runner               ? spw_runner_end_step(frame->runner)
                 : SPW_LIKELY(frame->replay) ? spw_replay_end_step(frame->replay)
                                             : spw_recorder_end_step(frame->recorder);
    return move_on(frame, status, SPW_BETWEEN_STEPS);
}

int spw_frame_end(spw_frame *frame, uint64_t timeout_ns)
{
    int status = spw_frame_check(frame, SPW_ANY_FRAME, SPW_BETWEEN_STEPS, __func__);

    if (!status)
        status = frame->runner   ? spw_runner_end(frame->runner, timeout_ns)
                 : frame->replay ? spw_replay_end(frame->replay, timeout_ns)
                                 : spw_recorder_end(frame->recorder, spw_deadline(timeout_ns));
    return move_on(frame, status, SPW_BETWEEN_ITERATIONS);
}

int spw_frame_abandon(spw_frame *frame, uint64_t timeout_ns)
{
    const unsigned phases = SPW_BETWEEN_STEPS | SPW_IN_STEP | SPW_HALF_ABANDONED;
    int status = spw_frame_check(frame, SPW_ANY_FRAME, phases | SPW_BETWEEN_ITERATIONS, __func__);

    if (status || frame->phase == SPW_BETWEEN_ITERATIONS)
        return status;
    if (frame->replay && frame->phase == SPW_IN_STEP)
        status = spw_replay_give_up_step(frame->replay);
    if (frame->recorder && frame->phase == SPW_IN_STEP)
        status = spw_recorder_end_step(frame->recorder);
    if (status)
        return status;

    frame->phase = SPW_HALF_ABANDONED;
    status = frame->runner   ? spw_runner_abandon(frame->runner, timeout_ns)
             : frame->replay ? spw_replay_abandon(frame->replay, timeout_ns)
                             : spw_recorder_abandon(frame->recorder, spw_deadline(timeout_ns));
    return move_on(frame, status, SPW_BETWEEN_ITERATIONS);
}
