#include "runtime/commentary.h"

#include "base/thread.h"

void spw_commentary_init(struct spw_commentary *commentary, uint64_t staging_bytes)
{
    *commentary =
        (struct spw_commentary){PTHREAD_MUTEX_INITIALIZER, .staging_bytes = staging_bytes};
}

void spw_commentary_address(struct spw_commentary *commentary, spw_observer *observe, void *context)
{
    pthread_mutex_lock(&commentary->lock);
    commentary->observe = observe;
    commentary->context = context;
    commentary->is_heard = observe;
    pthread_mutex_unlock(&commentary->lock);
}

/* If it gives true, the lock is held. */
static bool take_floor(struct spw_commentary *commentary, const struct spw_schedule *schedule,
                       struct spw_audience *audience)
{
    if (!commentary->is_heard)
        return false;
    pthread_mutex_lock(&commentary->lock);
    *audience = (struct spw_audience){commentary->observe, commentary->context, schedule,
                                      commentary->staging_bytes};
    if (!audience->observe)
        pthread_mutex_unlock(&commentary->lock);
    return audience->observe;
}

struct dateline {
    struct spw_audience audience;
    uint64_t iteration, now_ns;
};

static void tell_dated(void *context, const struct spw_event *event)
{
    const struct dateline *dateline = context;
    struct spw_event dated = *event;

    dated.iteration = dateline->iteration;
    dated.start_ns = dated.end_ns = dateline->now_ns;
    dateline->audience.observe(dateline->audience.context, &dated);
}

void spw_comment_on_places(struct spw_commentary *commentary, const struct spw_schedule *schedule,
                           uint64_t iteration)
{
    struct dateline dateline = {.iteration = iteration};

    if (!take_floor(commentary, schedule, &dateline.audience))
        return;
    dateline.now_ns = spw_now_ns();
    spw_tell_places(
        &(struct spw_audience){tell_dated, &dateline, schedule, commentary->staging_bytes});
    pthread_mutex_unlock(&commentary->lock);
}

void spw_comment_on_copy(struct spw_commentary *commentary, const struct spw_schedule *schedule,
                         const struct spw_op *copy, uint64_t iteration, uint64_t start_ns)
{
    struct spw_audience audience;

    if (!take_floor(commentary, schedule, &audience))
        return;
    struct spw_event event =
        spw_copy_event(&audience, copy, iteration, (struct spw_span){start_ns, spw_now_ns()});
    audience.observe(audience.context, &event);
    pthread_mutex_unlock(&commentary->lock);
}

void spw_comment_on_step(struct spw_commentary *commentary, const struct spw_schedule *schedule,
                         uint32_t step, uint64_t iteration, struct spw_span span)
{
    struct spw_audience audience;

    if (!take_floor(commentary, schedule, &audience))
        return;
    spw_tell_step(&audience, step, iteration, span);
    pthread_mutex_unlock(&commentary->lock);
}
