/* The events of a real or simulated run, kept for reports and pictures. */
#ifndef TOOLS_TIMELINE_RECORDING_H
#define TOOLS_TIMELINE_RECORDING_H

#include "base/array.h"
#include "base/tiers.h"

/* What struct spw_event says, in less room. */
struct event {
    uint64_t start_ns, end_ns;
    uint64_t offset_bytes, size_bytes, from_offset_bytes, to_offset_bytes;
    uint32_t index, iteration;
    uint8_t kind, from, to;
};

struct recording {
    /* Set these before the first event. */
    const spw_program *program;
    const char *program_name;
    bool is_simulated, keeps_bindings;
    uint64_t origin_ns; /* the time that becomes 0 */

    /* From recording_finish(). */
    uint64_t tier_bytes[SPW_TIERS]; /* 0 if absent; SPW_MAX_SIZE_BYTES if there is no limit */
    uint64_t first_steady, iteration_count; /* those before the first steady one warm up */

    SPW_ARRAY(struct event) events; /* as they ended */
    bool is_cut_short;              /* by a lack of memory, or by the limit */
};

/* An observer, whose context is the recording. */
void recording_observe(void *context, const struct spw_event *event);

/* Fails if events were lost. `tiers` are statistics with each tier's "size_bytes". */
int recording_finish(struct recording *recording, const spw_stats *tiers, uint64_t first_steady,
                     uint64_t iteration_count);

void recording_free(struct recording *recording);

const char *recording_step_name(const struct recording *recording, uint32_t step);

/* Of the event's step or tensor. */
const char *recording_name(const struct recording *recording, const struct event *event);

/* The link that paces a copy. */
static inline enum spw_link event_link(const struct event *copy)
{
    return spw_route_link(copy->from, copy->to);
}

/* In a real run, one copy can take both a disk link and a device link. */
static inline bool event_takes_link(const struct event *event, enum spw_link link)
{
    return event->kind == SPW_EVENT_COPY &&
           (event_link(event) == link || (spw_route_is_staged(event->from, event->to) &&
                                          spw_route_device_link(event->to) == link));
}

#endif
