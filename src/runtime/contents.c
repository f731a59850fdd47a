/* Copying tensors in from the caller's memory, and out to it. */
#include "runtime/contents.h"

#include "page/shifting.h"
#include "runtime/frame.h"
#include "runtime/piece.h"

/* Part of a tensor that has a home. */
struct portion {
    const struct spw_graph_tensor *tensor;
    uint32_t index;
    uint64_t offset_bytes, size_bytes;
};

static int find_portion(const struct spw_graph *graph, spw_tensor handle, unsigned kinds,
                        struct portion *portion)
{
    int status = spw_graph_index(graph, handle, &portion->index);
    if (status)
        return status;

    const struct spw_graph_tensor *tensor = portion->tensor = &graph->tensors.items[portion->index];
    if (tensor->storage != portion->index)
        return spw_fail(-EINVAL, "'%s' is a view; name its source", tensor->name);
    if (!(kinds & 1u << tensor->kind))
        return spw_fail(-EINVAL, "'%s' is of kind %s, which this call does not take", tensor->name,
                        spw_tensor_kind_names[tensor->kind]);
    return spw_piece_check(tensor->name, tensor->size_bytes, portion->offset_bytes,
                           portion->size_bytes);
}

/* After a failure, `portion` is cut down to what may have changed. */
static int write_home(struct spw_program *program, uint32_t frame, struct portion *portion,
                      const char *data, uint64_t deadline_ns)
{
    uint64_t touched_bytes = 0;
    int status = 0;

    while (!status && touched_bytes < portion->size_bytes) {
        struct spw_piece home = spw_schedule_home(&program->schedule, portion->index,
                                                  portion->offset_bytes + touched_bytes);
        struct spw_errand errand = {
            portion->tensor->name,
            spw_storage_locate(&program->storage, frame, portion->index, home),
            spw_min(home.size_bytes, portion->size_bytes - touched_bytes),
            .deadline_ns = deadline_ns};

        status =
            spw_porter_write(program->manager->porter, &errand, data ? data + touched_bytes : NULL);
        touched_bytes += errand.touched_bytes;
    }
    portion->size_bytes = touched_bytes;
    return status;
}

static int begin_load(struct spw_program *program, const struct portion *portion)
{
    if (portion->tensor->lender != SPW_LENDER_NONE)
        return spw_fail(-EINVAL, "the const tensor '%s' is lent, so it has its contents already",
                        portion->tensor->name);
    pthread_mutex_lock(&program->lock);
    int status = program->sealed ? spw_fail(-EINVAL,
                                            "the const tensor '%s' cannot change once a frame has "
                                            "begun an iteration",
                                            portion->tensor->name)
                                 : spw_filling_check_write(&program->consts, portion->index,
                                                           portion->offset_bytes);
    program->loads_running += !status;
    pthread_mutex_unlock(&program->lock);
    return status;
}

int spw_program_load(spw_program *program, spw_tensor tensor, uint64_t offset_bytes,
                     const void *data, uint64_t size_bytes, uint64_t timeout_ns)
{
    struct portion portion = {.offset_bytes = offset_bytes, .size_bytes = size_bytes};
    int status = program ? spw_program_check_started(program) : spw_fail_null();

    if (!status)
        status = spw_program_check_declared(program, __func__);
    if (!status)
        status = find_portion(&program->graph, tensor, 1u << SPW_TENSOR_CONST, &portion);
    if (status || !size_bytes)
        return status;
    status = begin_load(program, &portion);
    if (status)
        return status;

    status = write_home(program, 0, &portion, data, spw_deadline(timeout_ns));
    pthread_mutex_lock(&program->lock);
    spw_filling_record_write(&program->consts, portion.index, offset_bytes, portion.size_bytes,
                             !status);
    program->loads_running--;
    pthread_mutex_unlock(&program->lock);
    return status;
}

static int write_state(struct spw_replay *replay, struct portion *portion, const char *data,
                       uint64_t deadline_ns)
{
    int status =
        spw_executor_rewind(replay->executor, replay->steps_run, replay->has_outputs, deadline_ns);
    if (status)
        return status;

    spw_flush_start_over(&replay->flush);
    status = write_home(replay->program, replay->index, portion, data, deadline_ns);
    spw_filling_record_write(&replay->state, portion->index, portion->offset_bytes,
                             portion->size_bytes, !status);
    return status;
}

int spw_frame_write(spw_frame *frame, spw_tensor tensor, uint64_t offset_bytes, const void *data,
                    uint64_t size_bytes, uint64_t timeout_ns)
{
    struct portion portion = {.offset_bytes = offset_bytes, .size_bytes = size_bytes};
    uint64_t deadline_ns = spw_deadline(timeout_ns);
    int status = spw_frame_check(frame, SPW_PLANNED, SPW_BETWEEN_ITERATIONS, __func__);

    if (!status)
        status = find_portion(&frame->program->graph, tensor, 1u << SPW_TENSOR_STATE, &portion);
    if (status || !size_bytes)
        return status;

    status = spw_filling_check_write(&frame->replay->state, portion.index, offset_bytes);
    if (!status)
        status = spw_visit_plan(frame->program, SPW_TO_WRITE, deadline_ns);
    if (status)
        return status;

    status = write_state(frame->replay, &portion, data, deadline_ns);
    spw_leave_plan(frame->program);
    return status;
}

static int check_has_contents(struct spw_replay *replay, const struct portion *portion)
{
    struct spw_program *program = replay->program;
    uint32_t first_step = portion->tensor->first_step;

    if (portion->tensor->kind == SPW_TENSOR_STATE)
        return spw_filling_check_read(&replay->state, portion->index, portion->offset_bytes,
                                      portion->size_bytes);
    if (portion->tensor->kind == SPW_TENSOR_CONST) {
        pthread_mutex_lock(&program->lock);
        int status = spw_filling_check_read(&program->consts, portion->index, portion->offset_bytes,
                                            portion->size_bytes);
        pthread_mutex_unlock(&program->lock);
        return status;
    }
    if (first_step != SPW_NONE &&
        (replay->has_outputs || (replay->is_running && first_step < replay->steps_run)))
        return 0;
    return spw_fail(-ENODATA, "no step has written the output '%s' yet", portion->tensor->name);
}

int spw_replay_find_output(struct spw_replay *replay, spw_tensor tensor,
                           const struct spw_graph_tensor **output)
{
    struct portion portion = {0};
    int status = find_portion(&replay->program->graph, tensor, 1u << SPW_TENSOR_OUTPUT, &portion);

    *output = portion.tensor;
    return status || !portion.tensor->size_bytes ? status : check_has_contents(replay, &portion);
}

struct spw_site spw_replay_find_latest(const struct spw_replay *replay, uint32_t tensor,
                                       uint64_t offset_bytes)
{
    const struct spw_program *program = replay->program;
    const struct spw_stock *stock = spw_adoption_stock(program, replay->index, tensor);
    struct spw_standstill standstill = {&program->storage, replay->executor, replay->index,
                                        replay->is_launched ? replay->steps_run
                                                            : (uint32_t)program->graph.steps.count};
    struct spw_site site;

    if (!stock)
        return spw_standstill_find(&standstill, tensor, offset_bytes);
    spw_stock_find(stock, offset_bytes, &site);
    return site;
}

/* During a visit. */
static int read_portion(struct spw_replay *replay, const struct portion *portion, char *data,
                        uint64_t deadline_ns)
{
    struct spw_program *program = replay->program;
    int status = spw_executor_come_to_rest(replay->executor, deadline_ns);

    for (uint64_t read_bytes = 0; !status && read_bytes < portion->size_bytes;) {
        struct spw_site site =
            spw_replay_find_latest(replay, portion->index, portion->offset_bytes + read_bytes);
        struct spw_errand errand = {portion->tensor->name, site.start,
                                    spw_min(site.size_bytes, portion->size_bytes - read_bytes),
                                    .deadline_ns = deadline_ns};
        status = spw_porter_read(program->manager->porter, &errand, data + read_bytes);
        read_bytes += errand.size_bytes;
    }
    if (status && spw_adoption_stock(program, replay->index, portion->index))
        program->adoption.inventory.has_stray_reads = true;
    return status;
}

static int read_from_replay(struct spw_replay *replay, spw_tensor tensor, uint64_t offset_bytes,
                            char *data, uint64_t size_bytes, uint64_t deadline_ns)
{
    const unsigned kinds =
        1u << SPW_TENSOR_CONST | 1u << SPW_TENSOR_STATE | 1u << SPW_TENSOR_OUTPUT;
    struct spw_program *program = replay->program;
    struct portion portion = {.offset_bytes = offset_bytes, .size_bytes = size_bytes};
    int status = find_portion(&program->graph, tensor, kinds, &portion);

    if (status || !size_bytes)
        return status;
    status = check_has_contents(replay, &portion);
    if (!status)
        status = spw_visit_plan(program, SPW_TO_LOOK, deadline_ns);
    if (status)
        return status;

    status = read_portion(replay, &portion, data, deadline_ns);
    spw_leave_plan(program);
    return status;
}

static int read_from_runner(struct spw_runner *runner, spw_tensor tensor, uint64_t offset_bytes,
                            char *data, uint64_t size_bytes, uint64_t deadline_ns)
{
    struct spw_porter *porter = runner->pool->manager->porter;
    struct spw_binding *binding;
    int status = spw_runner_find(runner, tensor, &binding);

    if (!status)
        status = spw_piece_check(binding->name, binding->size_bytes, offset_bytes, size_bytes);
    if (status || !size_bytes)
        return status;
    status = spw_lane_drain(runner->lane, deadline_ns);
    if (status)
        return status;

    struct spw_errand errand = {binding->name,
                                {runner->pool->tier, .memory = binding->data + offset_bytes},
                                size_bytes,
                                .deadline_ns = deadline_ns};
    status = spw_porter_read(porter, &errand, data);
    /* A pool may give the block's region back at any time, so no copy may be left reading it. */
    if (status)
        spw_porter_outwait(porter, errand.turn, SPW_FOREVER);
    return status;
}

int spw_frame_copy_out(struct spw_frame *frame, spw_tensor tensor, uint64_t offset_bytes,
                       char *data, uint64_t size_bytes, uint64_t deadline_ns)
{
    if (frame->runner)
        return read_from_runner(frame->runner, tensor, offset_bytes, data, size_bytes, deadline_ns);
    if (frame->recorder)
        return spw_recorder_read(frame->recorder, tensor, offset_bytes, data, size_bytes,
                                 deadline_ns);
    return read_from_replay(frame->replay, tensor, offset_bytes, data, size_bytes, deadline_ns);
}

int spw_frame_read(spw_frame *frame, spw_tensor tensor, uint64_t offset_bytes, void *data,
                   uint64_t size_bytes, uint64_t timeout_ns)
{
    const unsigned phases = SPW_BETWEEN_ITERATIONS | SPW_BETWEEN_STEPS | SPW_HALF_ABANDONED;
    uint64_t deadline_ns = spw_deadline(timeout_ns);
    int status = spw_frame_check(frame, SPW_ANY_FRAME, phases, __func__);

    if (status || (size_bytes && !data))
        return status ? status : spw_fail_null();
    return spw_frame_copy_out(frame, tensor, offset_bytes, data, size_bytes, deadline_ns);
}
