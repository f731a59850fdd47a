/* What a plan may assume of the machine. */
#ifndef SPW_PLAN_MACHINE_H
#define SPW_PLAN_MACHINE_H

#include <stdint.h>

#include "base/tiers.h"

struct spw_machine {
    enum spw_tier compute_tier; /* where steps find their tensors: the device, or else the host */
    bool has_tier[SPW_TIERS];
    uint64_t budget_bytes[SPW_TIERS];
    uint32_t frame_count;
    enum spw_layout_algorithm layout;
    uint64_t bytes_per_s[SPW_LINKS];
    /* These two delay a copy's end, without holding up the link. */
    uint64_t latency_ns[SPW_LINKS];
    uint64_t tail_bytes[SPW_LINKS]; /* its last bytes, up to this many, take their time twice */
};

/* How long `size_bytes` hold a link. Capped, so that sums over a schedule cannot overflow. */
static inline uint64_t spw_link_time_ns(const struct spw_machine *machine, enum spw_link link,
                                        uint64_t size_bytes)
{
    const double longest_ns = 1e13;
    double time_ns = (double)size_bytes * 1e9 / (double)machine->bytes_per_s[link];

    return (uint64_t)(time_ns < longest_ns ? time_ns : longest_ns);
}

#endif
