/* The steps of a recorder, and where their tensors are. */
#include "base/thread.h"
#include "runtime/recorder.h"

static int serve_on_demand(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    struct spw_journal *journal = &recorder->journal;
    struct spw_timekeeper *timekeeper = &recorder->timekeeper;
    int status = spw_lane_refuse_capture(recorder->lane);

    timekeeper->is_timing = true;
    if (!status)
        status = spw_timekeeper_prepare(timekeeper, journal->steps + 1, 0);
    if (!status)
        status = spw_stopwatch_wait_for_room(timekeeper->stopwatch, deadline_ns);
    recorder->demands.count = 0;
    for (size_t i = 0; !status && i < journal->claims.count; i++) {
        const struct spw_step_claim *claim = &journal->claims.items[i];
        struct spw_body *body = spw_journal_body(journal, claim->touch.origin);

        if (claim->size_bytes)
            status = spw_recorder_demand(recorder, body, claim->size_bytes,
                                         claim->touch.writes || !body->exists);
    }
    if (!status)
        status = spw_recorder_page_in(recorder, deadline_ns);
    for (size_t i = 0, met_count = 0; !status && i < journal->claims.count; i++)
        if (journal->claims.items[i].size_bytes)
            journal->claims.items[i].data =
                (char *)(uintptr_t)recorder->demands.items[met_count++].seat.address;
    return status;
}

static int serve_by_plan(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    const struct spw_program *program = recorder->program;
    struct spw_journal *journal = &recorder->journal;
    int status = spw_timekeeper_await_room(&recorder->timekeeper, spw_time_left(deadline_ns));

    if (!status)
        status =
            spw_executor_await_step(recorder->executor, journal->steps, spw_time_left(deadline_ns));
    for (size_t i = 0; !status && i < journal->claims.count; i++) {
        struct spw_step_claim *claim = &journal->claims.items[i];
        uint32_t use = spw_graph_find_use(&recorder->script->graph, journal->steps,
                                          spw_script_tensor(recorder->script, claim->touch.origin));

        if (use != SPW_NONE)
            claim->data = (char *)(uintptr_t)spw_storage_address(&program->storage, 0,
                                                                 program->schedule.bindings[use]);
    }
    return status;
}

/* Gives what is born, or has grown, its first bytes. */
static int fill(struct spw_recorder *recorder, const struct spw_step_claim *claim)
{
    const struct spw_body *body = spw_journal_body(&recorder->journal, claim->touch.origin);
    uint64_t new_bytes = claim->size_bytes - body->size_bytes;

    if (!new_bytes)
        return 0;
    if (claim->contents)
        return spw_fence_upload(&recorder->uploads, recorder->lane, claim->data, claim->contents,
                                new_bytes);
    if (!(claim->touch.origin & SPW_LASTING))
        return recorder->program->zeroes ? spw_lane_fill(recorder->lane, claim->data, 0, new_bytes)
                                         : 0;

    /* A graph would clear the new bytes again at every launch. */
    int status = spw_lane_refuse_capture(recorder->lane);
    return status ? status
                  : spw_lane_fill(recorder->lane, claim->data + body->size_bytes, 0, new_bytes);
}

/* A step that moves tensors itself, on demand or to a plan's homes, stalls all the while. */
static int serve(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    const struct spw_inventory *inventory = &recorder->inventory;
    uint64_t start_ns = spw_now_ns(), moved_bytes = inventory->moved_bytes;
    int status = spw_recorder_set_course(recorder, deadline_ns);

    if (!status)
        status = (recorder->is_launched ? serve_by_plan : serve_on_demand)(recorder, deadline_ns);

    uint64_t stalled_ns = recorder->executor ? spw_executor_take_stall(recorder->executor) : 0;
    if (inventory->moved_bytes != moved_bytes || status == -ETIMEDOUT)
        stalled_ns = spw_now_ns() - start_ns;
    recorder->timekeeper.stalled_ns += stalled_ns;
    return status;
}

int spw_recorder_begin_step(struct spw_recorder *recorder, struct spw_operand *operands,
                            size_t count, uint64_t timeout_ns)
{
    struct spw_journal *journal = &recorder->journal;
    uint64_t deadline_ns = spw_deadline(timeout_ns);
    int status = spw_journal_draft_step(journal, operands, count);
    if (status)
        return status;

    status = serve(recorder, deadline_ns);
    for (size_t i = 0; !status && i < journal->claims.count; i++)
        status = fill(recorder, &journal->claims.items[i]);
    if (status) {
        spw_journal_undo_step(journal);
        return spw_fail(status, "step %u: %s", journal->steps, spw_last_error());
    }
    spw_recorder_compare_step(recorder);
    spw_journal_commit_step(journal, operands);
    spw_timekeeper_start_step(&recorder->timekeeper);
    return 0;
}

int spw_recorder_end_step(struct spw_recorder *recorder)
{
    struct spw_journal *journal = &recorder->journal;

    spw_timekeeper_stop_step(&recorder->timekeeper, journal->steps, recorder->is_launched);
    if (recorder->is_launched) {
        int status = spw_executor_end_step(recorder->executor, journal->steps);
        if (status)
            return status;
        spw_script_expire(recorder->script, journal);
    }
    spw_journal_end_step(journal);
    return 0;
}

void *spw_recorder_data(struct spw_recorder *recorder, spw_tensor tensor)
{
    struct spw_journal *journal = &recorder->journal;
    uint32_t key;

    if (spw_journal_find(journal, tensor, &key))
        return NULL;

    const struct spw_meaning *meaning = &journal->meanings.items[key];
    for (size_t i = 0; meaning->size_bytes && i < journal->operands.count; i++)
        if (journal->operands.items[i].key == key)
            return journal->claims.items[journal->operands.items[i].claim].data +
                   meaning->offset_bytes;
    spw_set_error("step %u has no bytes of '%s'", journal->steps,
                  spw_journal_key(journal, key)->name);
    return NULL;
}

int spw_recorder_list_extents(const struct spw_recorder *recorder, struct spw_extents *extents)
{
    const struct spw_journal *journal = &recorder->journal;
    int status = 0;

    for (size_t i = 0; !status && i < journal->claims.count; i++) {
        const struct spw_step_claim *claim = &journal->claims.items[i];
        uint32_t key = spw_journal_body(journal, claim->touch.origin)->key;
        struct spw_tensor_extent extent = {spw_journal_key(journal, key)->name, key,
                                           (uintptr_t)claim->data, .size_bytes = claim->size_bytes};

        if (claim->size_bytes)
            status = SPW_ARRAY_PUSH(&extents->list, extent);
    }
    return status;
}
