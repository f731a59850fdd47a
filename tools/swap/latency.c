#include "swap/latency.h"

#include "base/numbers.h"

void latencies_add(struct latencies *latencies, uint64_t time_ns)
{
    uint64_t shift = (uint64_t)(63 - LATENCY_STEP_BITS - __builtin_clzll(time_ns | LATENCY_STEPS));

    latencies->buckets[shift * LATENCY_STEPS + (time_ns >> shift)]++;
    latencies->count++;
}

uint64_t latencies_percentile(const struct latencies *latencies, unsigned percent)
{
    uint64_t rank = spw_divide_up(latencies->count * percent, 100), bucket = 0;

    for (uint64_t seen = latencies->buckets[0]; seen < rank;)
        seen += latencies->buckets[++bucket];

    uint64_t shift = spw_excess(bucket / LATENCY_STEPS, 1);
    return ((bucket - shift * LATENCY_STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}
