/* Copying tensors in from the caller's memory, and out to it. */
#include "runtime/contents.h"

#include <inttypes.h>

#include "runtime/frame.h"

/* Part of a tensor that has a home. */
struct piece {
    const struct spw_graph_tensor *tensor;
    uint32_t index;
    uint64_t offset_bytes, size_bytes;
};

int spw_piece_check(const char *name, uint64_t tensor_bytes, uint64_t offset_bytes,
                    uint64_t size_bytes)
{
    if (offset_bytes > tensor_bytes || size_bytes > tensor_bytes - offset_bytes)
        return spw_fail(-EINVAL,
                        "%" PRIu64 " bytes at %" PRIu64 " end past the %" PRIu64 " bytes of '%s'",
                        size_bytes, offset_bytes, tensor_bytes, name);
    /* A checksum covers a whole block. The rule holds in every tier, so budgets never matter. */
    if (offset_bytes % SPW_BLOCK_BYTES ||
        (size_bytes % SPW_BLOCK_BYTES && offset_bytes + size_bytes < tensor_bytes))
        return spw_fail(-EINVAL,
                        "%" PRIu64 " bytes at %" PRIu64 " of '%s' are not whole blocks of %d bytes",
                        size_bytes, offset_bytes, name, SPW_BLOCK_BYTES);
    return 0;
}

static int find_piece(const struct spw_graph *graph, spw_tensor handle, unsigned kinds,
                      struct piece *piece)
{
    int status = spw_graph_index(graph, handle, &piece->index);
    if (status)
        return status;

    const struct spw_graph_tensor *tensor = piece->tensor = &graph->tensors.items[piece->index];
    if (tensor->storage != piece->index)
        return spw_fail(-EINVAL, "'%s' is a view; name its source", tensor->name);
    if (!(kinds & 1u << tensor->kind))
        return spw_fail(-EINVAL, "'%s' is of kind %s, which this call does not take", tensor->name,
                        spw_tensor_kind_names[tensor->kind]);
    return spw_piece_check(tensor->name, tensor->size_bytes, piece->offset_bytes,
                           piece->size_bytes);
}

static struct spw_errand errand_for(const struct spw_program *program, uint32_t frame,
                                    const struct piece *piece, struct spw_place place,
                                    uint64_t deadline_ns)
{
    struct spw_endpoint start = spw_storage_locate(&program->storage, frame, piece->index, place);

    return (struct spw_errand){piece->tensor->name, spw_endpoint_at(start, piece->offset_bytes),
                               piece->size_bytes, .deadline_ns = deadline_ns};
}

/* After a failure, `piece` is cut down to what may have changed. */
static int write_home(struct spw_program *program, uint32_t frame, struct piece *piece,
                      const void *data, uint64_t deadline_ns)
{
    struct spw_errand errand =
        errand_for(program, frame, piece, program->schedule.homes[piece->index], deadline_ns);
    int status = spw_porter_write(program->manager->porter, &errand, data);

    piece->size_bytes = errand.touched_bytes;
    return status;
}

static int begin_load(struct spw_program *program, const struct piece *piece)
{
    pthread_mutex_lock(&program->lock);
    int status = program->sealed
                     ? spw_fail(-EINVAL,
                                "the const tensor '%s' cannot change once a frame has "
                                "begun an iteration",
                                piece->tensor->name)
                     : spw_filling_check_write(&program->consts, piece->index, piece->offset_bytes);
    program->loads_running += !status;
    pthread_mutex_unlock(&program->lock);
    return status;
}

int spw_program_load(spw_program *program, spw_tensor tensor, uint64_t offset_bytes,
                     const void *data, uint64_t size_bytes, uint64_t timeout_ns)
{
    struct piece piece = {.offset_bytes = offset_bytes, .size_bytes = size_bytes};
    int status = program ? spw_program_check_started(program) : spw_fail_null();

    if (!status)
        status = spw_program_check_declared(program, __func__);
    if (!status)
        status = find_piece(&program->graph, tensor, 1u << SPW_CONST, &piece);
    if (status || !size_bytes)
        return status;
    status = begin_load(program, &piece);
    if (status)
        return status;

    status = write_home(program, 0, &piece, data, spw_deadline(timeout_ns));
    pthread_mutex_lock(&program->lock);
    spw_filling_record_write(&program->consts, piece.index, offset_bytes, piece.size_bytes,
                             !status);
    program->loads_running--;
    pthread_mutex_unlock(&program->lock);
    return status;
}

int spw_frame_write(spw_frame *frame, spw_tensor tensor, uint64_t offset_bytes, const void *data,
                    uint64_t size_bytes, uint64_t timeout_ns)
{
    struct piece piece = {.offset_bytes = offset_bytes, .size_bytes = size_bytes};
    uint64_t deadline_ns = spw_deadline(timeout_ns);
    int status = spw_frame_check(frame, SPW_PLANNED, SPW_BETWEEN_ITERATIONS, __func__);

    if (!status)
        status = find_piece(&frame->program->graph, tensor, 1u << SPW_STATE, &piece);
    if (status || !size_bytes)
        return status;

    struct spw_replay *replay = frame->replay;
    status = spw_filling_check_write(&replay->state, piece.index, offset_bytes);
    if (!status)
        status = spw_executor_rewind(replay->executor, deadline_ns);
    if (status)
        return status;

    status = write_home(frame->program, replay->index, &piece, data, deadline_ns);
    spw_filling_record_write(&replay->state, piece.index, offset_bytes, piece.size_bytes, !status);
    return status;
}

static int check_has_contents(struct spw_replay *replay, const struct piece *piece)
{
    struct spw_program *program = replay->program;
    uint32_t first_step = piece->tensor->first_step;

    if (piece->tensor->kind == SPW_STATE)
        return spw_filling_check_read(&replay->state, piece->index, piece->offset_bytes,
                                      piece->size_bytes);
    if (piece->tensor->kind == SPW_CONST) {
        pthread_mutex_lock(&program->lock);
        int status = spw_filling_check_read(&program->consts, piece->index, piece->offset_bytes,
                                            piece->size_bytes);
        pthread_mutex_unlock(&program->lock);
        return status;
    }
    if (first_step != SPW_NONE &&
        (replay->has_outputs || (replay->is_running && first_step < replay->steps_run)))
        return 0;
    return spw_fail(-ENODATA, "no step has written the output '%s' yet", piece->tensor->name);
}

static int find_contents(struct spw_replay *replay, const struct piece *piece, uint64_t deadline_ns,
                         struct spw_errand *errand)
{
    struct spw_place place;

    *errand = (struct spw_errand){.tensor = piece->tensor->name};
    if (!piece->size_bytes)
        return 0;
    int status = check_has_contents(replay, piece);
    if (!status)
        status = spw_executor_find(replay->executor, piece->index, replay->steps_run, deadline_ns,
                                   &place);
    if (!status)
        *errand = errand_for(replay->program, replay->index, piece, place, deadline_ns);
    return status;
}

int spw_replay_find_output(struct spw_replay *replay, spw_tensor tensor, uint64_t deadline_ns,
                           struct spw_errand *errand)
{
    struct piece piece = {0};
    int status = find_piece(&replay->program->graph, tensor, 1u << SPW_OUTPUT, &piece);
    if (status)
        return status;

    piece.size_bytes = piece.tensor->size_bytes;
    return find_contents(replay, &piece, deadline_ns, errand);
}

static int find_in_replay(struct spw_replay *replay, spw_tensor tensor, struct piece *piece,
                          uint64_t deadline_ns, struct spw_errand *errand)
{
    const unsigned kinds = 1u << SPW_CONST | 1u << SPW_STATE | 1u << SPW_OUTPUT;
    int status = find_piece(&replay->program->graph, tensor, kinds, piece);

    return status ? status : find_contents(replay, piece, deadline_ns, errand);
}

static int find_in_runner(struct spw_runner *runner, spw_tensor tensor, const struct piece *piece,
                          uint64_t deadline_ns, struct spw_errand *errand)
{
    struct spw_binding *binding;
    int status = spw_runner_find(runner, tensor, &binding);

    if (!status)
        status = spw_piece_check(binding->name, binding->size_bytes, piece->offset_bytes,
                                 piece->size_bytes);
    if (status || !piece->size_bytes)
        return status;
    *errand =
        (struct spw_errand){binding->name,
                            {runner->pool->tier, .memory = binding->data + piece->offset_bytes},
                            piece->size_bytes,
                            .deadline_ns = deadline_ns};
    return spw_lane_drain(runner->lane, deadline_ns);
}

int spw_frame_read(spw_frame *frame, spw_tensor tensor, uint64_t offset_bytes, void *data,
                   uint64_t size_bytes, uint64_t timeout_ns)
{
    const unsigned phases = SPW_BETWEEN_ITERATIONS | SPW_BETWEEN_STEPS | SPW_HALF_ABANDONED;
    struct piece piece = {.offset_bytes = offset_bytes, .size_bytes = size_bytes};
    uint64_t deadline_ns = spw_deadline(timeout_ns);
    struct spw_errand errand;
    int status = spw_frame_check(frame, SPW_EITHER, phases, __func__);

    if (!status && size_bytes && !data)
        status = spw_fail_null();
    if (!status)
        status = frame->runner
                     ? find_in_runner(frame->runner, tensor, &piece, deadline_ns, &errand)
                     : find_in_replay(frame->replay, tensor, &piece, deadline_ns, &errand);
    if (status || !size_bytes)
        return status;

    struct spw_porter *porter = frame->program->manager->porter;
    status = spw_porter_read(porter, &errand, data);
    /* A pool may give the block's region back at any time, so no copy may be left reading it. */
    if (status && frame->runner)
        spw_porter_drain(porter);
    return status;
}
