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

/* Set the first two fields, and zero the rest. */
struct recording {
    const spw_program *program;
    bool keeps_bindings;
    SPW_ARRAY(struct event) events; /* as they ended */
    bool is_cut_short;              /* by a lack of memory */
};

/* An observer, whose context is the recording. */
void recording_observe(void *context, const struct spw_event *event);

/* Fails if events were lost. */
int recording_check(const struct recording *recording);

void recording_free(struct recording *recording);

const char *recording_step_name(const struct recording *recording, uint32_t step);

/* Of the event's step or tensor. */
const char *recording_name(const struct recording *recording, const struct event *event);

/* The name of a tier, or "caller". */
const char *place_name(enum spw_tier tier);

/* The link that paces a copy. */
static inline enum spw_link event_link(const struct event *copy)
{
    return spw_route_link(copy->from, copy->to);
}

#endif
