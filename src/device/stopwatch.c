#include "device/stopwatch.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "device/context.h"

enum { MOST_LAPS = 512 };

struct lap {
    void *start, *end;
    uint64_t label;
    uint64_t launched_ns; /* the stream cannot have started it before this */
};

struct spw_stopwatch {
    struct spw_lane lane;
    spw_lap_ended *ended;
    void *context;
    bool is_running;
    uint64_t launched_ns;

    /* The rest is for a stream. */
    struct spw_device_context *device;
    uint64_t stopped_count, collected_count;
    uint64_t latest_end_ns;
    size_t capacity;
    struct lap ring[]; /* and one more, for the lap from whose end the next is placed */
};

static struct lap *lap_at(struct spw_stopwatch *stopwatch, uint64_t count)
{
    return &stopwatch->ring[count % (stopwatch->capacity + 1)];
}

static uint64_t pending_count(const struct spw_stopwatch *stopwatch)
{
    return stopwatch->stopped_count - stopwatch->collected_count;
}

static bool record(struct spw_stopwatch *stopwatch, void *event)
{
    const struct spw_driver *driver = stopwatch->device->driver;
    struct spw_visit visit;
    bool is_capturing = false;
    bool is_recorded = !spw_context_enter(stopwatch->device, &visit) &&
                       !driver->is_capturing(stopwatch->lane.stream, &is_capturing) &&
                       !is_capturing && !driver->record(event, stopwatch->lane.stream);

    spw_context_leave(stopwatch->device, &visit);
    return is_recorded;
}

void spw_stopwatch_start(struct spw_stopwatch *stopwatch)
{
    if (pending_count(stopwatch) == stopwatch->capacity)
        spw_stopwatch_collect(stopwatch);
    stopwatch->launched_ns = spw_now_ns();
    stopwatch->is_running = !stopwatch->device ||
                            (pending_count(stopwatch) < stopwatch->capacity &&
                             record(stopwatch, lap_at(stopwatch, stopwatch->stopped_count)->start));
}

void spw_stopwatch_stop(struct spw_stopwatch *stopwatch, uint64_t label)
{
    if (!stopwatch->is_running)
        return;
    stopwatch->is_running = false;
    if (!stopwatch->device) {
        stopwatch->ended(stopwatch->context, label, stopwatch->launched_ns, spw_now_ns());
        return;
    }

    struct lap *lap = lap_at(stopwatch, stopwatch->stopped_count);
    lap->label = label;
    lap->launched_ns = stopwatch->launched_ns;
    stopwatch->stopped_count += record(stopwatch, lap->end);
}

/* False until the oldest lap has ended. A lap that the driver cannot time is left as it is. */
static bool read_oldest(struct spw_stopwatch *stopwatch, uint64_t *gap_ns, uint64_t *lap_ns)
{
    const struct spw_driver *driver = stopwatch->device->driver;
    const struct lap *lap = lap_at(stopwatch, stopwatch->collected_count);
    struct spw_visit visit;
    bool has_ended = false;
    int status = spw_context_enter(stopwatch->device, &visit);

    if (!status)
        status = driver->has_happened(lap->end, &has_ended);
    if (!status && has_ended && stopwatch->collected_count)
        status = driver->time_between(lap_at(stopwatch, stopwatch->collected_count - 1)->end,
                                      lap->start, gap_ns);
    if (!status && has_ended)
        driver->time_between(lap->start, lap->end, lap_ns);
    spw_context_leave(stopwatch->device, &visit);
    return status || has_ended;
}

/*
 * The device's clock tells only the time between events. A lap follows the one before by that, but
 * lies between its launch and now, which keeps the two clocks from drifting apart.
 */
void spw_stopwatch_collect(struct spw_stopwatch *stopwatch)
{
    while (pending_count(stopwatch)) {
        uint64_t gap_ns = 0, lap_ns = UINT64_MAX;

        if (!read_oldest(stopwatch, &gap_ns, &lap_ns))
            return;
        const struct lap *lap = lap_at(stopwatch, stopwatch->collected_count++);
        if (lap_ns == UINT64_MAX)
            continue;

        uint64_t start_ns = spw_min(spw_max(stopwatch->latest_end_ns + gap_ns, lap->launched_ns),
                                    spw_excess(spw_now_ns(), lap_ns));
        start_ns = spw_max(start_ns, stopwatch->latest_end_ns);
        stopwatch->latest_end_ns = start_ns + lap_ns;
        stopwatch->ended(stopwatch->context, lap->label, start_ns, stopwatch->latest_end_ns);
    }
}

static int wait_for_laps(struct spw_stopwatch *stopwatch, uint64_t most_pending,
                         uint64_t deadline_ns)
{
    if (pending_count(stopwatch) <= most_pending)
        return 0;

    struct lap *last = lap_at(stopwatch, stopwatch->stopped_count - most_pending - 1);
    struct spw_fence fence = {stopwatch->lane.device, last->end, .is_set = true};
    int status = spw_fence_wait(&fence, deadline_ns);
    spw_stopwatch_collect(stopwatch);
    return status;
}

int spw_stopwatch_wait_for_room(struct spw_stopwatch *stopwatch, uint64_t deadline_ns)
{
    return wait_for_laps(stopwatch, stopwatch->capacity - 1, deadline_ns);
}

int spw_stopwatch_drain(struct spw_stopwatch *stopwatch, uint64_t deadline_ns)
{
    return wait_for_laps(stopwatch, 0, deadline_ns);
}

static int create_events(struct spw_stopwatch *stopwatch)
{
    const struct spw_driver *driver = stopwatch->device->driver;
    struct spw_visit visit;
    int status = spw_context_enter(stopwatch->device, &visit);

    for (size_t i = 0; !status && i <= stopwatch->capacity; i++) {
        status = driver->create_timed_event(&stopwatch->ring[i].start);
        if (!status)
            status = driver->create_timed_event(&stopwatch->ring[i].end);
    }
    spw_context_leave(stopwatch->device, &visit);
    return status;
}

int spw_stopwatch_open(struct spw_lane lane, size_t lap_count, spw_lap_ended *ended, void *context,
                       struct spw_stopwatch **stopwatch)
{
    size_t capacity = lane.device ? spw_min(lap_count, MOST_LAPS) : 1;
    struct spw_stopwatch *opened =
        spw_allocate(1, sizeof *opened + (capacity + 1) * sizeof(struct lap));
    if (!opened)
        return -ENOMEM;

    *opened = (struct spw_stopwatch){lane, ended, context,
                                     .device = lane.device ? spw_device_context(lane.device) : NULL,
                                     .capacity = capacity};
    int status = opened->device ? create_events(opened) : 0;
    if (status)
        spw_stopwatch_close(opened);
    else
        *stopwatch = opened;
    return status;
}

void spw_stopwatch_close(struct spw_stopwatch *stopwatch)
{
    struct spw_visit visit;

    if (stopwatch && stopwatch->device) {
        spw_context_enter(stopwatch->device, &visit); /* releasing works from any device */
        for (size_t i = 0; i <= stopwatch->capacity && stopwatch->ring[i].start; i++) {
            stopwatch->device->driver->destroy_event(stopwatch->ring[i].start);
            if (stopwatch->ring[i].end)
                stopwatch->device->driver->destroy_event(stopwatch->ring[i].end);
        }
        spw_context_leave(stopwatch->device, &visit);
    }
    free(stopwatch);
}
