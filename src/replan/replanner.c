#include "replan/replanner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "plan/planner.h"
#include "plan/simulate.h"
#include "replan/pace.h"
#include "replan/timings.h"

/* Adopting a plan reloads much of the model, and the simulator is good to a few percent. */
enum { LEAST_GAIN_PERCENT = 5 };

/* A graph may last no longer than the one before, and steps page on demand until it has a plan. */
enum { HASTE_FACTOR = 8 };

enum state { IDLE, PLANNING, OFFERING };

struct spw_replanner {
    struct spw_manager *manager;
    const struct spw_schedule *incumbent;
    uint64_t drift_percent, plan_time_ns;
    pthread_t thread;
    uint32_t is_cancelled; /* the planning that is under way */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_closing;
    const struct spw_graph *next_commission; /* which that has been cancelled for */
    _Atomic enum state state;
    atomic_bool is_frozen;
    struct spw_replanning_counts counts;

    /* What the latest planning went by. The thread has these to itself while it plans. */
    struct spw_machine machine;
    const struct spw_graph *commission; /* NULL if it is for the incumbent's */
    struct spw_schedule offer;
    struct spw_timings commission_timings;
    uint64_t iteration_ns; /* as simulated */

    struct spw_timings timings;
    uint64_t link_bytes[SPW_LINKS]; /* that the incumbent moves */
    bool has_news;                  /* an iteration has been reported since */
    struct spw_pace pace;
    uint64_t commissioned_at_ns; /* 0 until then */
    bool is_patient;             /* somebody has waited for a plan, and so wants the best */

    int failure; /* of the latest commission */
    bool is_excused;
    char failure_text[SPW_MESSAGE_BYTES];
};

static bool has_drifted(const struct spw_replanner *replanner, const struct spw_machine *now)
{
    double most = 1 + (double)replanner->drift_percent / 100;

    for (int link = 0; link < SPW_LINKS; link++) {
        double ratio =
            (double)now->bytes_per_s[link] / (double)replanner->machine.bytes_per_s[link];

        if (replanner->link_bytes[link] && (ratio > most || ratio * most < 1))
            return true;
    }
    return spw_timings_have_drifted(&replanner->timings, replanner->drift_percent,
                                    replanner->iteration_ns);
}

static uint64_t allow_time(struct spw_replanner *replanner, const struct spw_graph *commission)
{
    uint64_t former_ns = replanner->commissioned_at_ns;

    if (commission)
        replanner->commissioned_at_ns = spw_now_ns();
    if (!commission || !former_ns || replanner->is_patient || !spw_replanner_listens(replanner))
        return replanner->plan_time_ns;
    return spw_min(replanner->plan_time_ns,
                   (replanner->commissioned_at_ns - former_ns) / HASTE_FACTOR);
}

/* A plan that had less than its time is made again once an iteration has gone by it. */
static bool is_hasty(const struct spw_replanner *replanner)
{
    return replanner->machine.plan_time_ns < replanner->plan_time_ns;
}

static void start(struct spw_replanner *replanner, const struct spw_graph *commission,
                  const struct spw_machine *now)
{
    replanner->machine.plan_time_ns = allow_time(replanner, commission);
    memcpy(replanner->machine.bytes_per_s, now->bytes_per_s, sizeof now->bytes_per_s);
    if (!commission)
        spw_timings_assume(&replanner->timings);
    replanner->machine.step_ns = commission ? NULL : replanner->timings.assumed_ns;
    replanner->commission = commission;
    replanner->failure = commission ? 0 : replanner->failure;
    replanner->has_news = false;
    replanner->counts.attempts++;
    replanner->state = PLANNING;
    pthread_cond_broadcast(&replanner->changed);
}

static int make_offer(struct spw_replanner *replanner)
{
    const struct spw_graph *commission = replanner->commission;
    const struct spw_machine *machine = &replanner->machine;
    struct spw_shortage shortage;
    uint64_t offered_ns = 0;
    int status = commission ? spw_timings_init(&replanner->commission_timings, commission)
                            : spw_simulate(replanner->incumbent, machine, &replanner->iteration_ns);

    if (!status)
        status = spw_plan(commission ? commission : replanner->incumbent->graph, machine,
                          &replanner->offer, &shortage);
    if (!status)
        status = spw_simulate(&replanner->offer, machine, &offered_ns);
    if (status)
        return status;
    if (!commission && offered_ns >= replanner->iteration_ns / 100 * (100 - LEAST_GAIN_PERCENT))
        return -EALREADY;
    replanner->iteration_ns = offered_ns;
    return 0;
}

static void end_offer(struct spw_replanner *replanner, int status)
{
    if (status && replanner->commission) {
        replanner->failure = status;
        replanner->is_excused = false;
        snprintf(replanner->failure_text, sizeof replanner->failure_text, "%s", spw_last_error());
    }
    spw_schedule_free(&replanner->offer);
    spw_timings_free(&replanner->commission_timings);
    replanner->state = IDLE;
}

static void start_over(struct spw_replanner *replanner, const struct spw_graph *commission,
                       const struct spw_machine *now)
{
    end_offer(replanner, 0);
    __atomic_store_n(&replanner->is_cancelled, 0, __ATOMIC_RELAXED);
    replanner->next_commission = NULL;
    start(replanner, commission, now);
}

static void cancel_for(struct spw_replanner *replanner, const struct spw_graph *commission)
{
    replanner->next_commission = commission;
    replanner->failure = 0;
    __atomic_store_n(&replanner->is_cancelled, 1, __ATOMIC_RELAXED);
}

static void *run(void *argument)
{
    struct spw_replanner *replanner = argument;

    pthread_mutex_lock(&replanner->lock);
    while (!replanner->is_closing) {
        if (replanner->state != PLANNING) {
            pthread_cond_wait(&replanner->changed, &replanner->lock);
            continue;
        }
        pthread_mutex_unlock(&replanner->lock);
        uint64_t start_ns = spw_now_ns();
        int status = make_offer(replanner);
        struct spw_machine now = spw_manager_model(replanner->manager);
        pthread_mutex_lock(&replanner->lock);
        if (!replanner->commission)
            spw_pace_rest(&replanner->pace, start_ns, spw_now_ns());
        if (replanner->next_commission)
            start_over(replanner, replanner->next_commission, &now);
        else if (status)
            end_offer(replanner, status);
        else
            replanner->state = OFFERING;
        pthread_cond_broadcast(&replanner->changed);
    }
    pthread_mutex_unlock(&replanner->lock);
    return NULL;
}

bool spw_replanner_listens(const struct spw_replanner *replanner)
{
    return replanner->drift_percent && !replanner->is_frozen;
}

void spw_replanner_report(struct spw_replanner *replanner, uint64_t *samples_ns)
{
    struct spw_machine now = spw_manager_model(replanner->manager);

    pthread_mutex_lock(&replanner->lock);
    spw_timings_take(&replanner->timings, samples_ns);
    replanner->has_news = true;
    if (replanner->state == IDLE && spw_replanner_listens(replanner) &&
        (is_hasty(replanner) ||
         spw_pace_is_due(&replanner->pace, has_drifted(replanner, &now), spw_now_ns())))
        start(replanner, NULL, &now);
    pthread_mutex_unlock(&replanner->lock);
}

bool spw_replanner_commission(struct spw_replanner *replanner, const struct spw_graph *graph,
                              const struct spw_graph **still_read)
{
    struct spw_machine now = spw_manager_model(replanner->manager);

    pthread_mutex_lock(&replanner->lock);
    bool is_taken = !replanner->is_frozen;
    *still_read = replanner->state == PLANNING ? replanner->commission : NULL;
    if (is_taken && replanner->state == PLANNING)
        cancel_for(replanner, graph);
    else if (is_taken)
        start_over(replanner, graph, &now);
    pthread_mutex_unlock(&replanner->lock);
    return is_taken;
}

bool spw_replanner_has_failed(struct spw_replanner *replanner)
{
    pthread_mutex_lock(&replanner->lock);
    bool has_failed = replanner->failure;
    pthread_mutex_unlock(&replanner->lock);
    return has_failed;
}

void spw_replanner_excuse(struct spw_replanner *replanner)
{
    pthread_mutex_lock(&replanner->lock);
    replanner->is_excused = true;
    pthread_mutex_unlock(&replanner->lock);
}

struct spw_schedule *spw_replanner_offer(struct spw_replanner *replanner)
{
    return replanner->state == OFFERING ? &replanner->offer : NULL;
}

void spw_replanner_accept(struct spw_replanner *replanner)
{
    pthread_mutex_lock(&replanner->lock);
    replanner->counts.replans += replanner->offer.graph != NULL;
    if (replanner->commission) {
        struct spw_timings outdated = replanner->timings;

        replanner->timings = replanner->commission_timings;
        replanner->commission_timings = outdated;
        replanner->has_news = false;
    }
    spw_schedule_traffic(replanner->incumbent, replanner->link_bytes);
    end_offer(replanner, 0);
    pthread_mutex_unlock(&replanner->lock);
}

void spw_replanner_decline(struct spw_replanner *replanner, int status,
                           const uint64_t *budget_bytes)
{
    pthread_mutex_lock(&replanner->lock);
    if (replanner->state == OFFERING) {
        if (budget_bytes)
            memcpy(replanner->machine.budget_bytes, budget_bytes,
                   sizeof replanner->machine.budget_bytes);
        end_offer(replanner, status);
    }
    pthread_mutex_unlock(&replanner->lock);
}

static int await_planning(struct spw_replanner *replanner, uint64_t deadline_ns)
{
    while (replanner->state == PLANNING)
        if (!spw_wait_until(&replanner->changed, &replanner->lock, deadline_ns))
            return spw_fail(-ETIMEDOUT, "timed out waiting for the plan");
    return 0;
}

int spw_replanner_await(struct spw_replanner *replanner, bool freezes, uint64_t deadline_ns)
{
    struct spw_machine now = spw_manager_model(replanner->manager);

    pthread_mutex_lock(&replanner->lock);
    replanner->is_patient |= deadline_ns > spw_now_ns();
    if (replanner->is_patient && replanner->state == PLANNING && is_hasty(replanner) &&
        !replanner->next_commission)
        cancel_for(replanner, replanner->commission);
    int status = await_planning(replanner, deadline_ns);
    if (!status && replanner->state == IDLE && replanner->has_news &&
        spw_replanner_listens(replanner) && has_drifted(replanner, &now)) {
        start(replanner, NULL, &now);
        status = await_planning(replanner, deadline_ns);
    }
    if (!status && replanner->failure && !replanner->is_excused)
        status = spw_fail(replanner->failure, "planning failed: %s", replanner->failure_text);
    if (!status && freezes && replanner->state == IDLE && !replanner->timings.step_count)
        status = spw_fail(-ENODATA, "there is no plan to freeze; run an iteration first");
    if (!status && freezes)
        replanner->is_frozen = true;
    pthread_mutex_unlock(&replanner->lock);
    return status;
}

void spw_replanner_copy_times(struct spw_replanner *replanner, uint64_t *step_ns)
{
    pthread_mutex_lock(&replanner->lock);
    memcpy(step_ns, replanner->timings.step_ns, replanner->timings.step_count * sizeof *step_ns);
    pthread_mutex_unlock(&replanner->lock);
}

struct spw_replanning_counts spw_replanner_counts(struct spw_replanner *replanner)
{
    pthread_mutex_lock(&replanner->lock);
    struct spw_replanning_counts counts = replanner->counts;
    counts.is_frozen = replanner->is_frozen;
    pthread_mutex_unlock(&replanner->lock);
    return counts;
}

int spw_replanner_open(struct spw_manager *manager, const struct spw_schedule *incumbent,
                       const struct spw_machine *machine, uint64_t drift_percent,
                       struct spw_replanner **replanner)
{
    struct spw_replanner *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;

    *opened = (struct spw_replanner){manager,
                                     incumbent,
                                     drift_percent,
                                     machine->plan_time_ns,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER,
                                     .machine = *machine};
    opened->machine.cancel = &opened->is_cancelled;
    spw_schedule_traffic(incumbent, opened->link_bytes);
    int status = incumbent->graph ? spw_timings_init(&opened->timings, incumbent->graph) : 0;
    if (!status)
        status = spw_thread_start(&opened->thread, "spw-planner", run, opened);
    if (status) {
        spw_timings_free(&opened->timings);
        free(opened);
        return status;
    }
    *replanner = opened;
    return 0;
}

void spw_replanner_close(struct spw_replanner *replanner)
{
    if (!replanner)
        return;
    pthread_mutex_lock(&replanner->lock);
    replanner->is_closing = true;
    __atomic_store_n(&replanner->is_cancelled, 1, __ATOMIC_RELAXED);
    pthread_cond_broadcast(&replanner->changed);
    pthread_mutex_unlock(&replanner->lock);
    pthread_join(replanner->thread, NULL);
    end_offer(replanner, 0);
    spw_timings_free(&replanner->timings);
    free(replanner);
}
