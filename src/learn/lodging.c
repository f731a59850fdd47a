#include "learn/lodging.h"

#include "learn/retreat.h"
#include "learn/shortage.h"

uint64_t spw_patience_deadline(struct spw_patience *patience)
{
    if (!patience->deadline_ns)
        patience->deadline_ns = spw_deadline(patience->timeout_ns);
    return patience->deadline_ns;
}

uint64_t spw_patience_left(struct spw_patience *patience)
{
    if (!patience->timeout_ns || patience->timeout_ns == SPW_FOREVER)
        return patience->timeout_ns;
    return spw_excess(spw_patience_deadline(patience), spw_now_ns());
}

int spw_lodging_take_block(struct spw_runner *runner, struct spw_need need,
                           enum spw_purpose purpose, struct spw_patience *patience, void **block)
{
    int status = spw_lane_refuse_capture(runner->lane);

    if (status == -EINVAL)
        return spw_fail(status, "it needs a block of the pool, which a graph must not capture; "
                                "freeze the plan, and run one more iteration before capturing");
    need.alignment_bytes = spw_max(need.alignment_bytes, SPW_UNIT_BYTES);
    need.lane = runner->lane;
    need.holder = runner->learner->holders[purpose];
    need.overtakes = runner->buffer || runner->episode.births.count;
    if (!status && !need.is_quiet) {
        struct spw_need at_once = need;

        at_once.is_quiet = true;
        at_once.recall_timeout_ns = spw_patience_left(patience);
        status = spw_pool_serve(runner->pool, &at_once, block);
        if (status != -ETIMEDOUT && status != -ENOMEM) /* the pool is full, or the GPU */
            return status;
        status = spw_shortage_check(runner, need.size_bytes);
        if (!status && runner->blueprint && !runner->is_frozen)
            status = spw_retreat_make_way(runner, need.size_bytes);
    }
    need.timeout_ns = spw_patience_left(patience);
    return status ? status : spw_pool_serve(runner->pool, &need, block);
}

int spw_lodging_take_share(struct spw_runner *runner, struct spw_need need,
                           enum spw_purpose purpose, struct spw_patience *patience,
                           struct spw_share **share)
{
    void *block;
    int status = spw_lodging_take_block(runner, need, purpose, patience, &block);
    if (status)
        return status;

    status = spw_pool_share(runner->pool, block, share);
    if (status)
        spw_pool_retire(runner->pool, block, runner->lane);
    return status;
}

/*
 * A block that an output still holds is left to it. Unless the plan is frozen, a new one is only a
 * convenience, which an output that would waste most of it does without. Gives 1 then.
 */
static int lodge_in_kept(struct spw_runner *runner, struct spw_birth *birth,
                         struct spw_patience *patience)
{
    const struct spw_slot *slot = birth->slot;
    struct spw_share **kept = &runner->kept[slot - runner->blueprint->slots];
    struct spw_need need = {slot->kept_bytes, slot->alignment_bytes, .is_quiet = !runner->is_frozen,
                            .is_luxury = !runner->is_frozen};

    if (*kept && (*kept)->owners > 1) {
        spw_pool_leave_share(runner->pool, *kept, runner->lane);
        *kept = NULL;
    }
    if (!*kept && need.is_luxury &&
        spw_align_up(birth->size_bytes, SPW_UNIT_BYTES) < slot->kept_bytes / 2)
        return 1;

    int status = *kept ? 0 : spw_lodging_take_share(runner, need, SPW_FOR_OUTPUT, patience, kept);
    if (status)
        return need.is_luxury && (status == -ETIMEDOUT || status == -E2BIG) ? 1 : status;
    birth->abode = SPW_IN_KEPT;
    birth->memory = (*kept)->block;
    return 0;
}

static int lodge_in_pool(struct spw_runner *runner, struct spw_birth *birth,
                         enum spw_purpose purpose, struct spw_patience *patience)
{
    struct spw_need need = {.size_bytes = birth->size_bytes,
                            .alignment_bytes = UINT64_C(1) << birth->alignment_bits};
    void *block;
    int status = spw_lodging_take_block(runner, need, purpose, patience, &block);

    if (status)
        return status;
    birth->abode = purpose == SPW_FOR_CALLER ? SPW_IN_CALLERS : SPW_IN_POOL;
    birth->memory = block;
    return 0;
}

int spw_lodging_find(struct spw_runner *runner, struct spw_birth *birth, enum spw_tensor_kind kind,
                     struct spw_patience *patience)
{
    struct spw_learner *learner = runner->learner;
    const struct spw_slot *slot = birth->slot;
    bool is_aligned = UINT64_C(1) << birth->alignment_bits <= slot->alignment_bytes;
    bool fits_slot = is_aligned && birth->size_bytes <= slot->buffer_bytes;
    bool fits_kept = is_aligned && birth->size_bytes <= slot->kept_bytes;
    enum spw_purpose purpose = kind != SPW_TENSOR_OUTPUT  ? SPW_FOR_UNPLANNED
                               : learner->manages_outputs ? SPW_FOR_OUTPUT
                                                          : SPW_FOR_CALLER;

    if (fits_slot && runner->buffer && spw_lodging_claim_slot(runner, slot)) {
        birth->abode = SPW_IN_SLOT;
        birth->memory = (char *)runner->buffer->block + slot->offset;
        return 0;
    }
    bool keeps = runner->is_frozen || (learner->keeps_buffers && !runner->is_bare);
    int status = fits_kept && keeps && purpose != SPW_FOR_CALLER
                     ? lodge_in_kept(runner, birth, patience)
                     : 1;
    if (status <= 0)
        return status;

    status = lodge_in_pool(runner, birth, purpose, patience);
    if (!status && !fits_kept && !birth->is_unmanaged) {
        runner->departed = true;
        learner->overflows += runner->blueprint && (runner->buffer || !fits_slot);
    }
    return status;
}

struct spw_share *spw_lodging_share_of(const struct spw_runner *runner,
                                       const struct spw_birth *birth)
{
    if (birth->abode == SPW_IN_KEPT)
        return runner->kept[birth->slot - runner->blueprint->slots];
    return birth->abode == SPW_IN_SLOT ? runner->buffer : birth->share;
}

static void poison(struct spw_runner *runner, const struct spw_birth *birth)
{
    const struct spw_share *share = spw_lodging_share_of(runner, birth);

    /* A failure means that the device has failed, which the caller's own work will find. */
    if (birth->abode != SPW_NOWHERE && !(share && share->owners > 1))
        spw_lane_fill(runner->lane, birth->memory, SPW_POISON, birth->size_bytes);
}

void spw_lodging_vacate(struct spw_runner *runner, struct spw_birth *birth)
{
    if (runner->learner->checks)
        poison(runner, birth);
    if (birth->abode == SPW_IN_SLOT)
        runner->due[birth->slot->end]--;
    else if (birth->share)
        spw_pool_leave_share(runner->pool, birth->share, runner->lane);
    else if (birth->abode == SPW_IN_POOL || birth->abode == SPW_IN_CALLERS)
        spw_pool_retire(runner->pool, birth->memory, runner->lane);
}
