/* Filling the cache of what is lent, and writing state back. */
#include "runtime/lending.h"

#include <string.h>

#include "base/thread.h"
#include "runtime/contents.h"
#include "transfer/carry.h"

/* Long enough to keep a drive's queue full, and soon over once a timeout has passed. */
#define WRITE_BACK_BYTES (64 * SPW_MIB)

static bool is_lent(const struct spw_graph_tensor *tensor, enum spw_tensor_kind kind)
{
    return tensor->lender != SPW_LENDER_NONE && tensor->kind == kind;
}

static bool has_lent_state(const struct spw_frame *frame)
{
    const struct spw_graph *graph = &frame->program->graph;

    for (size_t i = 0; frame->replay && i < graph->tensors.count; i++)
        if (is_lent(&graph->tensors.items[i], SPW_STATE))
            return true;
    return false;
}

static int fill_cache(struct spw_program *program, uint32_t index)
{
    const struct spw_graph_tensor *tensor = &program->graph.tensors.items[index];
    struct spw_piece home;
    int status = 0;

    /* Between two frames the caller was free to change its state. */
    if (tensor->loan && tensor->loan->checksums)
        memset(tensor->loan->checksums, 0,
               spw_divide_up(tensor->size_bytes, SPW_BLOCK_BYTES) * sizeof(uint64_t));
    for (uint64_t at = 0; !status && at < tensor->size_bytes; at += home.size_bytes) {
        home = spw_schedule_home(&program->schedule, index, at);
        if (home.place.segment != SPW_SEGMENT_LENT)
            status =
                spw_carry(program->manager->mover, tensor->name, spw_loan_locate(tensor, at),
                          spw_storage_locate(&program->storage, 0, index, home), home.size_bytes);
    }
    return status;
}

/* A tensor has contents only from here on, so no new plan takes an empty cache for its home. */
static int fill_all(struct spw_program *program, struct spw_filling *filling)
{
    int status = 0;

    for (uint32_t i = 0; !status && i < program->graph.tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &program->graph.tensors.items[i];

        if (is_lent(tensor, filling->kind) && !(status = fill_cache(program, i)))
            spw_filling_record_write(filling, i, 0, tensor->size_bytes, true);
    }
    return status;
}

int spw_lending_fill_consts(struct spw_program *program)
{
    return fill_all(program, &program->consts);
}

int spw_lending_fill_state(struct spw_frame *frame)
{
    if (!has_lent_state(frame))
        return 0;

    int status = spw_visit_plan(frame->program, SPW_TO_WRITE, SPW_FOREVER);
    if (!status) {
        status = fill_all(frame->program, &frame->replay->state);
        spw_leave_plan(frame->program);
    }
    if (status) {
        spw_replay_close(frame->replay);
        frame->replay = NULL;
    }
    return status;
}

/* The run is not disturbed: it may write these bytes home once more, but never older ones. */
static int write_back(struct spw_replay *replay, uint32_t index, uint64_t deadline_ns)
{
    struct spw_program *program = replay->program;
    const struct spw_graph_tensor *tensor = &program->graph.tensors.items[index];
    int status = spw_filling_check_read(&replay->state, index, 0, tensor->size_bytes);
    struct spw_site latest;

    for (uint64_t at = 0; !status && at < tensor->size_bytes; at += latest.size_bytes) {
        latest = spw_replay_find_latest(replay, index, at);
        if (latest.is_lent)
            continue;
        if (spw_now_ns() >= deadline_ns)
            return spw_fail(-ETIMEDOUT, "timed out writing '%s' back", tensor->name);
        latest.size_bytes = spw_min(latest.size_bytes, WRITE_BACK_BYTES);
        status = spw_carry(program->manager->mover, tensor->name, latest.start,
                           spw_loan_locate(tensor, at), latest.size_bytes);
    }
    return status;
}

/* One tensor's failure does not keep the others from being saved. The last one is reported. */
static int write_all_back(struct spw_replay *replay, uint64_t deadline_ns)
{
    const struct spw_graph *graph = &replay->program->graph;
    int status = spw_executor_come_to_rest(replay->executor, deadline_ns);
    if (status)
        return status;

    for (uint32_t i = 0; status != -ETIMEDOUT && i < graph->tensors.count; i++) {
        int own =
            is_lent(&graph->tensors.items[i], SPW_STATE) ? write_back(replay, i, deadline_ns) : 0;

        status = own ? own : status;
    }
    for (uint32_t i = 0; status != -ETIMEDOUT && i < graph->tensors.count; i++) {
        const struct spw_loan *loan = graph->tensors.items[i].loan;
        int own =
            loan && loan->owns_file && loan->file->is_written ? spw_lent_file_sync(loan->file) : 0;

        status = own ? own : status;
    }
    return status;
}

static int flush(struct spw_frame *frame, uint64_t deadline_ns)
{
    int status = spw_visit_plan(frame->program, SPW_TO_LOOK, deadline_ns);
    if (status)
        return status;

    status = write_all_back(frame->replay, deadline_ns);
    spw_leave_plan(frame->program);
    return status;
}

int spw_frame_flush(spw_frame *frame, uint64_t timeout_ns)
{
    int status = spw_frame_check(frame, SPW_PLANNED, SPW_BETWEEN_ITERATIONS, __func__);

    return status || !has_lent_state(frame) ? status : flush(frame, spw_deadline(timeout_ns));
}

void spw_lending_return_state(struct spw_frame *frame)
{
    const struct spw_settings *settings = &frame->program->manager->settings;

    if (!has_lent_state(frame))
        return;
    /* Nothing may still be on its way home afterwards. If these fail, the state can yet be saved.
     */
    spw_frame_abandon(frame, SPW_FOREVER);
    if (!spw_visit_plan(frame->program, SPW_TO_WRITE, SPW_FOREVER))
        spw_leave_plan(frame->program);
    if (!flush(frame, SPW_FOREVER) || !settings->log)
        return;
    spw_set_error("a frame closed without writing all lent state back: %s", spw_last_error());
    settings->log(settings->log_context, spw_last_error());
}
