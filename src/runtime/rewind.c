/* Bringing an executor to rest, and its tensors home. */
#include "runtime/dispatch.h"

bool spw_executor_has_copy_aside(struct spw_executor *executor)
{
    pthread_mutex_lock(&executor->lock);
    bool is_aside = executor->is_aside;
    pthread_mutex_unlock(&executor->lock);
    return is_aside;
}

/* It began at rest, so nothing else is in flight with it. */
int spw_executor_await_copy_aside(struct spw_executor *executor, uint64_t deadline_ns)
{
    pthread_mutex_lock(&executor->lock);
    int status = executor->is_aside ? spw_dispatch_await(executor, deadline_ns) : 0;
    pthread_mutex_unlock(&executor->lock);
    return status;
}

int spw_executor_come_to_rest(struct spw_executor *executor, uint64_t deadline_ns)
{
    /* What reached a lower tier before the device failed can still be read. */
    int status = spw_follower_drain(executor->follower, deadline_ns);
    if (status && status != -ENODEV)
        return status;

    pthread_mutex_lock(&executor->lock);
    status = spw_dispatch_await(executor, deadline_ns);
    pthread_mutex_unlock(&executor->lock);
    return status;
}

struct spw_piece spw_executor_find(struct spw_executor *executor, uint32_t steps_run,
                                   uint32_t tensor, uint64_t offset_bytes)
{
    return spw_find_latest(executor->whereabouts, &executor->progress, steps_run, tensor,
                           offset_bytes);
}

static void end_copy_aside(struct spw_executor *executor, uint64_t rescued_bytes)
{
    pthread_mutex_lock(&executor->lock);
    executor->in_flight--;
    executor->is_aside = false;
    executor->rescued_bytes += rescued_bytes;
    /* The frame's thread may be waiting, and one that adopts a plan too. */
    pthread_cond_broadcast(&executor->changed);
    pthread_mutex_unlock(&executor->lock);
}

static void detour_done(struct spw_transfer *transfer)
{
    end_copy_aside(SPW_CONTAINER(transfer, struct spw_executor, detour), 0);
}

void spw_executor_begin_detour(struct spw_executor *executor, struct spw_endpoint from,
                               struct spw_endpoint to, uint64_t size_bytes)
{
    pthread_mutex_lock(&executor->lock);
    executor->detour = (struct spw_transfer){
        from, to, size_bytes, spw_mover_take_turn(executor->mover, 0), .done = detour_done};
    executor->is_aside = true;
    spw_dispatch_submit(executor, &executor->detour);
    pthread_mutex_unlock(&executor->lock);
}

int spw_executor_finish_detour(struct spw_executor *executor, const char *tensor,
                               uint64_t deadline_ns)
{
    int status = spw_executor_await_copy_aside(executor, deadline_ns);

    if (status || !executor->detour.status)
        return status;
    return spw_mover_explain(executor->mover, &executor->detour, tensor);
}

static void rescue_done(struct spw_transfer *transfer)
{
    end_copy_aside(SPW_CONTAINER(transfer, struct spw_executor, rescue),
                   transfer->status ? 0 : transfer->size_bytes);
}

/* Progress stays as it is meanwhile, so a call that fails or times out can be taken up again. */
static int rescue_next(struct spw_executor *executor, uint32_t steps_run, bool keeps_outputs,
                       uint64_t deadline_ns)
{
    uint32_t index = executor->rescued_count;
    const struct spw_graph *graph = executor->schedule->graph;
    const struct spw_graph_tensor *tensor = &graph->tensors.items[index];

    if (!spw_graph_has_home(graph, index) || executor->rescued_bytes == tensor->size_bytes ||
        (tensor->kind == SPW_TENSOR_OUTPUT && !keeps_outputs)) {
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
    executor->rescue =
        spw_dispatch_transfer(executor, &copy, spw_mover_take_turn(executor->mover, 0));
    executor->rescue.done = rescue_done;
    executor->is_aside = true;
    spw_dispatch_submit(executor, &executor->rescue);

    int status = spw_dispatch_await(executor, deadline_ns);
    if (!status && executor->rescue.status)
        status = spw_mover_explain(executor->mover, &executor->rescue, tensor->name);
    return status;
}

int spw_executor_rewind(struct spw_executor *executor, uint32_t steps_run, bool keeps_outputs,
                        uint64_t deadline_ns)
{
    if (!executor->progress.begun)
        return spw_executor_await_copy_aside(executor, deadline_ns);
    int status = spw_follower_drain(executor->follower, deadline_ns);
    if (status)
        return status;

    pthread_mutex_lock(&executor->lock);
    status = spw_dispatch_await(executor, deadline_ns);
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
    executor->rescued_count = 0;
    executor->rescued_bytes = 0;
    executor->unprimed_count = 0;
    executor->failures = (struct spw_queue){0};
    spw_progress_reset(&executor->progress);
    pthread_mutex_unlock(&executor->lock);
}
