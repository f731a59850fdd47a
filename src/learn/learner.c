#include "learn/learner.h"

#include <stdlib.h>

#include "base/stats.h"
#include "format/trace_writer.h"
#include "learn/replanning.h"
#include "learn/transcript.h"

static const char *const holder_names[SPW_PURPOSES] = {
    "spillway.frame_buffers", "spillway.unplanned_tensors", "spillway.outputs",
    "spillway.const_tensors", "spillway.state_tensors",     "spillway.unmanaged_outputs"};

static int cover(struct spw_learner *learner, size_t key_count)
{
    if (!SPW_ARRAY_RESERVE(&learner->consts, spw_excess(key_count, learner->consts.count) + 1))
        return -ENOMEM;
    while (learner->consts.count < key_count)
        learner->consts.items[learner->consts.count++] = (struct spw_const){0};
    return spw_lore_cover(&learner->lore, key_count);
}

static int take_in_declarations(struct spw_learner *learner)
{
    const struct spw_graph *graph = learner->keys;

    for (uint32_t i = 0; i < graph->tensors.count; i++)
        if (graph->tensors.items[i].storage != i)
            return spw_fail(-EINVAL,
                            "the view '%s' is declared, but a program that learns makes its views "
                            "in spw_step_use()",
                            graph->tensors.items[i].name);
    int status = cover(learner, graph->tensors.count);
    if (status || !graph->steps.count)
        return status;

    status = spw_transcript_read(graph, &learner->lore);
    learner->iterations = 1;
    learner->review_at = learner->lore.review_at;
    return status;
}

int spw_learner_open(struct spw_graph *keys, struct spw_pool *pool,
                     const struct spw_settings *settings, struct spw_learner **learner)
{
    struct spw_learner *opened = spw_allocate(1, sizeof *opened);
    int status = 0;

    if (!opened)
        return -ENOMEM;
    spw_pool_retain(pool);
    *opened = (struct spw_learner){
        .pool = pool,
        .algorithm = (enum spw_layout_algorithm)settings->program_layout,
        .keeps_buffers = settings->program_keep_buffer,
        .manages_outputs = settings->program_manage_outputs,
        .zeroes = settings->program_zero,
        .checks = settings->program_check,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .rota = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
        .keys = keys,
        .lore.shrink_after = settings->program_shrink_after,
    };
    for (int i = 0; !status && i < SPW_PURPOSES; i++)
        status =
            spw_pool_find_holder(pool, holder_names[i], i != SPW_FOR_CALLER, &opened->holders[i]);
    if (!status)
        status = take_in_declarations(opened);
    if (!status)
        status = spw_replanning_start(opened);
    if (status)
        spw_learner_close(opened);
    else
        *learner = opened;
    return status;
}

void spw_learner_close(struct spw_learner *learner)
{
    if (!learner)
        return;
    spw_replanning_stop(learner);
    for (size_t i = 0; i < learner->consts.count; i++) {
        spw_pool_leave_share(learner->pool, learner->consts.items[i].share, (struct spw_lane){0});
        spw_fence_free(&learner->consts.items[i].uploaded);
    }
    free(learner->consts.items);
    spw_blueprint_release(learner->blueprint);
    spw_lore_free(&learner->lore);
    spw_pool_release(learner->pool);
    free(learner);
}

static int describe(const struct spw_graph *keys, spw_tensor tensor, struct spw_learned_key *key)
{
    int status = spw_graph_index(keys, tensor, &key->tensor);

    if (!status) {
        key->kind = keys->tensors.items[key->tensor].kind;
        key->name = keys->tensors.items[key->tensor].name;
    }
    return status;
}

int spw_learner_find_key(struct spw_learner *learner, const char *name, uint32_t kind,
                         struct spw_learned_key *key)
{
    struct spw_tensor_info info = {sizeof info, name, .kind = kind};

    pthread_mutex_lock(&learner->lock);
    spw_tensor tensor = spw_graph_find(learner->keys, name);
    int status = tensor ? 0 : cover(learner, learner->keys->tensors.count + 1);
    if (!tensor && !status)
        status = spw_graph_add_tensor(learner->keys, &info, &tensor);
    if (!status)
        status = describe(learner->keys, tensor, key);
    pthread_mutex_unlock(&learner->lock);
    return status;
}

int spw_learner_describe_key(struct spw_learner *learner, spw_tensor tensor,
                             struct spw_learned_key *key)
{
    pthread_mutex_lock(&learner->lock);
    int status = describe(learner->keys, tensor, key);
    pthread_mutex_unlock(&learner->lock);
    return status;
}

uint64_t spw_learner_note_state(struct spw_learner *learner, uint32_t tensor, uint64_t size_bytes)
{
    pthread_mutex_lock(&learner->lock);
    size_bytes = spw_max(size_bytes, learner->lore.keys.items[tensor].lasting_bytes);
    learner->lore.keys.items[tensor].lasting_bytes = size_bytes;
    pthread_mutex_unlock(&learner->lock);
    return size_bytes;
}

void spw_learner_study(struct spw_learner *learner, const struct spw_episode *episode,
                       const struct spw_blueprint *plan, bool departed, bool is_full)
{
    uint64_t iteration = ++learner->iterations, review_at = learner->review_at;

    /* To fit an older plan is not to fit the lore, which may have shrunk since. */
    departed |= plan && plan->version < learner->lore_version;
    if ((is_full || (plan && !learner->lore.shrink_after)) && !departed &&
        (!review_at || iteration < review_at)) {
        atomic_store_explicit(&learner->all_filled_at, iteration, memory_order_relaxed);
        return;
    }
    pthread_mutex_lock(&learner->lock);
    if (!learner->is_frozen && !learner->freezers) {
        struct spw_lesson lesson = {episode, iteration, learner->all_filled_at, departed};

        spw_lore_study(&learner->lore, &lesson);
        learner->lore_version = learner->lore.version;
        learner->review_at = learner->lore.review_at;
        spw_replanning_prompt(learner);
    }
    pthread_mutex_unlock(&learner->lock);
}

int spw_learner_write_trace(struct spw_learner *learner, const char *path)
{
    struct spw_graph graph;

    spw_graph_init(&graph);
    pthread_mutex_lock(&learner->lock);
    int status = learner->lore.recording.mentions.count
                     ? spw_transcript_write(&learner->lore, learner->keys, &graph)
                     : spw_fail(-ENODATA, "no iteration with a step has ended yet");
    pthread_mutex_unlock(&learner->lock);
    status =
        status ? spw_fail(status, "%s: %s", path, spw_last_error()) : spw_trace_write(path, &graph);
    spw_graph_free(&graph);
    return status;
}

void spw_learner_add_stats(struct spw_learner *learner, spw_stats *stats)
{
    static const struct spw_blueprint none;
    uint64_t const_bytes = 0;

    pthread_mutex_lock(&learner->lock);
    const struct spw_blueprint *blueprint = learner->blueprint ? learner->blueprint : &none;
    for (size_t i = 0; i < learner->consts.count; i++)
        const_bytes += learner->consts.items[i].size_bytes;
    spw_stats_add_number(stats, "program", "tensors", learner->keys->tensors.count);
    spw_stats_add_number(stats, "program", "iterations", learner->iterations);
    spw_stats_add_number(stats, "program", "const_bytes", const_bytes);
    spw_packing_add_stats(&blueprint->packing, stats);
    spw_stats_add_number(stats, "plan", "output_bytes", blueprint->kept_bytes);
    spw_stats_add_number(stats, "plan", "overflows", learner->overflows);
    spw_stats_add_number(stats, "plan", "replans", spw_excess(learner->plan_count, 1));
    spw_stats_add_number(stats, "plan", "unbuffered_iterations", learner->unbuffered_iterations);
    spw_stats_add_number(stats, "plan", "frozen", learner->is_frozen);
    pthread_mutex_unlock(&learner->lock);
}
