#include "transfer/porter.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/direct_buffer.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "spillway.h"

enum { SLOT_COUNT = 4 };
#define SLOT_BYTES (2 * SPW_MIB)

struct slot {
    struct spw_porter *porter;
    char *buffer;
    struct spw_transfer transfer;
    bool in_flight;
};

struct spw_porter {
    struct spw_mover *mover;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool taken;
    uint64_t turn; /* how often it has been */
    struct slot slots[SLOT_COUNT];
};

static void slot_done(struct spw_transfer *transfer)
{
    struct slot *slot = SPW_CONTAINER(transfer, struct slot, transfer);
    struct spw_porter *porter = slot->porter;

    pthread_mutex_lock(&porter->lock);
    slot->in_flight = false;
    pthread_cond_broadcast(&porter->changed);
    pthread_mutex_unlock(&porter->lock);
}

static bool is_busy(const struct spw_porter *porter)
{
    bool busy = porter->taken;

    for (int i = 0; i < SLOT_COUNT; i++)
        busy |= porter->slots[i].in_flight;
    return busy;
}

static bool take(struct spw_porter *porter, struct spw_errand *errand)
{
    bool in_time = true;

    pthread_mutex_lock(&porter->lock);
    while (in_time && is_busy(porter))
        in_time = spw_wait_until(&porter->changed, &porter->lock, errand->deadline_ns);
    porter->taken |= in_time;
    if (in_time)
        errand->turn = ++porter->turn;
    pthread_mutex_unlock(&porter->lock);
    return in_time;
}

static void leave(struct spw_porter *porter)
{
    pthread_mutex_lock(&porter->lock);
    porter->taken = false;
    pthread_cond_broadcast(&porter->changed);
    pthread_mutex_unlock(&porter->lock);
}

static int time_out(struct spw_porter *porter, const struct spw_errand *errand)
{
    spw_set_error("timed out copying '%s', which is in the %s tier", errand->tensor,
                  spw_tier_names[errand->place.tier]);
    return spw_mover_blame_stall(porter->mover, -ETIMEDOUT);
}

static int await_slot(struct slot *slot, const struct spw_errand *errand)
{
    struct spw_porter *porter = slot->porter;
    bool in_time = true;

    pthread_mutex_lock(&porter->lock);
    while (in_time && slot->in_flight)
        in_time = spw_wait_until(&porter->changed, &porter->lock, errand->deadline_ns);
    pthread_mutex_unlock(&porter->lock);
    if (!in_time)
        return time_out(porter, errand);
    return slot->transfer.status ? spw_mover_explain(porter->mover, &slot->transfer, errand->tensor)
                                 : 0;
}

static void copy_or_zero(char *to, const char *from, uint64_t offset, uint64_t size_bytes)
{
    if (from)
        memmove(to, from + offset, size_bytes); /* the caller may pass the memory that it lent */
    else
        memset(to, 0, size_bytes);
}

static void send_slot(struct slot *slot, const struct spw_errand *errand, uint64_t offset,
                      bool writes, const char *source)
{
    struct spw_porter *porter = slot->porter;
    struct spw_endpoint buffer = {.tier = SPW_TIER_CALLER, .memory = slot->buffer};
    struct spw_endpoint place = spw_endpoint_at(errand->place, offset);

    slot->transfer = (struct spw_transfer){
        .from = writes ? buffer : place,
        .to = writes ? place : buffer,
        .size_bytes = spw_min(SLOT_BYTES, errand->size_bytes - offset),
        .turn = spw_mover_take_turn(porter->mover, 0),
        .done = slot_done,
    };
    if (writes)
        copy_or_zero(slot->buffer, source, offset, slot->transfer.size_bytes);
    pthread_mutex_lock(&porter->lock);
    slot->in_flight = true;
    pthread_mutex_unlock(&porter->lock);
    spw_mover_submit(porter->mover, &slot->transfer);
}

/* Reads into `destination`, or without one writes from `source`. The slots go round in a ring. */
static int carry(struct spw_porter *porter, struct spw_errand *errand, const char *source,
                 char *destination)
{
    uint64_t count = spw_divide_up(errand->size_bytes, SLOT_BYTES), sent = 0;
    int status = 0;

    if (!take(porter, errand))
        return time_out(porter, errand);
    for (uint64_t received = 0; !status && received < count; received++) {
        struct slot *slot = &porter->slots[received % SLOT_COUNT];

        for (; sent < spw_min(count, received + SLOT_COUNT); sent++)
            send_slot(&porter->slots[sent % SLOT_COUNT], errand, sent * SLOT_BYTES, !destination,
                      source);
        status = await_slot(slot, errand);
        if (!status && destination)
            memcpy(destination + received * SLOT_BYTES, slot->buffer, slot->transfer.size_bytes);
    }
    leave(porter);
    errand->touched_bytes = spw_min(errand->size_bytes, sent * SLOT_BYTES);
    return status;
}

int spw_porter_write(struct spw_porter *porter, struct spw_errand *errand, const void *data)
{
    if (!spw_is_host_memory(errand->place))
        return carry(porter, errand, data, NULL);
    copy_or_zero(errand->place.memory, data, 0, errand->size_bytes);
    errand->touched_bytes = errand->size_bytes;
    return 0;
}

int spw_porter_read(struct spw_porter *porter, struct spw_errand *errand, void *data)
{
    if (!spw_is_host_memory(errand->place))
        return carry(porter, errand, NULL, data);
    memmove(data, errand->place.memory, errand->size_bytes);
    return 0;
}

int spw_porter_open(struct spw_mover *mover, struct spw_porter **porter)
{
    struct spw_porter *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;

    char *buffers = spw_direct_buffer_map(SLOT_COUNT * SLOT_BYTES);
    if (!buffers) {
        free(opened);
        return -ENOMEM;
    }
    *opened = (struct spw_porter){
        .mover = mover, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < SLOT_COUNT; i++)
        opened->slots[i] = (struct slot){.porter = opened, .buffer = buffers + i * SLOT_BYTES};
    *porter = opened;
    return 0;
}

/* Whoever has taken the porter since has already waited for that turn's copies. */
bool spw_porter_outwait(struct spw_porter *porter, uint64_t turn, uint64_t deadline_ns)
{
    bool in_time = true;

    pthread_mutex_lock(&porter->lock);
    while (in_time && porter->turn == turn && is_busy(porter))
        in_time = spw_wait_until(&porter->changed, &porter->lock, deadline_ns);
    pthread_mutex_unlock(&porter->lock);
    return in_time;
}

int spw_porter_await(struct spw_porter *porter, uint64_t deadline_ns)
{
    pthread_mutex_lock(&porter->lock);
    uint64_t turn = porter->turn - porter->taken;
    pthread_mutex_unlock(&porter->lock);

    if (spw_porter_outwait(porter, turn, deadline_ns))
        return 0;
    spw_set_error("timed out waiting for an earlier call's copies");
    return spw_mover_blame_stall(porter->mover, -ETIMEDOUT);
}

void spw_porter_drain(struct spw_porter *porter)
{
    spw_porter_await(porter, SPW_FOREVER);
}

void spw_porter_close(struct spw_porter *porter)
{
    if (!porter)
        return;
    spw_porter_drain(porter);
    spw_direct_buffer_unmap(porter->slots[0].buffer, SLOT_COUNT * SLOT_BYTES);
    free(porter);
}
