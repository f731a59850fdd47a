/* The steps of a replay, and where their tensors are. */
#include "runtime/replay.h"

#include "base/thread.h"

static const struct spw_graph_step *current_step(const struct spw_replay *replay)
{
    return &replay->program->graph.steps.items[replay->steps_run];
}

static bool is_born_in(const struct spw_graph_tensor *tensor, uint32_t step)
{
    return tensor->first_step == step && !tensor->starts_with_read &&
           tensor->kind != SPW_TENSOR_STATE;
}

static bool dies_in(const struct spw_graph_tensor *tensor, uint32_t step)
{
    return tensor->last_step == step && !spw_kind_persists(tensor->kind);
}

static int fill_tensors(const struct spw_replay *replay,
                        bool (*is_chosen)(const struct spw_graph_tensor *tensor, uint32_t step),
                        uint8_t byte)
{
    const struct spw_program *program = replay->program;
    const struct spw_graph_step *step = current_step(replay);
    int status = 0;

    for (uint32_t i = step->first_use; !status && i < step->first_use + step->use_count; i++) {
        uint32_t index = program->graph.uses.items[i].tensor;
        const struct spw_graph_tensor *tensor = &program->graph.tensors.items[index];

        if (is_chosen(tensor, replay->steps_run))
            status = spw_lane_fill(replay->lane,
                                   spw_replay_memory(replay, program->schedule.bindings[i]), byte,
                                   tensor->size_bytes);
    }
    return status;
}

int spw_replay_begin_any_step(struct spw_replay *replay, uint64_t timeout_ns)
{
    if (replay->steps_run == replay->program->graph.steps.count)
        return spw_fail(-EINVAL, "all %u steps have run; end the iteration", replay->steps_run);

    int status = 0;
    if (!replay->is_launched) {
        uint64_t start_ns = spw_now_ns(), deadline_ns = spw_deadline(timeout_ns);

        status = spw_replay_launch(replay, deadline_ns);
        replay->timekeeper.stalled_ns += spw_now_ns() - start_ns;
        timeout_ns = spw_time_left(deadline_ns);
    }
    if (!status)
        status = spw_timekeeper_await_room(&replay->timekeeper, timeout_ns);
    if (!status)
        status = spw_executor_await_step(replay->executor, replay->steps_run, timeout_ns);
    replay->timekeeper.stalled_ns += spw_executor_take_stall(replay->executor);
    if (!status && replay->program->zeroes)
        status = fill_tensors(replay, is_born_in, 0);
    if (status)
        return spw_fail(status, "step %u '%s': %s", replay->steps_run, current_step(replay)->name,
                        spw_last_error());
    spw_timekeeper_start_step(&replay->timekeeper);
    return 0;
}

int spw_replay_end_any_step(struct spw_replay *replay)
{
    spw_timekeeper_stop_step(&replay->timekeeper, replay->steps_run, true);

    int status = replay->program->checks ? fill_tensors(replay, dies_in, SPW_POISON) : 0;
    if (!status)
        status = spw_executor_end_step(replay->executor, replay->steps_run);
    replay->steps_run += !status;
    return status;
}

/* State that the step was to replace was not loaded for it, so its place may hold anything. */
int spw_replay_give_up_step(struct spw_replay *replay)
{
    const struct spw_program *program = replay->program;
    const struct spw_graph_step *step = current_step(replay);
    int status = spw_replay_end_step(replay);

    for (uint32_t i = step->first_use; !status && i < step->first_use + step->use_count; i++) {
        const struct spw_use *use = &program->graph.uses.items[i];
        const struct spw_graph_tensor *tensor = &program->graph.tensors.items[use->tensor];

        if (tensor->kind == SPW_TENSOR_STATE && !use->reads &&
            !spw_stays_put(&program->schedule, use->tensor))
            spw_filling_record_write(&replay->state, use->tensor, 0, tensor->size_bytes, false);
    }
    return status;
}

void *spw_replay_find_any_data(const struct spw_replay *replay, spw_tensor tensor)
{
    const struct spw_program *program = replay->program;
    uint32_t index;

    if (spw_graph_index(&program->graph, tensor, &index))
        return NULL;

    const struct spw_graph_tensor *found = &program->graph.tensors.items[index];
    uint32_t use = spw_graph_find_use(&program->graph, replay->steps_run, found->storage);
    if (use == SPW_NONE || !found->size_bytes) {
        spw_set_error("step %u '%s' has no bytes of '%s'", replay->steps_run,
                      current_step(replay)->name, found->name);
        return NULL;
    }
    return spw_replay_memory(replay, program->schedule.bindings[use]) + found->storage_offset;
}

/* False if it is dead, or swaps and is not the open step's. */
static bool find_storage(const struct spw_replay *replay, uint32_t index,
                         struct spw_tensor_extent *extent)
{
    const struct spw_schedule *schedule = &replay->program->schedule;
    const struct spw_graph_tensor *tensor = &schedule->graph->tensors.items[index];
    uint32_t step = replay->steps_run, use = spw_graph_find_use(schedule->graph, step, index);
    bool is_timely = spw_kind_persists(tensor->kind) ||
                     (tensor->first_step <= step && step <= tensor->last_step);

    if (use == SPW_NONE && !(is_timely && spw_stays_put(schedule, index)))
        return false;

    struct spw_place place = use == SPW_NONE ? schedule->slots[index] : schedule->bindings[use];
    bool lies_apart = place.segment == SPW_SEGMENT_LENT ||
                      (place.segment == SPW_SEGMENT_KEPT && place.offset < replay->fixed_bytes);
    uintptr_t start = (uintptr_t)spw_replay_memory(replay, place);
    *extent = (struct spw_tensor_extent){
        .name = tensor->name,
        .tensor = index,
        .start = start,
        .size_bytes = tensor->size_bytes,
        .room_start = lies_apart ? start : replay->segments[place.segment],
        .room_bytes =
            lies_apart ? tensor->size_bytes : schedule->segment_bytes[place.tier][place.segment],
        .is_untimely = !is_timely};
    return true;
}

int spw_replay_list_extents(const struct spw_replay *replay, struct spw_extents *extents)
{
    const struct spw_graph *graph = &replay->program->graph;
    struct spw_tensor_extent extent;
    int status = 0;

    for (uint32_t i = 0; !status && i < graph->tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &graph->tensors.items[i];

        if (!tensor->size_bytes || !find_storage(replay, tensor->storage, &extent))
            continue;
        if (tensor->storage != i)
            extent = spw_view_extent(&extent, tensor->name, i,
                                     extent.start + tensor->storage_offset, tensor->size_bytes);
        status = SPW_ARRAY_PUSH(&extents->list, extent);
    }
    return status;
}
