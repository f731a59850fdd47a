/* Percentiles of any number of times, in fixed space and to within 0.8%. */
#ifndef TOOLS_SWAP_LATENCY_H
#define TOOLS_SWAP_LATENCY_H

#include <stdint.h>

/* Each doubling is split into so many buckets. */
enum { LATENCY_STEP_BITS = 6, LATENCY_STEPS = 1 << LATENCY_STEP_BITS };

/* All zero is empty. */
struct latencies {
    uint64_t count;
    uint64_t buckets[(64 - LATENCY_STEP_BITS + 1) * LATENCY_STEPS];
};

void latencies_add(struct latencies *latencies, uint64_t time_ns);

/* The least time that `percent` of all are within, or 0 if there are none. */
uint64_t latencies_percentile(const struct latencies *latencies, unsigned percent);

#endif
