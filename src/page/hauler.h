/*
 * A hauler makes one copy at a time between any two places that do not overlap, at any alignment in
 * memory. What the mover cannot carry directly passes through a buffer. A wait that times out keeps
 * what has been done, so even the shortest gets there in the end. One thread at a time uses it.
 */
#ifndef SPW_PAGE_HAULER_H
#define SPW_PAGE_HAULER_H

#include "transfer/mover.h"

struct spw_hauler;

struct spw_haul {
    const char *tensor; /* for messages */
    struct spw_endpoint from, to;
    uint64_t size_bytes;
};

int spw_hauler_open(struct spw_mover *mover, struct spw_hauler **hauler);

/* Waits for what is on a link, and drops the rest of the copy. */
void spw_hauler_close(struct spw_hauler *hauler);

/* The copy before has ended. */
void spw_hauler_begin(struct spw_hauler *hauler, struct spw_haul haul);

/* Carries on with the copy. Any result but -ETIMEDOUT ends it. */
int spw_hauler_finish(struct spw_hauler *hauler, uint64_t deadline_ns);

/* Has the copy end with what is on a link. */
void spw_hauler_cut_short(struct spw_hauler *hauler);

#endif
