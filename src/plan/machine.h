/* What a plan may assume of the machine, and what is asked of the planner. */
#ifndef SPW_PLAN_MACHINE_H
#define SPW_PLAN_MACHINE_H

#include <stdint.h>

#include "base/choices.h"
#include "base/tiers.h"
#include "plan/graph.h"

struct spw_machine {
    enum spw_tier compute_tier; /* where steps find their tensors: the device, or else the host */
    bool has_tier[SPW_TIERS];
    uint64_t budget_bytes[SPW_TIERS];
    uint32_t frame_count;

    uint64_t bytes_per_s[SPW_LINKS];
    /* These two delay a copy's end, without holding up the link. */
    uint64_t latency_ns[SPW_LINKS];
    uint64_t tail_bytes[SPW_LINKS]; /* its last bytes, up to this many, take their time twice */
    bool is_half_duplex;            /* the disk either reads or writes */
    /* Copies between disk and device pass through this, at the start of the host: half each way. */
    uint64_t staging_bytes;
    const uint64_t *step_ns; /* by step, as measured; NULL for the graph's own durations */

    enum spw_layout_algorithm layout;
    enum spw_policy policy;
    uint64_t plan_time_ns;
    const uint32_t *cancel; /* unless NULL, anything but 0 there ends the plan's improvement */
};

static inline uint64_t spw_step_ns(const struct spw_machine *machine, const struct spw_graph *graph,
                                   uint32_t step)
{
    return machine->step_ns ? machine->step_ns[step] : graph->steps.items[step].duration_ns;
}

/* About 12 days, which leaves room for sums. */
#define SPW_LONGEST_LINK_NS UINT64_C(1000000000000000)

/* How long `size_bytes` hold a link, rounded up, but no more than that. */
static inline uint64_t spw_link_time_ns(const struct spw_machine *machine, enum spw_link link,
                                        uint64_t size_bytes)
{
    const double longest_ns = (double)SPW_LONGEST_LINK_NS;
    double time_ns = (double)size_bytes * 1e9 / (double)machine->bytes_per_s[link];
    uint64_t whole_ns = (uint64_t)(time_ns < longest_ns ? time_ns : longest_ns);

    return whole_ns + ((double)whole_ns < time_ns && time_ns < longest_ns);
}

#endif
