/* Freeing behind the work on a stream, by a block's one owner or by each of several. */
#include <stdlib.h>

#include "pool/blocks.h"

static int free_in_lane(struct spw_pool *pool, void *block, struct spw_lane lane)
{
    struct spw_deferred deferred = {.address = (uintptr_t)block};

    if (!lane.device)
        return spw_pool_free(pool, block);
    spw_latch_lock(&pool->lock);
    int status = spw_backlog_prepare(&pool->backlog, lane, deferred.address);
    if (!status)
        status = spw_blocks_end(pool, deferred.address, &deferred.size_bytes);
    if (!status)
        spw_backlog_add(&pool->backlog, lane, deferred);
    spw_latch_unlock(&pool->lock);
    return status;
}

int spw_pool_free_after(spw_pool *pool, void *block, void *stream)
{
    if (!block)
        return 0;
    int status = pool ? spw_pool_check_process(pool) : spw_fail_null();

    return status ? status : free_in_lane(pool, block, spw_lane_of(pool->device, stream));
}

/*
 * For when the lane could not be marked. If that is because it is being captured, the graph may
 * use the block at any time to come, so the block stays until the pool goes.
 */
static bool outwait(struct spw_lane lane)
{
    if (spw_lane_refuse_capture(lane) == -EINVAL)
        return false;
    spw_lane_quiesce(lane);
    return true;
}

void spw_pool_retire(struct spw_pool *pool, void *block, struct spw_lane lane)
{
    if (block && free_in_lane(pool, block, lane) && outwait(lane))
        spw_pool_free(pool, block);
}

int spw_pool_share(struct spw_pool *pool, void *block, struct spw_share **share)
{
    spw_latch_lock(&pool->lock);
    *share = pool->spare_shares;
    if (*share)
        pool->spare_shares = (*share)->next_spare;
    else if ((*share = spw_allocate(1, sizeof **share)) && SPW_ARRAY_PUSH(&pool->shares, *share)) {
        free(*share);
        *share = NULL;
    }
    spw_latch_unlock(&pool->lock);
    if (!*share)
        return -ENOMEM;
    (*share)->owners = 1;
    (*share)->block = block;
    return 0;
}

void spw_pool_leave_share(struct spw_pool *pool, struct spw_share *share, struct spw_lane lane)
{
    struct spw_deferred deferred = {.share = share};

    if (!share)
        return;
    if (share->owners == 1) {
        /* As a plain block, it can be had again at once in the same lane. */
        spw_pool_retire(pool, share->block, lane);
        share->block = NULL;
    } else if (lane.device) {
        spw_latch_lock(&pool->lock);
        int status = spw_backlog_prepare(&pool->backlog, lane, 0);
        if (!status)
            spw_backlog_add(&pool->backlog, lane, deferred);
        spw_latch_unlock(&pool->lock);
        if (!status || !outwait(lane))
            return;
    }
    spw_latch_lock(&pool->lock);
    spw_blocks_release_deferred(pool, deferred);
    spw_latch_unlock(&pool->lock);
}
