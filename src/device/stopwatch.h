/*
 * A stopwatch times laps of the work in a lane: by the clock on a thread, and by a bounded ring of
 * events on a stream. Times are on the monotonic clock. One thread at a time uses it.
 *
 * Timing never fails or holds up the work. A lap is left out if the ring is full, the stream is
 * being captured or the driver refuses.
 */
#ifndef SPW_DEVICE_STOPWATCH_H
#define SPW_DEVICE_STOPWATCH_H

#include <stddef.h>

#include "device/lane.h"

struct spw_stopwatch;

/* Called in order, from within a call below, once the lap's work is done. */
typedef void spw_lap_ended(void *context, uint64_t label, uint64_t start_ns, uint64_t end_ns);

/* Allocates. The ring holds `lap_count` laps, or a few hundred if that is fewer. */
int spw_stopwatch_open(struct spw_lane lane, size_t lap_count, spw_lap_ended *ended, void *context,
                       struct spw_stopwatch **stopwatch);

/* Drops the laps that have not been collected. */
void spw_stopwatch_close(struct spw_stopwatch *stopwatch);

/* A lap starts when all that is in the lane has ended, waits included. Starting again drops it. */
void spw_stopwatch_start(struct spw_stopwatch *stopwatch);
void spw_stopwatch_stop(struct spw_stopwatch *stopwatch, uint64_t label);

/* Collects the laps that have ended. */
void spw_stopwatch_collect(struct spw_stopwatch *stopwatch);

/* These wait until the ring has room for one more lap, or is empty. They give -ETIMEDOUT. */
int spw_stopwatch_wait_for_room(struct spw_stopwatch *stopwatch, uint64_t deadline_ns);
int spw_stopwatch_drain(struct spw_stopwatch *stopwatch, uint64_t deadline_ns);

#endif
