#include "runtime/timekeeper.h"

#include <stdlib.h>

#include "base/thread.h"

/* A lap's label is its iteration, then whether it went by the schedule, then its step. */
#define PLANNED ((uint64_t)SPW_MAX_STEPS)
#define ITERATION (2 * PLANNED)

void spw_timekeeper_init(struct spw_timekeeper *timekeeper, struct spw_lane lane,
                         const struct spw_schedule *schedule, uint64_t staging_bytes,
                         struct spw_stalls *stalls)
{
    *timekeeper = (struct spw_timekeeper){lane, .schedule = schedule, .stalls = stalls};
    spw_commentary_init(&timekeeper->commentary, staging_bytes);
}

void spw_timekeeper_free(struct spw_timekeeper *timekeeper)
{
    spw_timekeeper_end_stall(timekeeper);
    spw_timekeeper_collect(timekeeper);
    spw_stopwatch_close(timekeeper->stopwatch);
    free(timekeeper->samples_ns.items);
}

static void step_timed(void *context, uint64_t label, uint64_t start_ns, uint64_t end_ns)
{
    struct spw_timekeeper *timekeeper = context;
    uint32_t step = (uint32_t)(label % PLANNED);

    timekeeper->samples_ns.items[step] = spw_max(end_ns - start_ns, 1);
    if (label & PLANNED)
        spw_comment_on_step(&timekeeper->commentary, timekeeper->schedule, step, label / ITERATION,
                            (struct spw_span){start_ns, end_ns});
}

int spw_timekeeper_prepare(struct spw_timekeeper *timekeeper, size_t step_count, size_t most_ahead)
{
    size_t missing_count = spw_excess(step_count, timekeeper->samples_ns.count);

    if (missing_count && !SPW_ARRAY_RESERVE(&timekeeper->samples_ns, missing_count))
        return -ENOMEM;
    while (missing_count--)
        timekeeper->samples_ns.items[timekeeper->samples_ns.count++] = 0;
    if (timekeeper->stopwatch)
        return 0;
    return spw_stopwatch_open(timekeeper->lane, most_ahead, step_timed, timekeeper,
                              &timekeeper->stopwatch);
}

void spw_timekeeper_observe(struct spw_timekeeper *timekeeper, spw_observer *observe, void *context)
{
    if (timekeeper->stopwatch)
        spw_stopwatch_drain(timekeeper->stopwatch, SPW_FOREVER); /* a failed device has no more */
    spw_commentary_address(&timekeeper->commentary, observe, context);
    timekeeper->has_new_observer = observe;
}

void spw_timekeeper_launch(struct spw_timekeeper *timekeeper, bool measures, bool is_cold)
{
    if (is_cold || timekeeper->has_new_observer)
        spw_comment_on_places(&timekeeper->commentary, timekeeper->schedule,
                              timekeeper->iterations - 1);
    timekeeper->has_new_observer = false;
    timekeeper->is_timing = measures || timekeeper->commentary.is_heard;
}

int spw_timekeeper_await_room(struct spw_timekeeper *timekeeper, uint64_t timeout_ns)
{
    if (!timekeeper->commentary.is_heard)
        return 0;
    return spw_stopwatch_wait_for_room(timekeeper->stopwatch, spw_deadline(timeout_ns));
}

void spw_timekeeper_end_stall(struct spw_timekeeper *timekeeper)
{
    if (timekeeper->stalled_ns)
        spw_stalls_add(timekeeper->stalls, timekeeper->stalled_ns);
    timekeeper->stalled_ns = 0;
}

void spw_timekeeper_start_step(struct spw_timekeeper *timekeeper)
{
    spw_timekeeper_end_stall(timekeeper);
    if (timekeeper->is_timing)
        spw_stopwatch_start(timekeeper->stopwatch);
}

void spw_timekeeper_stop_step(struct spw_timekeeper *timekeeper, uint32_t step, bool is_planned)
{
    if (timekeeper->is_timing)
        spw_stopwatch_stop(timekeeper->stopwatch,
                           (timekeeper->iterations - 1) * ITERATION + is_planned * PLANNED + step);
}

void spw_timekeeper_collect(struct spw_timekeeper *timekeeper)
{
    if (timekeeper->stopwatch)
        spw_stopwatch_collect(timekeeper->stopwatch);
}
