/* Copying tensors in from the caller's memory, and out to it. */
#include <inttypes.h>

#include "base/thread.h"
#include "runtime/frame.h"

/* Part of a tensor that has a home. */
struct piece {
    const struct spw_graph_tensor *tensor;
    uint32_t index;
    uint64_t offset_bytes, size_bytes;
};

static int find_piece(const struct spw_graph *graph, spw_tensor handle, unsigned kinds,
                      struct piece *piece)
{
    int status = spw_graph_index(graph, handle, &piece->index);
    if (status)
        return status;

    const struct spw_graph_tensor *tensor = piece->tensor = &graph->tensors.items[piece->index];
    uint64_t offset = piece->offset_bytes, size = piece->size_bytes;
    if (tensor->storage != piece->index)
        return spw_fail(-EINVAL, "'%s' is a view; name its source", tensor->name);
    if (!(kinds & 1u << tensor->kind))
        return spw_fail(-EINVAL, "'%s' is of kind %s, which this call does not take", tensor->name,
                        spw_tensor_kind_names[tensor->kind]);
    if (offset > tensor->size_bytes || size > tensor->size_bytes - offset)
        return spw_fail(-EINVAL,
                        "%" PRIu64 " bytes at %" PRIu64 " end past the %" PRIu64 " bytes of '%s'",
                        size, offset, tensor->size_bytes, tensor->name);
    /* A checksum covers a whole block. The rule holds in every tier, so that budgets never matter.
     */
    if (offset % SPW_BLOCK_BYTES || (size % SPW_BLOCK_BYTES && offset + size < tensor->size_bytes))
        return spw_fail(-EINVAL,
                        "%" PRIu64 " bytes at %" PRIu64 " of '%s' are not whole blocks of %d bytes",
                        size, offset, tensor->name, SPW_BLOCK_BYTES);
    return 0;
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
    int status = program ? spw_program_check_planned(program) : spw_fail_null();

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
    int status = spw_frame_check(frame, SPW_BETWEEN_ITERATIONS, __func__);

    if (!status)
        status = find_piece(&frame->program->graph, tensor, 1u << SPW_STATE, &piece);
    if (status || !size_bytes)
        return status;
    status = spw_filling_check_write(&frame->state, piece.index, offset_bytes);
    if (!status)
        status = spw_executor_rewind(frame->executor, deadline_ns);
    if (status)
        return status;

    status = write_home(frame->program, frame->index, &piece, data, deadline_ns);
    spw_filling_record_write(&frame->state, piece.index, offset_bytes, piece.size_bytes, !status);
    return status;
}

static int check_has_contents(struct spw_frame *frame, const struct piece *piece)
{
    struct spw_program *program = frame->program;
    uint32_t first_step = piece->tensor->first_step;

    if (piece->tensor->kind == SPW_STATE)
        return spw_filling_check_read(&frame->state, piece->index, piece->offset_bytes,
                                      piece->size_bytes);
    if (piece->tensor->kind == SPW_CONST) {
        pthread_mutex_lock(&program->lock);
        int status = spw_filling_check_read(&program->consts, piece->index, piece->offset_bytes,
                                            piece->size_bytes);
        pthread_mutex_unlock(&program->lock);
        return status;
    }
    bool written_now = frame->iterations_begun && first_step < frame->steps_run;
    if (written_now || (frame->iterations_begun > 1 && first_step != SPW_NONE))
        return 0;
    return spw_fail(-ENODATA, "no step has written the output '%s' yet", piece->tensor->name);
}

int spw_frame_read(spw_frame *frame, spw_tensor tensor, uint64_t offset_bytes, void *data,
                   uint64_t size_bytes, uint64_t timeout_ns)
{
    const unsigned kinds = 1u << SPW_CONST | 1u << SPW_STATE | 1u << SPW_OUTPUT;
    struct piece piece = {.offset_bytes = offset_bytes, .size_bytes = size_bytes};
    uint64_t deadline_ns = spw_deadline(timeout_ns);
    struct spw_place place;
    int status = spw_frame_check(frame, SPW_BETWEEN_ITERATIONS | SPW_BETWEEN_STEPS, __func__);

    if (!status)
        status = find_piece(&frame->program->graph, tensor, kinds, &piece);
    if (status || !size_bytes)
        return status;
    status = data ? check_has_contents(frame, &piece) : spw_fail_null();
    if (!status)
        status =
            spw_executor_find(frame->executor, piece.index, frame->steps_run, deadline_ns, &place);
    if (status)
        return status;

    struct spw_errand errand = errand_for(frame->program, frame->index, &piece, place, deadline_ns);
    return spw_porter_read(frame->program->manager->porter, &errand, data);
}
