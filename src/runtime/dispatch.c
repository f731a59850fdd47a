#include "runtime/dispatch.h"

const struct spw_op *spw_op_of_copy(const struct spw_copy *copy)
{
    const struct spw_schedule *schedule = copy->executor->schedule;
    size_t index = (size_t)(copy - copy->executor->copies);

    return index < schedule->ops.count ? &schedule->ops.items[index]
                                       : &schedule->primes.items[index - schedule->ops.count];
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

struct spw_transfer spw_dispatch_transfer(const struct spw_executor *executor,
                                          const struct spw_op *op, uint64_t turn)
{
    return (struct spw_transfer){.from = locate(executor, op, op->from),
                                 .to = locate(executor, op, op->to),
                                 .size_bytes = op->size_bytes,
                                 .turn = turn,
                                 .done = copy_done};
}

void spw_dispatch_submit(struct spw_executor *executor, struct spw_transfer *transfer)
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
    *transfer = spw_dispatch_transfer(
        executor, op, executor->first_turn + iterations_ahead * schedule->ops.count + op->turn);
    transfer->enqueued = copy_enqueued;
    spw_dispatch_submit(executor, transfer);
}

void spw_dispatch_ready(struct spw_executor *executor)
{
    for (uint32_t i = 0; !executor->unprimed_count && i < executor->schedule->ops.count; i++)
        start_copy_if_ready(executor, i);
}

void spw_dispatch_primes(struct spw_executor *executor)
{
    const struct spw_schedule *schedule = executor->schedule;

    executor->unprimed_count = schedule->primes.count;
    for (size_t i = 0; i < schedule->primes.count; i++) {
        struct spw_transfer *transfer = &executor->copies[schedule->ops.count + i].transfer;

        *transfer =
            spw_dispatch_transfer(executor, &schedule->primes.items[i], executor->first_turn);
        spw_dispatch_submit(executor, transfer);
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
    struct spw_copy *copy = SPW_CONTAINER(transfer, struct spw_copy, transfer);
    struct spw_executor *executor = copy->executor;

    pthread_mutex_lock(&executor->lock);
    copy->ticket = ticket;
    pthread_cond_signal(&executor->changed);
    pthread_mutex_unlock(&executor->lock);
}

static void copy_done(struct spw_transfer *transfer)
{
    struct spw_copy *copy = SPW_CONTAINER(transfer, struct spw_copy, transfer);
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
        spw_dispatch_ready(executor);
    } else {
        uint32_t index = (uint32_t)(copy - executor->copies);

        spw_comment_on_copy(executor->commentary, executor->schedule, spw_op_of_copy(copy),
                            executor->first_number + executor->progress.ops[index].finished,
                            transfer->started_ns);
        finish_op(executor, index);
    }
    pthread_cond_signal(&executor->changed);
    pthread_mutex_unlock(&executor->lock);
}

void spw_dispatch_step_reached(void *context, uint64_t op, int status)
{
    struct spw_executor *executor = context;

    pthread_mutex_lock(&executor->lock);
    if (status) {
        executor->device_failed = true;
        pthread_cond_signal(&executor->changed);
    } else {
        finish_op(executor, (uint32_t)op);
    }
    spw_mover_stop_expecting(executor->mover);
    pthread_mutex_unlock(&executor->lock);
}

static void hurry(struct spw_executor *executor, struct spw_dependency dependency,
                  uint64_t iteration, int links_left)
{
    const struct spw_schedule *schedule = executor->schedule;
    const struct spw_op *op = &schedule->ops.items[dependency.op];
    const struct spw_op_progress *progress = &executor->progress.ops[dependency.op];

    if (!spw_op_is_copy(op) || spw_dependency_met(&executor->progress, dependency, iteration))
        return;
    if (progress->started)
        spw_mover_hurry(executor->mover, &executor->copies[dependency.op].transfer);
    for (uint32_t i = progress->met; !progress->started && links_left && i < op->dependency_count;
         i++)
        hurry(executor, schedule->dependencies.items[op->first_dependency + i], progress->finished,
              links_left - 1);
}

/* Two links back reach the read before a load, and the write that makes room for that read. */
void spw_dispatch_hurry(struct spw_executor *executor, struct spw_dependency dependency,
                        uint64_t iteration)
{
    hurry(executor, dependency, iteration, 2);
}

int spw_dispatch_await(struct spw_executor *executor, uint64_t deadline_ns)
{
    while (executor->in_flight)
        if (!spw_wait_until(&executor->changed, &executor->lock, deadline_ns))
            return spw_mover_blame_stall(executor->mover,
                                         spw_fail(-ETIMEDOUT, "timed out waiting for %zu %s",
                                                  executor->in_flight,
                                                  executor->in_flight == 1 ? "copy" : "copies"));
    return 0;
}
