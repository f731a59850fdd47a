/* Tells an observer what a run of a schedule does. */
#ifndef SPW_PLAN_EVENTS_H
#define SPW_PLAN_EVENTS_H

#include "plan/schedule.h"

struct spw_audience {
    spw_observer *observe; /* NULL if there is none */
    void *context;
    const struct spw_schedule *schedule;
    uint64_t staging_bytes; /* in events, the host's segments start after this */
};

struct spw_span {
    uint64_t start_ns, end_ns;
};

/* The homes of const and state tensors, and the places that are primed. */
void spw_tell_places(const struct spw_audience *audience);

/* An event for all of a copy. The caller may narrow it before it calls the observer. */
struct spw_event spw_copy_event(const struct spw_audience *audience, const struct spw_op *copy,
                                uint64_t iteration, struct spw_span span);

/* The step, and then its bindings. */
void spw_tell_step(const struct spw_audience *audience, uint32_t step, uint64_t iteration,
                   struct spw_span span);

#endif
