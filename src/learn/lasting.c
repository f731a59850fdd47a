#include "learn/lasting.h"

#include "base/units.h"
#include "learn/rules.h"

static void set_const(struct spw_learner *learner, uint32_t tensor, struct spw_const value)
{
    pthread_mutex_lock(&learner->lock);
    learner->consts.items[tensor] = value;
    if (value.loading == SPW_LOADED)
        learner->lore.keys.items[tensor].lasting_bytes = value.size_bytes;
    pthread_cond_broadcast(&learner->changed);
    pthread_mutex_unlock(&learner->lock);
}

/* Another frame's copy is waited for as if it were ours. Only a wait for room can time out. */
static int find_or_claim(struct spw_learner *learner, uint32_t tensor,
                         struct spw_patience *patience, struct spw_const *found)
{
    bool in_time = true;

    pthread_mutex_lock(&learner->lock);
    for (*found = learner->consts.items[tensor];
         in_time && (found->loading == SPW_LOADING || found->loading == SPW_SEEKING_ROOM);
         *found = learner->consts.items[tensor])
        in_time = spw_wait_until(&learner->changed, &learner->lock,
                                 found->loading == SPW_LOADING ? SPW_FOREVER
                                                               : spw_patience_deadline(patience));
    if (in_time && found->loading == SPW_UNLOADED)
        learner->consts.items[tensor].loading = SPW_LOADING;
    pthread_mutex_unlock(&learner->lock);
    return in_time ? 0
                   : spw_fail(-ETIMEDOUT, "timed out while another frame waits for room for it");
}

static int load(struct spw_runner *runner, uint32_t tensor, const struct spw_operand *operand,
                struct spw_patience *patience, struct spw_const *made)
{
    struct spw_need need = {operand->size_bytes, operand->alignment_bytes, .is_quiet = true};

    if (spw_operand_check_contents(operand))
        return -ENODATA;
    int status = spw_lodging_take_share(runner, need, SPW_FOR_CONST, &(struct spw_patience){0},
                                        &made->share);
    if (status == -ETIMEDOUT) {
        need.is_quiet = false;
        set_const(runner->learner, tensor, (struct spw_const){.loading = SPW_SEEKING_ROOM});
        status = spw_lodging_take_share(runner, need, SPW_FOR_CONST, patience, &made->share);
    }
    if (!status)
        status = spw_fence_upload(&runner->uploads, runner->lane, made->share->block,
                                  operand->contents, need.size_bytes);
    if (!status)
        status = spw_fence_set(&made->uploaded, runner->lane);
    if (status)
        spw_pool_leave_share(runner->pool, made->share, runner->lane);
    return status;
}

int spw_lasting_bind_const(struct spw_runner *runner, uint32_t tensor,
                           const struct spw_operand *operand, struct spw_patience *patience)
{
    struct spw_binding *binding = &runner->bindings.items[tensor];
    struct spw_const found;

    int status = find_or_claim(runner->learner, tensor, patience, &found);
    if (!status && found.loading == SPW_LOADED) {
        status = spw_fence_precede(&found.uploaded, runner->lane);
    } else if (!status) {
        found = (struct spw_const){.loading = SPW_LOADED, .size_bytes = operand->size_bytes};
        status = found.size_bytes ? load(runner, tensor, operand, patience, &found) : 0;
        set_const(runner->learner, tensor, status ? (struct spw_const){0} : found);
    }
    if (status)
        return status;

    binding->data = found.share ? found.share->block : NULL;
    binding->size_bytes = found.size_bytes;
    binding->share = found.share;
    binding->origin = SPW_LASTING | tensor;
    binding->permits = SPW_ACCESS_READ;
    runner->departed = true; /* so that the recording has it */
    return 0;
}

static int check_can_move(const struct spw_runner *runner, const struct spw_binding *state)
{
    const struct spw_episode *episode = &runner->episode;

    if (runner->is_frozen)
        return spw_fail(-E2BIG, "it cannot grow past %s, because the plan is frozen",
                        SPW_SIZE(state->capacity_bytes));
    for (size_t i = 0; i < runner->views.count; i++) {
        const struct spw_binding *view = &runner->bindings.items[runner->views.items[i]];

        if (view->permits && view->origin == state->origin)
            return spw_fail(-EINVAL, "it cannot grow while its view '%s' is live", view->name);
    }
    for (size_t i = runner->step_start.mentions; i < episode->mentions.count; i++)
        if (episode->mentions.items[i].origin == state->origin)
            return spw_fail(-EINVAL, "it cannot grow, because this step has it already");
    return 0;
}

/* State that has grown once will again, so it takes a quarter more if that is to be had at once. */
static int move_state(struct spw_runner *runner, struct spw_binding *state, struct spw_need need,
                      struct spw_patience *patience)
{
    struct spw_need roomy = {need.size_bytes + need.size_bytes / 4, need.alignment_bytes,
                             .is_quiet = true, .is_luxury = true};
    int status = state->data ? check_can_move(runner, state) : 0;
    void *block;

    if (status)
        return status;
    if (state->data &&
        !spw_lodging_take_block(runner, roomy, SPW_FOR_STATE, &(struct spw_patience){0}, &block))
        need = roomy;
    else if ((status = spw_lodging_take_block(runner, need, SPW_FOR_STATE, patience, &block)))
        return status;

    status = spw_lane_copy(runner->lane, block, state->data, state->size_bytes);
    spw_pool_retire(runner->pool, status ? block : state->data, runner->lane);
    if (status)
        return status;
    state->data = block;
    state->capacity_bytes = need.size_bytes;
    state->alignment_bits = spw_alignment_bits(need.alignment_bytes);
    return 0;
}

int spw_lasting_grow_state(struct spw_runner *runner, uint32_t tensor,
                           const struct spw_operand *operand, struct spw_patience *patience)
{
    struct spw_binding *state = &runner->bindings.items[tensor];
    uint64_t size_bytes = operand->size_bytes, old_bytes = state->size_bytes;
    struct spw_need need = {
        size_bytes,
        .alignment_bytes = spw_max(operand->alignment_bytes, UINT64_C(1) << state->alignment_bits)};

    /* A graph would clear the new bytes again at every launch. */
    int status = spw_lane_refuse_capture(runner->lane);
    if (status)
        return spw_fail(status, "it cannot be created or grow: %s", spw_last_error());

    /* It could not move later, so it starts with room for the most that any frame has needed. */
    if (runner->is_frozen && !state->data)
        need.size_bytes = spw_max(size_bytes, spw_learner_note_state(runner->learner, tensor, 0));
    if (size_bytes > state->capacity_bytes)
        status = move_state(runner, state, need, patience);
    if (!status && size_bytes)
        status =
            operand->contents && !state->permits
                ? spw_fence_upload(&runner->uploads, runner->lane, state->data, operand->contents,
                                   size_bytes)
                : spw_lane_fill(runner->lane, state->data + old_bytes, 0, size_bytes - old_bytes);
    if (status)
        return status;

    spw_learner_note_state(runner->learner, tensor, size_bytes);
    runner->departed |= !state->permits;
    state->size_bytes = size_bytes;
    state->origin = SPW_LASTING | tensor;
    state->permits = SPW_ACCESS_READ | SPW_ACCESS_WRITE;
    return 0;
}
