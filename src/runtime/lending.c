#include "runtime/lending.h"

#include <string.h>

#include "base/thread.h"
#include "runtime/loans.h"
#include "transfer/carry.h"

bool spw_lends_state(const struct spw_program *program)
{
    const struct spw_graph *graph = &program->graph;

    for (size_t i = 0; i < graph->tensors.count; i++)
        if (spw_is_lent(&graph->tensors.items[i], SPW_TENSOR_STATE))
            return true;
    return false;
}

static int fill_homes(struct spw_program *program, uint32_t index)
{
    const struct spw_graph_tensor *tensor = &program->graph.tensors.items[index];
    struct spw_piece home;
    int status = 0;

    /* Between two frames the caller was free to change its state. */
    if (tensor->loan && tensor->loan->checksums)
        memset(tensor->loan->checksums, 0,
               spw_divide_up(tensor->size_bytes, SPW_IO_UNIT_BYTES) * sizeof(uint64_t));
    for (uint64_t at = 0; !status && at < tensor->size_bytes; at += home.size_bytes) {
        home = spw_schedule_home(&program->schedule, index, at);
        if (home.place.segment != SPW_SEGMENT_LENT)
            status =
                spw_carry(program->manager->mover, tensor->name, spw_loan_locate(tensor, at),
                          spw_storage_locate(&program->storage, 0, index, home), home.size_bytes);
    }
    return status;
}

/* A tensor has contents only from here on, so no new plan takes an empty copy for its home. */
static int fill_all(struct spw_program *program, struct spw_filling *filling)
{
    int status = 0;

    for (uint32_t i = 0; !status && i < program->graph.tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &program->graph.tensors.items[i];

        if (spw_is_lent(tensor, filling->kind) && !(status = fill_homes(program, i)))
            spw_filling_record_write(filling, i, 0, tensor->size_bytes, true);
    }
    return status;
}

int spw_lending_fill_consts(struct spw_program *program)
{
    return fill_all(program, &program->consts);
}

int spw_lending_fill_state(struct spw_replay *replay)
{
    int status = spw_visit_plan(replay->program, SPW_TO_WRITE, SPW_FOREVER);
    if (status)
        return status;

    status = fill_all(replay->program, &replay->state);
    spw_leave_plan(replay->program);
    return status;
}

void spw_lending_return_state(struct spw_replay *replay)
{
    const struct spw_settings *settings = &replay->program->manager->settings;

    /* Nothing may be on its way home afterwards. If this fails, the state can yet be saved. */
    if (!spw_visit_plan(replay->program, SPW_TO_WRITE, SPW_FOREVER))
        spw_leave_plan(replay->program);
    if (!spw_flush(replay, SPW_FOREVER) || !settings->log)
        return;
    spw_set_error("a frame closed without writing all lent state back: %s", spw_last_error());
    settings->log(settings->log_context, spw_last_error());
}
