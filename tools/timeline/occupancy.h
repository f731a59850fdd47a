/*
 * How full each tier is over time. A range is occupied from the start of what writes it to the
 * end of the last step or copy that reads it.
 */
#ifndef TOOLS_TIMELINE_OCCUPANCY_H
#define TOOLS_TIMELINE_OCCUPANCY_H

#include "timeline/recording.h"

/* It lasts until the next. */
struct level {
    uint64_t start_ns, size_bytes;
};

struct occupancy {
    SPW_ARRAY(struct level) tiers[SPW_TIERS]; /* in order of time; empty until the first */
};

/* The recording must have its bindings. Freeing is allowed after a failure. */
int occupancy_find(const struct recording *recording, struct occupancy *occupancy);
void occupancy_free(struct occupancy *occupancy);

#endif
