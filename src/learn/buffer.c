#include "learn/buffer.h"

/* A returned buffer wakes the line. Other frees and streams do not, so its head also looks. */
#define PAUSE_NS SPW_NS_PER_MS

static int ask_once(struct spw_runner *runner, struct spw_need need, bool overtakes)
{
    need.is_quiet = true;
    need.overtakes = overtakes;
    return spw_lodging_take_share(runner, need, SPW_FOR_BUFFER, &(struct spw_patience){0},
                                  &runner->buffer);
}

static int take_if_there(struct spw_runner *runner, struct spw_need need)
{
    int status = ask_once(runner, need, true);

    return status == -E2BIG || status == -ETIMEDOUT ? 0 : status;
}

/* Gives -ETIMEDOUT only if a buffer will come: from a frame, or from behind a stream's work. */
static int take_turn(struct spw_runner *runner, struct spw_need need)
{
    if (!runner->learner->lending.lent_count &&
        spw_pool_backlog_bytes(runner->pool) < need.size_bytes)
        return take_if_there(runner, need);

    int status = ask_once(runner, need, false);
    return status == -E2BIG ? 0 : status;
}

/* Waiting for a whole buffer keeps frames from each taking a part, and starving one another. */
static int borrow(struct spw_runner *runner, struct spw_need need, struct spw_patience *patience)
{
    struct spw_lending *lending = &runner->learner->lending;
    struct spw_node place;
    int status;

    pthread_mutex_lock(&lending->lock);
    spw_tree_insert(&lending->line, &place, ++lending->arrivals, 0);
    for (;;) {
        bool is_first = spw_tree_first(&lending->line) == &place;

        status = is_first ? take_turn(runner, need) : -ETIMEDOUT;
        if (status != -ETIMEDOUT || spw_now_ns() >= spw_patience_deadline(patience))
            break;
        spw_wait_until(
            &lending->changed, &lending->lock,
            spw_min(patience->deadline_ns, spw_deadline(is_first ? PAUSE_NS : SPW_FOREVER)));
    }
    spw_tree_remove(&lending->line, &place);
    runner->is_lent = runner->buffer != NULL;
    lending->lent_count += runner->is_lent;
    pthread_cond_broadcast(&lending->changed);
    pthread_mutex_unlock(&lending->lock);
    return status == -ETIMEDOUT
               ? spw_fail(status, "the pool has no room until another frame returns its own")
               : status;
}

int spw_buffer_take(struct spw_runner *runner, struct spw_patience *patience)
{
    struct spw_learner *learner = runner->learner;
    struct spw_need need = {.size_bytes = runner->blueprint->packing.height_bytes,
                            .alignment_bytes = runner->blueprint->alignment_bytes};
    int status;

    if (runner->is_frozen)
        status = spw_lodging_take_share(runner, need, SPW_FOR_BUFFER, patience, &runner->buffer);
    else if (learner->keeps_buffers)
        status = take_if_there(runner, need);
    else
        status = borrow(runner, need, patience);
    if (!status && runner->buffer && learner->checks)
        status = spw_lane_fill(runner->lane, runner->buffer->block, SPW_POISON, need.size_bytes);
    if (status) {
        spw_buffer_return(runner);
        return spw_fail(status, "the frame's buffer: %s", spw_last_error());
    }
    runner->wants_buffer = false;
    if (runner->buffer && !learner->zeroes && !learner->checks)
        runner->plain_buffer = runner->buffer->block;
    if (!runner->buffer)
        learner->unbuffered_iterations++;
    return 0;
}

void spw_buffer_keep(struct spw_runner *runner)
{
    struct spw_lending *lending = &runner->learner->lending;

    if (!runner->is_lent)
        return;
    runner->is_lent = false;
    pthread_mutex_lock(&lending->lock);
    lending->lent_count--;
    pthread_cond_broadcast(&lending->changed);
    pthread_mutex_unlock(&lending->lock);
}

void spw_buffer_return(struct spw_runner *runner)
{
    spw_pool_leave_share(runner->pool, runner->buffer, runner->lane);
    spw_buffer_keep(runner);
    runner->buffer = NULL;
    runner->plain_buffer = NULL;
    runner->has_shared_buffer = false;
}
