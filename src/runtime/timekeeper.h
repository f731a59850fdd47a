/* Times one frame's steps, for the replanner and for an observer. One thread at a time uses it. */
#ifndef SPW_RUNTIME_TIMEKEEPER_H
#define SPW_RUNTIME_TIMEKEEPER_H

#include "device/stopwatch.h"
#include "runtime/commentary.h"
#include "runtime/stalls.h"

struct spw_timekeeper {
    struct spw_lane lane;
    const struct spw_schedule *schedule; /* changes only when every step has been collected */
    struct spw_commentary commentary;
    bool has_new_observer;

    struct spw_stopwatch *stopwatch; /* NULL until it is needed */
    SPW_ARRAY(uint64_t) samples_ns;  /* by step: the latest time that nobody has taken, or 0 */
    uint64_t iterations;             /* that have begun */
    bool is_timing;                  /* the current one */

    struct spw_stalls *stalls;
    uint64_t stalled_ns; /* of the step that is beginning, over all calls that it takes */
};

void spw_timekeeper_init(struct spw_timekeeper *timekeeper, struct spw_lane lane,
                         const struct spw_schedule *schedule, uint64_t staging_bytes,
                         struct spw_stalls *stalls);

/* Tells the observer of the steps that have ended. */
void spw_timekeeper_free(struct spw_timekeeper *timekeeper);

/* Makes it ready to time iterations of this many steps. `most_ahead` sizes the stopwatch. */
int spw_timekeeper_prepare(struct spw_timekeeper *timekeeper, size_t step_count, size_t most_ahead);

/* As spw_frame_observe(). It has been prepared, unless `observe` is NULL. */
void spw_timekeeper_observe(struct spw_timekeeper *timekeeper, spw_observer *observe,
                            void *context);

/* As the schedule starts on the current iteration. It is timed if it `measures` or is observed. */
void spw_timekeeper_launch(struct spw_timekeeper *timekeeper, bool measures, bool is_cold);

/* An observer misses no step, so with one the caller may run only so far ahead of the stream. */
int spw_timekeeper_await_room(struct spw_timekeeper *timekeeper, uint64_t timeout_ns);

/* Records any stall of the step that was beginning. Starting the step does that too. */
void spw_timekeeper_end_stall(struct spw_timekeeper *timekeeper);

/* A step's time is from when its tensors are ready until its work is done. */
void spw_timekeeper_start_step(struct spw_timekeeper *timekeeper);
void spw_timekeeper_stop_step(struct spw_timekeeper *timekeeper, uint32_t step, bool is_planned);

/* Takes in the steps whose work is done. */
void spw_timekeeper_collect(struct spw_timekeeper *timekeeper);

#endif
