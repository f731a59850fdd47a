/* Opening runners, and beginning and ending their iterations. */
#include "learn/runner.h"

#include <stdlib.h>

#include "learn/buffer.h"
#include "learn/poison.h"
#include "learn/retreat.h"

int spw_runner_open(struct spw_learner *learner, void *stream, struct spw_runner **runner)
{
    struct spw_pool *pool = learner->pool;
    struct spw_lane lane = spw_lane_of(pool->tier == SPW_TIER_DEVICE ? pool->device : NULL, stream);

    if (stream && !lane.device)
        return spw_fail(-EINVAL, "the program's pool is not on a CUDA device, so the stream must "
                                 "be NULL");
    int status = spw_lane_check(lane);
    if (status)
        return status;
    *runner = spw_allocate(1, sizeof **runner);
    if (!*runner)
        return -ENOMEM;
    **runner = (struct spw_runner){.learner = learner,
                                   .pool = pool,
                                   .lane = lane,
                                   .first_handle = spw_graph_handle(learner->keys, 0)};
    return 0;
}

static void release_if_live(struct spw_runner *runner, uint32_t tensor, bool spares_outputs)
{
    struct spw_binding *binding = &runner->bindings.items[tensor];

    if (binding->permits && !(spares_outputs && binding->kind == SPW_TENSOR_OUTPUT))
        spw_lodging_unbind(runner, binding);
}

/* Few are left at the end of an iteration, and those are mostly its last. */
static size_t oldest_live_birth(const struct spw_runner *runner)
{
    size_t index = runner->episode.births.count;

    for (size_t live = index - runner->deaths; live;)
        live -= runner->episode.births.items[--index].names != 0;
    return index;
}

static void release_all(struct spw_runner *runner, bool spares_outputs)
{
    for (size_t i = 0; i < runner->views.count; i++)
        release_if_live(runner, runner->views.items[i], spares_outputs);
    for (size_t i = oldest_live_birth(runner); i < runner->episode.births.count; i++)
        if (runner->episode.births.items[i].names)
            release_if_live(runner, runner->episode.births.items[i].tensor, spares_outputs);
}

/* Releases all that the latest iteration has left, and turns each key back to its first slot. */
static void clear(struct spw_runner *runner)
{
    struct spw_episode *episode = &runner->episode;

    release_all(runner, false);
    runner->round++;
    episode->births.count = episode->mentions.count = runner->views.count = 0;
    runner->steps = runner->clock = runner->deaths = 0;
    runner->filled_count = 0;
    runner->departed = false;
}

static void drop_plan(struct spw_runner *runner)
{
    spw_retreat_return_kept(runner);
    spw_blueprint_release(runner->blueprint);
    free(runner->kept);
    free(runner->due);
}

static bool need_same_buffer(const struct spw_blueprint *a, const struct spw_blueprint *b)
{
    return a && a->packing.height_bytes == b->packing.height_bytes &&
           a->alignment_bytes == b->alignment_bytes;
}

/* Takes over the reference. The old buffer goes first, so there never has to be room for both. */
static int adopt(struct spw_runner *runner, struct spw_blueprint *blueprint)
{
    uint32_t *due = spw_allocate(blueprint->position_count + 1u, sizeof *due);
    struct spw_share **kept = spw_allocate(blueprint->slot_count, sizeof(struct spw_share *));

    if (!due || !kept) {
        free(due);
        free(kept);
        spw_blueprint_release(blueprint);
        return -ENOMEM;
    }
    if (!need_same_buffer(runner->blueprint, blueprint))
        spw_retreat_return_buffer(runner);
    drop_plan(runner);
    runner->blueprint = blueprint;
    runner->due = due;
    runner->kept = kept;
    for (uint32_t i = 0; i < runner->bindings.count; i++)
        runner->bindings.items[i].next_slot = runner->bindings.items[i].first_slot =
            spw_blueprint_first_slot(blueprint, i);
    return 0;
}

static int catch_up(struct spw_runner *runner)
{
    struct spw_learner *learner = runner->learner;

    pthread_mutex_lock(&learner->lock);
    struct spw_blueprint *blueprint = learner->blueprint;
    uint64_t edition = learner->edition;
    bool is_frozen = learner->is_frozen, is_new = blueprint != runner->blueprint;
    if (is_new)
        blueprint->references++;
    pthread_mutex_unlock(&learner->lock);

    int status = is_new ? adopt(runner, blueprint) : 0;
    if (!status) {
        runner->edition = edition;
        runner->is_frozen = is_frozen;
    }
    return status;
}

int spw_runner_begin(struct spw_runner *runner)
{
    clear(runner);

    int status = runner->edition != runner->learner->edition ? catch_up(runner) : 0;
    if (!status)
        spw_buffer_begin_iteration(runner);
    return status;
}

/* Marks the births that outputs keep alive, and says whether any of them is in the buffer. */
static bool note_survivors(struct spw_runner *runner)
{
    bool in_buffer = false;

    for (size_t i = oldest_live_birth(runner); i < runner->episode.births.count; i++) {
        struct spw_birth *birth = &runner->episode.births.items[i];

        if (!birth->names)
            continue;
        birth->outlasts = true;
        birth->births_at_death = (uint32_t)runner->episode.births.count;
        birth->steps_at_death = runner->steps;
        in_buffer |= birth->abode == SPW_IN_SLOT;
        if (birth->abode == SPW_IN_CALLERS)
            birth->abode = SPW_NOWHERE;
    }
    return in_buffer;
}

int spw_runner_end(struct spw_runner *runner, uint64_t timeout_ns)
{
    struct spw_learner *learner = runner->learner;
    int status = 0;

    if (runner->uploads.is_set)
        status = spw_fence_wait(&runner->uploads, spw_deadline(timeout_ns));
    if (!status && learner->checks)
        status = spw_poison_check_buffer(runner);
    if (status)
        return status;

    runner->uploads.is_set = false;
    release_all(runner, true);
    bool in_buffer = note_survivors(runner);
    spw_buffer_end_iteration(runner, in_buffer);
    if (runner->is_frozen)
        learner->iterations++;
    else
        spw_learner_study(
            learner, &runner->episode, runner->blueprint, runner->departed || in_buffer,
            runner->blueprint && runner->filled_count == runner->blueprint->sized_count);
    if (!learner->manages_outputs)
        clear(runner);
    return 0;
}

int spw_runner_abandon(struct spw_runner *runner, uint64_t timeout_ns)
{
    int status = spw_fence_wait(&runner->uploads, spw_deadline(timeout_ns));

    if (status == -ENODEV)
        spw_lane_quiesce(runner->lane);
    else if (status)
        return status;
    runner->uploads.is_set = false;
    clear(runner);
    if (runner->has_turn)
        spw_retreat_return_buffer(runner);
    return 0;
}

void spw_runner_close(struct spw_runner *runner)
{
    if (!runner)
        return;
    clear(runner);
    spw_lane_outwait(runner->lane);
    runner->lane = (struct spw_lane){0};
    spw_retreat_return_buffer(runner);
    drop_plan(runner);
    for (size_t i = 0; i < runner->bindings.count; i++)
        if (runner->bindings.items[i].kind == SPW_TENSOR_STATE)
            spw_pool_retire(runner->pool, runner->bindings.items[i].data, runner->lane);

    spw_fence_free(&runner->uploads);
    spw_name_index_free(&runner->by_name);
    free(runner->bindings.items);
    free(runner->episode.births.items);
    free(runner->episode.mentions.items);
    free(runner->views.items);
    free(runner);
}
