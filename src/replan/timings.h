/* How long a program's steps take of late, and how far that is from what a plan assumed. */
#ifndef SPW_REPLAN_TIMINGS_H
#define SPW_REPLAN_TIMINGS_H

#include "plan/graph.h"

/* A step takes the median of this many samples, so one that is cold or disturbed has no say. */
enum { SPW_TIMING_SAMPLES = 3 };

struct spw_timings {
    size_t step_count;
    uint64_t (*samples_ns)[SPW_TIMING_SAMPLES]; /* the latest first; 0 where there is none yet */
    uint64_t *step_ns;
    uint64_t *assumed_ns;
};

/* Both start as the graph's durations. Free it also after a failure; all zero can be. */
int spw_timings_init(struct spw_timings *timings, const struct spw_graph *graph);
void spw_timings_free(struct spw_timings *timings);

/* Takes those of the samples that are not 0, and leaves all 0. */
void spw_timings_take(struct spw_timings *timings, uint64_t *samples_ns);

/* Has the present times be the assumed ones. */
void spw_timings_assume(struct spw_timings *timings);

/* Whether the times are off by more than this share of the steps', or of the whole iteration. */
bool spw_timings_have_drifted(const struct spw_timings *timings, uint64_t percent,
                              uint64_t iteration_ns);

#endif
