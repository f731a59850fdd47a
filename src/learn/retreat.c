#include "learn/retreat.h"

#include "base/units.h"

enum { LONGEST_BARE_SPELL = 256 };

/* Trying again at once would cost each iteration a failure, and the pool its idle regions. */
void spw_retreat_go_bare(struct spw_runner *runner)
{
    if (!runner->bare_count)
        runner->bare_count = runner->bare_spell =
            (uint32_t)spw_min(spw_max(2 * (uint64_t)runner->bare_spell, 1), LONGEST_BARE_SPELL);
}

void spw_retreat_end_turn(struct spw_runner *runner)
{
    struct spw_rota *rota = &runner->learner->rota;

    if (!runner->has_turn)
        return;
    runner->has_turn = false;
    pthread_mutex_lock(&rota->lock);
    rota->holder_count--;
    pthread_cond_broadcast(&rota->changed);
    pthread_mutex_unlock(&rota->lock);
}

void spw_retreat_return_buffer(struct spw_runner *runner)
{
    spw_pool_leave_share(runner->pool, runner->buffer, runner->lane);
    spw_retreat_end_turn(runner);
    runner->buffer = NULL;
    runner->plain_buffer = NULL;
    runner->has_shared_buffer = false;
}

void spw_retreat_return_kept(struct spw_runner *runner)
{
    for (size_t i = 0; runner->blueprint && i < runner->blueprint->slot_count; i++) {
        spw_pool_leave_share(runner->pool, runner->kept[i], runner->lane);
        runner->kept[i] = NULL;
    }
}

static uint64_t lasting_bytes(const struct spw_runner *runner)
{
    uint64_t size_bytes = 0;

    for (size_t i = 0; i < runner->bindings.count; i++) {
        const struct spw_binding *binding = &runner->bindings.items[i];

        if (spw_kind_is_lasting(binding->kind))
            size_bytes += binding->size_bytes;
    }
    return size_bytes;
}

int spw_retreat_make_way(struct spw_runner *runner, uint64_t size_bytes)
{
    uint64_t live_bytes[SPW_IN_CALLERS + 1] = {0};

    for (size_t i = 0; i < runner->episode.births.count; i++)
        if (runner->episode.births.items[i].names)
            live_bytes[runner->episode.births.items[i].abode] +=
                runner->episode.births.items[i].size_bytes;
    if (!live_bytes[SPW_IN_KEPT])
        spw_retreat_return_kept(runner);
    if (!runner->buffer)
        return 0;

    spw_retreat_go_bare(runner);
    if (!live_bytes[SPW_IN_SLOT]) {
        spw_retreat_return_buffer(runner);
        return 0;
    }
    uint64_t buffer_bytes = runner->blueprint->packing.height_bytes;
    if (buffer_bytes + live_bytes[SPW_IN_KEPT] + live_bytes[SPW_IN_POOL] +
            live_bytes[SPW_IN_CALLERS] + lasting_bytes(runner) + size_bytes <=
        runner->pool->regions.most_bytes)
        return 0;
    return spw_fail(-EAGAIN,
                    "the pool cannot hold %s beside this frame's own buffer of %s; abandon the "
                    "iteration and run it again, which it then does without that",
                    SPW_SIZE(size_bytes), SPW_SIZE(buffer_bytes));
}
