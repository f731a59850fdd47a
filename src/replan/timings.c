#include "replan/timings.h"

#include <stdlib.h>
#include <string.h>

/* Within a stretch of steps, jitter cancels out. A plan cares when a stretch as a whole is off. */
enum { STRETCHES = 32 };

int spw_timings_init(struct spw_timings *timings, const struct spw_graph *graph)
{
    size_t count = graph->steps.count;

    *timings = (struct spw_timings){count, spw_allocate(count, sizeof *timings->samples_ns),
                                    spw_allocate(count, sizeof(uint64_t)),
                                    spw_allocate(count, sizeof(uint64_t))};
    if (!timings->samples_ns || !timings->step_ns || !timings->assumed_ns)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        timings->step_ns[i] = timings->assumed_ns[i] = graph->steps.items[i].duration_ns;
    return 0;
}

void spw_timings_free(struct spw_timings *timings)
{
    free(timings->samples_ns);
    free(timings->step_ns);
    free(timings->assumed_ns);
    *timings = (struct spw_timings){0};
}

/* Of two it is the lower. */
static uint64_t median_of(const uint64_t ns[SPW_TIMING_SAMPLES])
{
    if (!ns[1])
        return ns[0];
    return spw_max(spw_min(ns[0], ns[1]), spw_min(spw_max(ns[0], ns[1]), ns[2]));
}

void spw_timings_take(struct spw_timings *timings, uint64_t *samples_ns)
{
    for (size_t i = 0; i < timings->step_count; i++) {
        uint64_t *kept_ns = timings->samples_ns[i];

        if (!samples_ns[i])
            continue;
        memmove(kept_ns + 1, kept_ns, (SPW_TIMING_SAMPLES - 1) * sizeof *kept_ns);
        kept_ns[0] = samples_ns[i];
        samples_ns[i] = 0;
        timings->step_ns[i] = median_of(kept_ns);
    }
}

void spw_timings_assume(struct spw_timings *timings)
{
    memcpy(timings->assumed_ns, timings->step_ns, timings->step_count * sizeof(uint64_t));
}

bool spw_timings_have_drifted(const struct spw_timings *timings, uint64_t percent,
                              uint64_t iteration_ns)
{
    uint64_t off_ns = 0, total_ns = 0;

    for (size_t stretch = 1, step = 0; stretch <= STRETCHES; stretch++) {
        uint64_t real_ns = 0, assumed_ns = 0;

        for (; step < timings->step_count * stretch / STRETCHES; step++) {
            real_ns += timings->step_ns[step];
            assumed_ns += timings->assumed_ns[step];
        }
        off_ns += spw_max(real_ns, assumed_ns) - spw_min(real_ns, assumed_ns);
        total_ns += assumed_ns;
    }
    return (double)off_ns * 100 > (double)spw_max(total_ns, iteration_ns) * (double)percent;
}
