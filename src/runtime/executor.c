#include "runtime/executor.h"

#include <stdlib.h>

#include "runtime/dispatch.h"

static const char *tensor_name(const struct spw_executor *executor, const struct spw_op *op)
{
    return executor->schedule->graph->tensors.items[op->tensor].name;
}

static void retry_reported_failures(struct spw_executor *executor)
{
    if (!executor->failure_reported)
        return;
    executor->failure_reported = false;
    for (struct spw_queue_link *link; (link = spw_queue_pop(&executor->failures));)
        spw_dispatch_submit(executor, &SPW_CONTAINER(link, struct spw_copy, failed)->transfer);
}

static int report(struct spw_executor *executor, const struct spw_copy *failed)
{
    executor->failure_reported = true;
    return spw_mover_explain(executor->mover, &failed->transfer,
                             tensor_name(executor, spw_op_of_copy(failed)));
}

static int report_any_failure(struct spw_executor *executor)
{
    if (executor->device_failed)
        return spw_device_status(executor->device);
    if (executor->failures.head)
        return report(executor, SPW_CONTAINER(executor->failures.head, struct spw_copy, failed));
    return 0;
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
    executor->rescued_count = 0;
    executor->rescued_bytes = 0;
    executor->first_number = number - executor->progress.begun++;
    if (has_copies) {
        executor->first_turn =
            spw_mover_take_turn(executor->mover, executor->first_turn + schedule->ops.count);
        if (executor->progress.begun == 1)
            spw_dispatch_primes(executor);
        spw_dispatch_ready(executor);
    }
    pthread_mutex_unlock(&executor->lock);
}

static bool stall_until(struct spw_executor *executor, uint64_t deadline_ns)
{
    uint64_t start_ns = spw_now_ns();
    bool in_time = spw_wait_until(&executor->changed, &executor->lock, deadline_ns);

    executor->stalled_ns += spw_now_ns() - start_ns;
    return in_time;
}

uint64_t spw_executor_take_stall(struct spw_executor *executor)
{
    uint64_t stalled_ns = executor->stalled_ns;

    executor->stalled_ns = 0;
    return stalled_ns;
}

/* Waits until a copy is done, or until the stream can wait for the rest, by `*ticket`. */
static int await_copy(struct spw_executor *executor, struct spw_dependency dependency,
                      uint64_t deadline_ns, uint64_t *ticket)
{
    const struct spw_copy *copy = &executor->copies[dependency.op];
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
        spw_dispatch_hurry(executor, dependency, iteration);
        if (!stall_until(executor, deadline_ns))
            return spw_fail(-ETIMEDOUT, "timed out waiting for '%s' to reach the %s tier",
                            tensor_name(executor, spw_op_of_copy(copy)),
                            spw_tier_names[spw_op_of_copy(copy)->to.tier]);
    }
    return 0;
}

static int await_priming(struct spw_executor *executor, uint64_t deadline_ns)
{
    int status = report_any_failure(executor);

    while (!status && executor->unprimed_count)
        status = stall_until(executor, deadline_ns)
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
    for (uint32_t i = 1; !status && i < op->dependency_count; i++)
        spw_dispatch_hurry(executor, dependencies[op->first_dependency + i],
                           executor->progress.begun - 1);
    for (uint32_t i = 0; !status && i < op->dependency_count; i++)
        status = await_copy(executor, dependencies[op->first_dependency + i], deadline_ns, &ticket);
    pthread_mutex_unlock(&executor->lock);

    if (status == -ETIMEDOUT)
        return spw_mover_blame_stall(executor->mover, status);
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

    spw_mover_expect(executor->mover);
    int status = spw_follower_mark(executor->follower, index);
    if (status)
        spw_mover_stop_expecting(executor->mover);
    return status;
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
    return status == -ETIMEDOUT ? spw_mover_blame_stall(executor->mover, status) : status;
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
        status = spw_follower_open(opened->device, stream, spw_dispatch_step_reached, opened,
                                   &opened->follower);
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
    spw_dispatch_await(executor, SPW_FOREVER);
    pthread_mutex_unlock(&executor->lock);
    if (executor->follower)
        spw_follower_close(executor->follower);
    spw_progress_free(&executor->progress);
    spw_progress_free(&executor->next_progress);
    free(executor->copies);
    free(executor->next_copies);
    free(executor);
}
