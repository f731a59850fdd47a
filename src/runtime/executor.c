#include "runtime/executor.h"

#include <stdlib.h>

#include "base/thread.h"
#include "device/follower.h"

struct copy {
    struct spw_executor *executor;
    struct spw_transfer transfer;
    uint64_t ticket; /* while it is wholly enqueued on the device, and not yet done; else 0 */
    struct spw_queue_link failed;
};

struct spw_executor {
    const struct spw_storage *storage;
    const struct spw_schedule *schedule;
    const struct spw_whereabouts *whereabouts;
    struct spw_mover *mover;
    struct spw_device *device;
    struct spw_follower *follower;
    const void *const *inputs;
    struct spw_commentary *commentary;
    void *stream;
    uint32_t frame;
    uint64_t awaited_ticket; /* the latest that the stream was told to wait for */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct spw_progress progress;
    struct copy *copies;               /* by op, and then by prime */
    struct spw_progress next_progress; /* these two are for the schedule to come */
    struct copy *next_copies;
    size_t unprimed_count; /* no op starts until this is 0 */
    uint64_t first_turn;   /* of the current iteration */
    uint64_t first_number; /* of the iteration that started cold */
    uint64_t done_ticket;
    size_t in_flight;
    struct spw_queue failures;
    struct spw_transfer rescue; /* of what a rewind finds away from home */
    uint32_t rescued_count;     /* tensors that it has been through */
    uint64_t rescued_bytes;     /* of the next one */
    bool is_rescuing, failure_reported, device_failed, closing;
};

static const struct spw_op *op_of(const struct copy *copy)
{
    const struct spw_schedule *schedule = copy->executor->schedule;
    size_t index = (size_t)(copy - copy->executor->copies);

    return index < schedule->ops.count ? &schedule->ops.items[index]
                                       : &schedule->primes.items[index - schedule->ops.count];
}

static const char *tensor_name(const struct spw_executor *executor, const struct spw_op *op)
{
    return executor->schedule->graph->tensors.items[op->tensor].name;
}

static void copy_enqueued(struct spw_transfer *transfer, uint64_t ticket);
static void copy_done(struct spw_transfer *transfer);

static struct spw_endpoint locate(const struct spw_executor *executor, const struct spw_op *op,
                                  struct spw_place place)
{
    if (spw_is_input(place))
        return (struct spw_endpoint){.tier = place.tier,
                                     .memory = (char *)executor->inputs[op->tensor] + place.offset};
    return spw_storage_locate(executor->storage, executor->frame, op->tensor,
                              (struct spw_piece){op->offset_bytes, op->size_bytes, place});
}

static struct spw_transfer transfer_for(const struct spw_executor *executor,
                                        const struct spw_op *op, uint64_t turn)
{
    return (struct spw_transfer){.from = locate(executor, op, op->from),
                                 .to = locate(executor, op, op->to),
                                 .size_bytes = op->size_bytes,
                                 .turn = turn,
                                 .done = copy_done};
}

static void submit(struct spw_executor *executor, struct spw_transfer *transfer)
{
    executor->in_flight++;
    spw_mover_submit(executor->mover, transfer);
}

static void start_copy_if_ready(struct spw_executor *executor, uint32_t index)
{
    const struct spw_schedule *schedule = executor->schedule;
    const struct spw_op *op = &schedule->ops.items[index];
    struct spw_progress *progress = &executor->progress;
    struct spw_transfer *transfer = &executor->copies[index].transfer;

    if (!spw_op_is_copy(op) || executor->closing || executor->unprimed_count ||
        !spw_progress_try_start(progress, index))
        return;

    /* It may be a write-back of the iteration before the current one, or a prefetch of the next. */
    uint64_t iterations_ahead = progress->ops[index].finished + 2 - progress->begun;
    *transfer = transfer_for(
        executor, op, executor->first_turn + iterations_ahead * schedule->ops.count + op->turn);
    transfer->enqueued = copy_enqueued;
    submit(executor, transfer);
}

static void start_ready_copies(struct spw_executor *executor)
{
    for (uint32_t i = 0; !executor->unprimed_count && i < executor->schedule->ops.count; i++)
        start_copy_if_ready(executor, i);
}

static void start_priming(struct spw_executor *executor)
{
    const struct spw_schedule *schedule = executor->schedule;

    executor->unprimed_count = schedule->primes.count;
    for (size_t i = 0; i < schedule->primes.count; i++) {
        struct spw_transfer *transfer = &executor->copies[schedule->ops.count + i].transfer;

        *transfer = transfer_for(executor, &schedule->primes.items[i], executor->first_turn);
        submit(executor, transfer);
    }
}

static void finish_op(struct spw_executor *executor, uint32_t index)
{
    const struct spw_op *op = &executor->schedule->ops.items[index];

    spw_progress_finish(&executor->progress, index);
    start_copy_if_ready(executor, index);
    for (uint32_t i = 0; i < op->successor_count; i++)
        start_copy_if_ready(executor, executor->schedule->successors[op->first_successor + i]);
}

static void copy_enqueued(struct spw_transfer *transfer, uint64_t ticket)
{
    struct copy *copy = SPW_CONTAINER(transfer, struct copy, transfer);
    struct spw_executor *executor = copy->executor;

    pthread_mutex_lock(&executor->lock);
    copy->ticket = ticket;
    pthread_cond_signal(&executor->changed);
    pthread_mutex_unlock(&executor->lock);
}

static void copy_done(struct spw_transfer *transfer)
{
    struct copy *copy = SPW_CONTAINER(transfer, struct copy, transfer);
    struct spw_executor *executor = copy->executor;

    pthread_mutex_lock(&executor->lock);
    executor->in_flight--;
    executor->done_ticket = spw_max(executor->done_ticket, copy->ticket);
    copy->ticket = 0;
    if (transfer->status) {
        executor->device_failed |= transfer->failed_link <= SPW_LINK_FROM_DEVICE;
        spw_queue_push(&executor->failures, &copy->failed);
    } else if (executor->unprimed_count) {
        executor->unprimed_count--;
        start_ready_copies(executor);
    } else {
        uint32_t index = (uint32_t)(copy - executor->copies);

        spw_comment_on_copy(executor->commentary, executor->schedule, op_of(copy),
                            executor->first_number + executor->progress.ops[index].finished,
                            transfer->started_ns);
        finish_op(executor, index);
    }
    pthread_cond_signal(&executor->changed);
    pthread_mutex_unlock(&executor->lock);
}

static void step_reached(void *context, uint64_t op, int status)
{
    struct spw_executor *executor = context;

    pthread_mutex_lock(&executor->lock);
    if (status) {
        executor->device_failed = true;
        pthread_cond_signal(&executor->changed);
    } else {
        finish_op(executor, (uint32_t)op);
    }
    pthread_mutex_unlock(&executor->lock);
}

static void retry_reported_failures(struct spw_executor *executor)
{
    if (!executor->failure_reported)
        return;
    executor->failure_reported = false;
    for (struct spw_queue_link *link; (link = spw_queue_pop(&executor->failures));)
        submit(executor, &SPW_CONTAINER(link, struct copy, failed)->transfer);
}

static int report(struct spw_executor *executor, const struct copy *failed)
{
    executor->failure_reported = true;
    return spw_mover_explain(executor->mover, &failed->transfer,
                             tensor_name(executor, op_of(failed)));
}

static int report_any_failure(struct spw_executor *executor)
{
    if (executor->device_failed)
        return spw_device_status(executor->device);
    if (executor->failures.head)
        return report(executor, SPW_CONTAINER(executor->failures.head, struct copy, failed));
    return 0;
}

/* Its last copy may still be reading the window, or writing a home. */
static void forget_unfinished_rewind(struct spw_executor *executor)
{
    while (executor->is_rescuing)
        spw_wait_until(&executor->changed, &executor->lock, SPW_FOREVER);
    executor->rescued_count = 0;
    executor->rescued_bytes = 0;
}

bool spw_executor_is_cold(const struct spw_executor *executor)
{
    return !executor->progress.begun;
}

void spw_executor_begin_iteration(struct spw_executor *executor, uint64_t number)
{
    const struct spw_schedule *schedule = executor->schedule;
    bool has_copies = schedule->ops.count + schedule->primes.count > schedule->graph->steps.count;

    pthread_mutex_lock(&executor->lock);
    forget_unfinished_rewind(executor);
    executor->first_number = number - executor->progress.begun++;
    if (has_copies) {
        executor->first_turn =
            spw_mover_take_turn(executor->mover, executor->first_turn + schedule->ops.count);
        if (executor->progress.begun == 1)
            start_priming(executor);
        start_ready_copies(executor);
    }
    pthread_mutex_unlock(&executor->lock);
}

/* Waits until a copy is done, or until the stream can wait for the rest, by `*ticket`. */
static int await_copy(struct spw_executor *executor, struct spw_dependency dependency,
                      uint64_t deadline_ns, uint64_t *ticket)
{
    const struct copy *copy = &executor->copies[dependency.op];
    uint64_t iteration = executor->progress.begun - 1;

    while (!spw_dependency_met(&executor->progress, dependency, iteration)) {
        /* A copy is enqueued for the iteration that it will finish next. */
        if (copy->ticket &&
            (!iteration || spw_dependency_met(&executor->progress, dependency, iteration - 1))) {
            *ticket = spw_max(*ticket, copy->ticket);
            return 0;
        }
        int status = report_any_failure(executor);
        if (status)
            return status;
        if (!spw_wait_until(&executor->changed, &executor->lock, deadline_ns))
            return spw_fail(-ETIMEDOUT, "timed out waiting for '%s' to reach the %s tier",
                            tensor_name(executor, op_of(copy)),
                            spw_tier_names[op_of(copy)->to.tier]);
    }
    return 0;
}

static int await_priming(struct spw_executor *executor, uint64_t deadline_ns)
{
    int status = report_any_failure(executor);

    while (!status && executor->unprimed_count)
        status = spw_wait_until(&executor->changed, &executor->lock, deadline_ns)
                     ? report_any_failure(executor)
                     : spw_fail(-ETIMEDOUT, "timed out waiting for the first iteration's tensors");
    return status;
}

static int await_dependencies(struct spw_executor *executor, const struct spw_op *op,
                              uint64_t deadline_ns)
{
    const struct spw_dependency *dependencies = executor->schedule->dependencies.items;
    uint64_t ticket = 0;

    pthread_mutex_lock(&executor->lock);
    retry_reported_failures(executor);
    int status = await_priming(executor, deadline_ns);
    for (uint32_t i = 0; !status && i < op->dependency_count; i++)
        status = await_copy(executor, dependencies[op->first_dependency + i], deadline_ns, &ticket);
    pthread_mutex_unlock(&executor->lock);

    if (status || ticket <= executor->awaited_ticket)
        return status;
    status = spw_device_await(executor->device, ticket, executor->stream);
    if (!status)
        executor->awaited_ticket = ticket;
    return status;
}

int spw_executor_await_step(struct spw_executor *executor, uint32_t step, uint64_t timeout_ns)
{
    const struct spw_op *op = &executor->schedule->ops.items[executor->schedule->step_ops[step]];
    bool may_prime = !step && executor->progress.begun == 1 && executor->schedule->primes.count;

    if (!op->dependency_count && !op->successor_count && !may_prime)
        return 0;

    uint64_t deadline_ns = spw_deadline(timeout_ns);
    int status = spw_device_refuse_capture(executor->device, executor->stream);
    if (!status && op->successor_count)
        status = spw_follower_wait_for_room(executor->follower, deadline_ns);
    return status ? status : await_dependencies(executor, op, deadline_ns);
}

int spw_executor_end_step(struct spw_executor *executor, uint32_t step)
{
    uint32_t index = executor->schedule->step_ops[step];

    if (!executor->schedule->ops.items[index].successor_count)
        return 0;
    return spw_follower_mark(executor->follower, index);
}

int spw_executor_end_iteration(struct spw_executor *executor, uint64_t deadline_ns)
{
    pthread_mutex_lock(&executor->lock);
    retry_reported_failures(executor);

    /* Only once the loads are done is it known that they succeeded, and are the inputs free. */
    int status = report_any_failure(executor);
    while (!status && executor->done_ticket < executor->awaited_ticket)
        status = spw_wait_until(&executor->changed, &executor->lock, deadline_ns)
                     ? report_any_failure(executor)
                     : spw_fail(-ETIMEDOUT, "timed out waiting for copies to the device");
    pthread_mutex_unlock(&executor->lock);
    return status;
}

static int wait_for_copies(struct spw_executor *executor, uint64_t deadline_ns)
{
    while (executor->in_flight)
        if (!spw_wait_until(&executor->changed, &executor->lock, deadline_ns))
            return spw_fail(-ETIMEDOUT, "timed out waiting for %zu copies", executor->in_flight);
    return 0;
}

int spw_executor_come_to_rest(struct spw_executor *executor, uint64_t deadline_ns)
{
    /* What reached a lower tier before the device failed can still be read. */
    int status = spw_follower_drain(executor->follower, deadline_ns);
    if (status && status != -ENODEV)
        return status;

    pthread_mutex_lock(&executor->lock);
    status = wait_for_copies(executor, deadline_ns);
    pthread_mutex_unlock(&executor->lock);
    return status;
}

struct spw_piece spw_executor_find(struct spw_executor *executor, uint32_t steps_run,
                                   uint32_t tensor, uint64_t offset_bytes)
{
    return spw_find_latest(executor->whereabouts, &executor->progress, steps_run, tensor,
                           offset_bytes);
}

static void rescue_done(struct spw_transfer *transfer)
{
    struct spw_executor *executor = SPW_CONTAINER(transfer, struct spw_executor, rescue);

    pthread_mutex_lock(&executor->lock);
    executor->in_flight--;
    executor->is_rescuing = false;
    executor->rescued_bytes += transfer->status ? 0 : transfer->size_bytes;
    pthread_cond_signal(&executor->changed);
    pthread_mutex_unlock(&executor->lock);
}

/* Progress stays as it is meanwhile, so a call that fails or times out can be taken up again. */
static int rescue_next(struct spw_executor *executor, uint32_t steps_run, bool keeps_outputs,
                       uint64_t deadline_ns)
{
    uint32_t index = executor->rescued_count;
    const struct spw_graph *graph = executor->schedule->graph;
    const struct spw_graph_tensor *tensor = &graph->tensors.items[index];

    if (!spw_graph_has_home(graph, index) || executor->rescued_bytes == tensor->size_bytes ||
        (tensor->kind == SPW_OUTPUT && !keeps_outputs)) {
        executor->rescued_count++;
        executor->rescued_bytes = 0;
        return 0;
    }
    struct spw_piece latest =
        spw_executor_find(executor, steps_run, index, executor->rescued_bytes);
    struct spw_piece home = spw_schedule_home(executor->schedule, index, executor->rescued_bytes);
    struct spw_op copy = {SPW_NONE,          index,
                          home.offset_bytes, spw_min(latest.size_bytes, home.size_bytes),
                          latest.place,      .to = home.place};
    if (spw_same_place(copy.from, copy.to)) {
        executor->rescued_bytes += copy.size_bytes;
        return 0;
    }
    executor->rescue = transfer_for(executor, &copy, spw_mover_take_turn(executor->mover, 0));
    executor->rescue.done = rescue_done;
    executor->is_rescuing = true;
    submit(executor, &executor->rescue);

    int status = wait_for_copies(executor, deadline_ns);
    if (!status && executor->rescue.status)
        status = spw_mover_explain(executor->mover, &executor->rescue, tensor->name);
    return status;
}

int spw_executor_rewind(struct spw_executor *executor, uint32_t steps_run, bool keeps_outputs,
                        uint64_t deadline_ns)
{
    if (!executor->progress.begun)
        return 0;
    int status = spw_follower_drain(executor->follower, deadline_ns);
    if (status)
        return status;

    pthread_mutex_lock(&executor->lock);
    status = wait_for_copies(executor, deadline_ns);
    if (!status && executor->device_failed)
        status = spw_device_status(executor->device);
    while (!status && executor->rescued_count < executor->schedule->graph->tensors.count)
        status = rescue_next(executor, steps_run, keeps_outputs, deadline_ns);
    pthread_mutex_unlock(&executor->lock);
    if (!status)
        spw_executor_forget(executor);
    return status;
}

void spw_executor_forget(struct spw_executor *executor)
{
    pthread_mutex_lock(&executor->lock);
    forget_unfinished_rewind(executor);
    executor->unprimed_count = 0;
    executor->failures = (struct spw_queue){0};
    spw_progress_reset(&executor->progress);
    pthread_mutex_unlock(&executor->lock);
}

int spw_executor_prepare(struct spw_executor *executor, const struct spw_schedule *next)
{
    size_t copy_count = next->ops.count + next->primes.count;

    spw_progress_free(&executor->next_progress);
    free(executor->next_copies);
    executor->next_copies = spw_allocate(copy_count, sizeof *executor->next_copies);
    for (size_t i = 0; executor->next_copies && i < copy_count; i++)
        executor->next_copies[i].executor = executor;

    int status = spw_progress_init(&executor->next_progress, next);
    return executor->next_copies ? status : -ENOMEM;
}

void spw_executor_switch(struct spw_executor *executor)
{
    spw_progress_free(&executor->progress);
    free(executor->copies);
    executor->progress = executor->next_progress;
    executor->progress.schedule = executor->schedule;
    executor->copies = executor->next_copies;
    executor->next_progress = (struct spw_progress){0};
    executor->next_copies = NULL;
    spw_executor_forget(executor);
}

int spw_executor_open(const struct spw_storage *storage, const struct spw_whereabouts *whereabouts,
                      uint32_t frame, void *stream, const void *const *inputs,
                      struct spw_commentary *commentary, struct spw_executor **executor)
{
    const struct spw_schedule *schedule = storage->schedule;
    struct spw_executor *opened = spw_allocate(1, sizeof *opened);

    if (!opened)
        return -ENOMEM;
    *opened = (struct spw_executor){
        .storage = storage,
        .schedule = schedule,
        .whereabouts = whereabouts,
        .mover = storage->manager->mover,
        .device = storage->manager->device,
        .inputs = inputs,
        .commentary = commentary,
        .stream = stream,
        .frame = frame,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    int status = spw_executor_prepare(opened, schedule);
    if (!status)
        status = spw_follower_open(opened->device, stream, step_reached, opened, &opened->follower);
    if (status) {
        spw_executor_close(opened);
        return status;
    }
    spw_executor_switch(opened);
    *executor = opened;
    return 0;
}

void spw_executor_close(struct spw_executor *executor)
{
    if (!executor)
        return;
    pthread_mutex_lock(&executor->lock);
    executor->closing = true;
    wait_for_copies(executor, SPW_FOREVER);
    pthread_mutex_unlock(&executor->lock);
    if (executor->follower)
        spw_follower_close(executor->follower);
    spw_progress_free(&executor->progress);
    spw_progress_free(&executor->next_progress);
    free(executor->copies);
    free(executor->next_copies);
    free(executor);
}
