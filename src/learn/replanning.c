#include "learn/replanning.h"

#include <stdio.h>

/* A checked slot is followed by bytes that only an overrun would write. */
#define GUARD_BYTES SPW_MIN_ALIGNMENT

/* Enough for a first layout, and next to no search. */
enum { HASTY_WORK = 1 };

static void publish(struct spw_learner *learner, struct spw_blueprint *made)
{
    struct spw_blueprint *old = learner->blueprint;
    bool is_new = !old || old->version != made->version;

    if (!learner->is_frozen && (is_new || made->packing.height_bytes < old->packing.height_bytes)) {
        learner->blueprint = made;
        learner->plan_count += is_new;
        learner->edition++;
        made = old;
    }
    spw_blueprint_release(made);
}

static int plan(struct spw_learner *learner, uint64_t work)
{
    struct spw_layout_goal goal = {sizeof goal, learner->algorithm, .work_limit = work,
                                   .cancel = &learner->is_closing};
    struct spw_blueprint *made = NULL;
    uint64_t version = learner->lore.version;
    int status = spw_blueprint_draft(&learner->lore, learner->checks ? GUARD_BYTES : 0, &made);

    learner->is_planning = true;
    pthread_mutex_unlock(&learner->lock);
    if (!status)
        status = spw_blueprint_lay_out(made, &goal);
    pthread_mutex_lock(&learner->lock);
    learner->is_planning = false;

    learner->failure = status;
    if (status || work != HASTY_WORK || made->packing.is_optimal || learner->algorithm)
        learner->settled_version = version;
    if (status) {
        snprintf(learner->failure_text, sizeof learner->failure_text, "%s", spw_last_error());
        spw_blueprint_release(made);
    } else {
        publish(learner, made);
    }
    pthread_cond_broadcast(&learner->changed);
    return status;
}

static bool is_behind(const struct spw_learner *learner)
{
    return learner->settled_version != learner->lore.version;
}

static void *run(void *argument)
{
    struct spw_learner *learner = argument;

    pthread_mutex_lock(&learner->lock);
    while (!learner->is_closing) {
        const struct spw_blueprint *current = learner->blueprint;

        /* Any plan that fits ends the overflows, so that comes first, and the search after it. */
        if (is_behind(learner) && !learner->is_planning)
            plan(learner, current && current->version == learner->lore.version ? SPW_PACKING_WORK
                                                                               : HASTY_WORK);
        else
            pthread_cond_wait(&learner->changed, &learner->lock);
    }
    pthread_mutex_unlock(&learner->lock);
    return NULL;
}

static void retry_after_failure(struct spw_learner *learner)
{
    if (learner->failure && !is_behind(learner) && !learner->is_frozen)
        learner->lore.version++;
}

/* The first plan is made on the spot, so that the very next iteration replays it. */
void spw_replanning_prompt(struct spw_learner *learner)
{
    retry_after_failure(learner);
    if (!is_behind(learner))
        return;
    if (!learner->blueprint && !learner->is_planning)
        plan(learner, HASTY_WORK);
    else
        pthread_cond_broadcast(&learner->changed);
}

int spw_replanning_start(struct spw_learner *learner)
{
    pthread_mutex_lock(&learner->lock);
    int status = is_behind(learner) ? plan(learner, HASTY_WORK) : 0;
    pthread_mutex_unlock(&learner->lock);

    if (!status)
        status = spw_thread_start(&learner->thread, "spw-planner", run, learner);
    learner->has_thread = !status;
    return status;
}

void spw_replanning_stop(struct spw_learner *learner)
{
    if (!learner->has_thread)
        return;
    pthread_mutex_lock(&learner->lock);
    __atomic_store_n(&learner->is_closing, 1, __ATOMIC_RELAXED);
    pthread_cond_broadcast(&learner->changed);
    pthread_mutex_unlock(&learner->lock);
    pthread_join(learner->thread, NULL);
}

/* While the lore keeps changing, no search is ever reached; a plan made since will do then. */
static bool has_caught_up(const struct spw_learner *learner, uint64_t version)
{
    return learner->settled_version >= version ||
           (learner->blueprint && learner->blueprint->version > version);
}

static int await(struct spw_learner *learner, uint64_t deadline_ns)
{
    retry_after_failure(learner);
    pthread_cond_broadcast(&learner->changed);
    for (uint64_t version = learner->lore.version; !has_caught_up(learner, version);)
        if (!spw_wait_until(&learner->changed, &learner->lock, deadline_ns))
            return spw_fail(-ETIMEDOUT, "timed out waiting for the plan");
    if (learner->failure)
        return spw_fail(learner->failure, "planning failed: %s", learner->failure_text);
    return 0;
}

int spw_replanning_await(struct spw_learner *learner, uint64_t deadline_ns)
{
    pthread_mutex_lock(&learner->lock);
    int status = await(learner, deadline_ns);
    pthread_mutex_unlock(&learner->lock);
    return status;
}

int spw_replanning_freeze(struct spw_learner *learner, uint64_t deadline_ns)
{
    pthread_mutex_lock(&learner->lock);
    learner->freezers++;
    int status = learner->iterations ? await(learner, deadline_ns)
                                     : spw_fail(-ENODATA, "there is no plan to freeze; run an "
                                                          "iteration first, or start from a trace");
    if (!status && !learner->is_frozen) {
        learner->is_frozen = true;
        learner->review_at = 0;
        learner->edition++;
    }
    learner->freezers--;
    pthread_mutex_unlock(&learner->lock);
    return status;
}
