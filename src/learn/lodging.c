#include "learn/lodging.h"

#include <time.h>

/* How long a frame waits for a buffer before it asks again whether any will come back. */
#define BUFFER_PATIENCE_NS (250 * SPW_NS_PER_MS)

/* How long it leaves other frames that ask for one to find out whether they get it. */
#define FIRST_DOUBT_NS (50 * SPW_NS_PER_US)

uint64_t spw_patience_deadline(struct spw_patience *patience)
{
    if (!patience->deadline_ns)
        patience->deadline_ns = spw_deadline(patience->timeout_ns);
    return patience->deadline_ns;
}

static uint64_t time_left(struct spw_patience *patience)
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
    need.timeout_ns = time_left(patience);
    need.lane = runner->lane;
    need.holder = runner->learner->holders[purpose];
    need.overtakes |= runner->buffer || runner->episode.births.count;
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

/* A buffer that was returned on another stream is free only once that has done its work. */
static bool is_buffer_coming(struct spw_runner *runner, uint64_t lent_count, uint64_t size_bytes)
{
    if (runner->learner->lending.returned_count < lent_count)
        return true;
    if (!runner->lane.device)
        return false;
    spw_latch_lock(&runner->pool->lock);
    bool is_coming = runner->pool->backlog.size_bytes >= size_bytes;
    spw_latch_unlock(&runner->pool->lock);
    return is_coming;
}

static int borrow_buffer(struct spw_runner *runner, struct spw_need need, uint64_t timeout_ns)
{
    struct spw_lending *lending = &runner->learner->lending;

    lending->askers++;
    int status = spw_lodging_take_share(runner, need, SPW_FOR_BUFFER,
                                        &(struct spw_patience){timeout_ns, 0}, &runner->buffer);
    runner->is_lent = !status;
    lending->lent_count += runner->is_lent;
    lending->askers--;
    return status;
}

/*
 * Waiting for a whole buffer keeps frames from each taking part of what they need, and starving one
 * another. But it is only of use while some frame will return one.
 */
static int queue_for_buffer(struct spw_runner *runner, struct spw_need need,
                            struct spw_patience *patience)
{
    const struct spw_lending *lending = &runner->learner->lending;

    for (uint64_t doubt_ns = FIRST_DOUBT_NS;;) {
        uint64_t lent_count = lending->lent_count, left_ns = time_left(patience);
        bool has_hope = is_buffer_coming(runner, lent_count, need.size_bytes);
        uint64_t turn_ns = has_hope ? spw_min(left_ns, BUFFER_PATIENCE_NS) : 0;

        need.overtakes = !lending->askers && !has_hope;
        need.is_quiet = !has_hope || turn_ns < left_ns;
        int status = borrow_buffer(runner, need, turn_ns);
        if (status != -ETIMEDOUT || !need.is_quiet)
            return status == -E2BIG ? 0 : status;
        if (has_hope)
            continue;

        /* Another frame may have just beaten this one to it. */
        bool is_sure = !lending->askers && lending->lent_count == lent_count && need.overtakes;
        if (is_sure || !left_ns)
            return is_sure ? 0 : status;
        nanosleep(&(struct timespec){.tv_nsec = (long)spw_min(left_ns, doubt_ns)}, NULL);
        doubt_ns = spw_min(2 * doubt_ns, BUFFER_PATIENCE_NS);
    }
}

/* Frames that keep theirs return none, so there is nothing to wait for. */
static int try_for_buffer(struct spw_runner *runner, struct spw_need need)
{
    need.overtakes = need.is_quiet = true;

    int status = spw_lodging_take_share(runner, need, SPW_FOR_BUFFER, &(struct spw_patience){0},
                                        &runner->buffer);
    return status == -E2BIG || status == -ETIMEDOUT ? 0 : status;
}

int spw_lodging_take_buffer(struct spw_runner *runner, struct spw_patience *patience)
{
    struct spw_learner *learner = runner->learner;
    struct spw_need need = {.size_bytes = runner->blueprint->packing.height_bytes,
                            .alignment_bytes = runner->blueprint->alignment_bytes};
    int status;

    if (runner->is_frozen)
        status = spw_lodging_take_share(runner, need, SPW_FOR_BUFFER, patience, &runner->buffer);
    else if (learner->keeps_buffers)
        status = try_for_buffer(runner, need);
    else
        status = queue_for_buffer(runner, need, patience);
    if (!status && runner->buffer && learner->checks)
        status = spw_lane_fill(runner->lane, runner->buffer->block, SPW_POISON, need.size_bytes);
    if (status) {
        spw_lodging_return_buffer(runner);
        return spw_fail(status, "the frame's buffer: %s", spw_last_error());
    }
    runner->wants_buffer = false;
    if (runner->buffer && !learner->zeroes && !learner->checks)
        runner->plain_buffer = runner->buffer->block;
    if (!runner->buffer)
        learner->unbuffered_iterations++;
    return 0;
}

void spw_lodging_keep_buffer(struct spw_runner *runner)
{
    if (runner->is_lent)
        runner->learner->lending.returned_count++;
    runner->is_lent = false;
}

void spw_lodging_return_buffer(struct spw_runner *runner)
{
    spw_pool_leave_share(runner->pool, runner->buffer, runner->lane);
    spw_lodging_keep_buffer(runner);
    runner->buffer = NULL;
    runner->plain_buffer = NULL;
    runner->has_shared_buffer = false;
}

void spw_lodging_return_kept(struct spw_runner *runner)
{
    for (size_t i = 0; runner->blueprint && i < runner->blueprint->slot_count; i++) {
        spw_pool_leave_share(runner->pool, runner->kept[i], runner->lane);
        runner->kept[i] = NULL;
    }
}

/* A block that an output still holds is left to it. */
static int lodge_in_kept(struct spw_runner *runner, struct spw_birth *birth,
                         struct spw_patience *patience)
{
    const struct spw_slot *slot = birth->slot;
    struct spw_share **kept = &runner->kept[slot - runner->blueprint->slots];
    struct spw_need need = {.size_bytes = slot->kept_bytes,
                            .alignment_bytes = slot->alignment_bytes};

    if (*kept && (*kept)->owners > 1) {
        spw_pool_leave_share(runner->pool, *kept, runner->lane);
        *kept = NULL;
    }
    int status = *kept ? 0 : spw_lodging_take_share(runner, need, SPW_FOR_OUTPUT, patience, kept);
    if (status)
        return status;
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
    bool fits_kept = is_aligned && birth->size_bytes <= slot->kept_bytes;
    enum spw_purpose purpose = kind != SPW_OUTPUT         ? SPW_FOR_UNPLANNED
                               : learner->manages_outputs ? SPW_FOR_OUTPUT
                                                          : SPW_FOR_CALLER;

    if (is_aligned && birth->size_bytes <= slot->buffer_bytes && runner->buffer &&
        spw_lodging_claim_slot(runner, slot)) {
        birth->abode = SPW_IN_SLOT;
        birth->memory = (char *)runner->buffer->block + slot->offset;
        return 0;
    }
    if (fits_kept && purpose != SPW_FOR_CALLER && (learner->keeps_buffers || runner->is_frozen))
        return lodge_in_kept(runner, birth, patience);

    int status = lodge_in_pool(runner, birth, purpose, patience);
    if (!status && !fits_kept && !birth->is_unmanaged) {
        runner->departed = true;
        learner->overflows += runner->blueprint != NULL;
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
