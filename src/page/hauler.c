#include "page/hauler.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/direct_buffer.h"
#include "base/numbers.h"
#include "base/thread.h"

#define BUFFER_BYTES (8 * SPW_MIB)

struct spw_hauler {
    struct spw_mover *mover;
    char *buffer;
    struct spw_haul left;    /* what has not been picked up yet, and where it goes */
    struct spw_haul onwards; /* what is in the buffer, or on its way there */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct spw_transfer transfer;
    bool in_flight;
};

/* Direct I/O takes whole sectors, and only in memory that a fork leaves alone. */
static uint64_t direct_bytes(struct spw_haul haul)
{
    struct spw_endpoint memory = haul.from.tier == SPW_TIER_DISK ? haul.to : haul.from;

    if (haul.from.tier == haul.to.tier)
        return spw_is_host_memory(memory) ? haul.size_bytes : 0;
    if (!spw_is_host_memory(memory) ||
        (haul.from.tier != SPW_TIER_DISK && haul.to.tier != SPW_TIER_DISK))
        return haul.size_bytes;
    if (haul.from.file && memory.tier == SPW_TIER_HOST)
        return haul.size_bytes; /* the mover has buffers of its own for those */
    if (memory.tier == SPW_TIER_CALLER || (uintptr_t)memory.memory % SPW_SECTOR_BYTES)
        return 0;
    return haul.size_bytes % SPW_SECTOR_BYTES ? spw_round_down(haul.size_bytes, SPW_IO_UNIT_BYTES)
                                              : haul.size_bytes;
}

static void leg_done(struct spw_transfer *transfer)
{
    struct spw_hauler *hauler = SPW_CONTAINER(transfer, struct spw_hauler, transfer);

    pthread_mutex_lock(&hauler->lock);
    hauler->in_flight = false;
    pthread_cond_signal(&hauler->changed);
    pthread_mutex_unlock(&hauler->lock);
}

static void start_leg(struct spw_hauler *hauler, struct spw_haul leg)
{
    if (spw_is_host_memory(leg.from) && spw_is_host_memory(leg.to)) {
        memcpy(leg.to.memory, leg.from.memory, leg.size_bytes);
        return;
    }
    hauler->transfer = (struct spw_transfer){
        leg.from, leg.to, leg.size_bytes, spw_mover_take_turn(hauler->mover, 0), .done = leg_done};
    hauler->in_flight = true;
    spw_mover_submit(hauler->mover, &hauler->transfer);
    spw_mover_hurry(hauler->mover, &hauler->transfer);
}

static struct spw_haul next_leg(struct spw_hauler *hauler)
{
    struct spw_haul leg = hauler->onwards, *left = &hauler->left;

    hauler->onwards.size_bytes = 0;
    if (leg.size_bytes)
        return leg;

    leg = *left;
    leg.size_bytes = direct_bytes(leg);
    if (!leg.size_bytes) {
        leg.size_bytes = spw_min(left->size_bytes, BUFFER_BYTES);
        hauler->onwards = leg;
        hauler->onwards.from = leg.to =
            (struct spw_endpoint){SPW_TIER_CALLER, .memory = hauler->buffer};
    }
    left->from = spw_endpoint_at(left->from, leg.size_bytes);
    left->to = spw_endpoint_at(left->to, leg.size_bytes);
    left->size_bytes -= leg.size_bytes;
    return leg;
}

static bool wait_for_leg(struct spw_hauler *hauler, uint64_t deadline_ns)
{
    bool in_time = true;

    pthread_mutex_lock(&hauler->lock);
    while (in_time && hauler->in_flight)
        in_time = spw_wait_until(&hauler->changed, &hauler->lock, deadline_ns);
    pthread_mutex_unlock(&hauler->lock);
    return in_time;
}

void spw_hauler_begin(struct spw_hauler *hauler, struct spw_haul haul)
{
    hauler->left = haul;
    hauler->onwards.size_bytes = 0;
    hauler->transfer.status = 0;
}

int spw_hauler_finish(struct spw_hauler *hauler, uint64_t deadline_ns)
{
    const struct spw_haul *left = &hauler->left;

    while (wait_for_leg(hauler, deadline_ns)) {
        if (hauler->transfer.status)
            return spw_mover_explain(hauler->mover, &hauler->transfer, left->tensor);
        if (!left->size_bytes && !hauler->onwards.size_bytes)
            return 0;
        start_leg(hauler, next_leg(hauler));
    }
    spw_set_error("timed out waiting for '%s' to move", left->tensor);
    return spw_mover_blame_stall(hauler->mover, -ETIMEDOUT);
}

void spw_hauler_cut_short(struct spw_hauler *hauler)
{
    hauler->left.size_bytes = hauler->onwards.size_bytes = 0;
}

int spw_hauler_open(struct spw_mover *mover, struct spw_hauler **hauler)
{
    struct spw_hauler *opened = spw_allocate(1, sizeof *opened);
    char *buffer = opened ? spw_direct_buffer_map(BUFFER_BYTES) : NULL;

    if (!buffer) {
        free(opened);
        return -ENOMEM;
    }
    *opened = (struct spw_hauler){mover, buffer, .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
    *hauler = opened;
    return 0;
}

void spw_hauler_close(struct spw_hauler *hauler)
{
    if (!hauler)
        return;
    wait_for_leg(hauler, SPW_FOREVER);
    spw_direct_buffer_unmap(hauler->buffer, BUFFER_BYTES);
    free(hauler);
}
