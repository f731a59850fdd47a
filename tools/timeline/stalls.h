/* The times in which no step ran, and what the links were doing then. */
#ifndef TOOLS_TIMELINE_STALLS_H
#define TOOLS_TIMELINE_STALLS_H

#include "timeline/recording.h"

/* From the end of one step to the start of the next. */
struct stall {
    uint64_t start_ns, end_ns;
    uint32_t step, iteration; /* that waited */
    uint64_t busy_ns[SPW_LINKS];
};

struct stalls {
    SPW_ARRAY(struct stall) list; /* in order of time; free() its items */
};

static inline uint64_t stall_ns(const struct stall *stall)
{
    return stall->end_ns - stall->start_ns;
}

int stalls_find(const struct recording *recording, struct stalls *stalls);

/* The link that was busiest, or SPW_LINKS if all were idle. */
enum spw_link stall_link(const struct stall *stall);

/*
 * Keeps only the stalls of the iteration that stalls longest, the longest first. As for an
 * iteration's time, the first and the last of `iteration_count` do not count if there are others.
 */
void stalls_rank(struct stalls *stalls, uint64_t iteration_count);

#endif
