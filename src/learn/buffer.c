#include "learn/buffer.h"

#include "base/units.h"
#include "learn/retreat.h"

/* A returned buffer wakes the line. Other frees and streams do not, so its head also looks. */
#define PAUSE_NS SPW_NS_PER_MS

/* How long it stands in the pool's line before it asks again whether there is any point. */
#define TURN_NS (250 * SPW_NS_PER_MS)

/* What streams still use may be scattered, or replaced as fast as it comes free. */
#define STREAM_PATIENCE_NS (2 * SPW_NS_PER_S)

static int ask(struct spw_runner *runner, struct spw_need need, uint64_t timeout_ns)
{
    need.is_quiet = true;

    int status = spw_lodging_take_share(runner, need, SPW_FOR_BUFFER,
                                        &(struct spw_patience){timeout_ns, 0}, &runner->buffer);
    return status == -E2BIG ? 0 : status;
}

static int take_if_there(struct spw_runner *runner, struct spw_need need)
{
    int status = ask(runner, need, 0);

    return status == -ETIMEDOUT ? 0 : status;
}

/* Gives -ETIMEDOUT only if others come first, or if a frame or a stream may soon make room. */
static int take_turn(struct spw_runner *runner, struct spw_need need, struct spw_patience *patience,
                     uint64_t *hope_ends_ns)
{
    struct spw_rota *rota = &runner->learner->rota;
    struct spw_pressure pressure = spw_pool_pressure(runner->pool);

    if (pressure.has_line) {
        pthread_mutex_unlock(&rota->lock);
        int status = ask(runner, need, spw_min(spw_patience_left(patience), TURN_NS));
        pthread_mutex_lock(&rota->lock);
        return status;
    }
    if (rota->holder_count || !*hope_ends_ns)
        *hope_ends_ns = spw_deadline(STREAM_PATIENCE_NS);
    if (rota->holder_count || (pressure.backlog_bytes && pressure.room_bytes >= need.size_bytes &&
                               spw_now_ns() < *hope_ends_ns))
        return ask(runner, need, 0);
    return take_if_there(runner, need);
}

/* Waiting for a whole buffer keeps frames from each taking a part, and starving one another. */
static int borrow(struct spw_runner *runner, struct spw_need need, struct spw_patience *patience)
{
    struct spw_rota *rota = &runner->learner->rota;
    struct spw_node place;
    uint64_t hope_ends_ns = 0;
    int status;

    pthread_mutex_lock(&rota->lock);
    spw_tree_insert(&rota->line, &place, ++rota->arrivals, 0);
    for (;;) {
        bool is_first = spw_tree_first(&rota->line) == &place;

        status = is_first ? take_turn(runner, need, patience, &hope_ends_ns) : -ETIMEDOUT;
        if (status != -ETIMEDOUT || spw_now_ns() >= spw_patience_deadline(patience))
            break;
        spw_wait_until(
            &rota->changed, &rota->lock,
            spw_min(patience->deadline_ns, spw_deadline(is_first ? PAUSE_NS : SPW_FOREVER)));
    }
    spw_tree_remove(&rota->line, &place);
    runner->has_turn = runner->buffer != NULL;
    rota->holder_count += runner->has_turn;
    pthread_cond_broadcast(&rota->changed);
    pthread_mutex_unlock(&rota->lock);
    return status == -ETIMEDOUT
               ? spw_fail(status, "the pool has no room until others return theirs")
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
        spw_retreat_return_buffer(runner);
        return spw_fail(status, "the frame's buffer: %s", spw_last_error());
    }
    runner->wants_buffer = false;
    if (runner->buffer && !learner->zeroes && !learner->checks)
        runner->plain_buffer = runner->buffer->block;
    if (!runner->buffer) {
        learner->unbuffered_iterations++;
        spw_retreat_go_bare(runner);
    }
    return 0;
}

void spw_buffer_begin_iteration(struct spw_runner *runner)
{
    bool needs_one = runner->blueprint && runner->blueprint->packing.height_bytes;
    bool keeps = runner->learner->keeps_buffers || runner->is_frozen;

    runner->is_bare = runner->bare_count && !runner->is_frozen;
    if (runner->is_bare) {
        runner->bare_count--;
        runner->learner->unbuffered_iterations += needs_one;
        spw_retreat_return_kept(runner);
    }
    if (runner->buffer && (runner->is_bare || runner->has_shared_buffer || !keeps))
        spw_retreat_return_buffer(runner);
    runner->wants_buffer = needs_one && !runner->buffer && !runner->is_bare;
}

void spw_buffer_end_iteration(struct spw_runner *runner, bool holds_outputs)
{
    if (runner->buffer)
        runner->bare_count = runner->bare_spell = 0;
    if (runner->has_turn && !holds_outputs)
        spw_retreat_return_buffer(runner);
    spw_retreat_end_turn(runner);
}
