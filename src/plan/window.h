/* The window: the part of the compute tier in which swapped tensors come and go. */
#ifndef SPW_PLAN_WINDOW_H
#define SPW_PLAN_WINDOW_H

#include "plan/graph.h"

/* The window is tiled by tiles, in a ring. Times are the planner's estimates. */
struct spw_tile {
    struct spw_tile *next;
    uint64_t offset, size_bytes;
    uint32_t tensor;    /* SPW_NONE if the tile is free */
    bool held;          /* the step being planned uses it */
    uint64_t vacant_ns; /* the earliest that it could be overwritten */
    /* For an occupant: the link time that evicting it adds, and its next use, without stalls. */
    uint64_t eviction_ns, needed_ns;
};

struct spw_late_tile {
    uint64_t offset, vacant_ns;
};

struct spw_window {
    struct spw_tile *cursor; /* where a search starts: just past the latest claim */
    size_t tile_count;
    SPW_ARRAY(struct spw_late_tile) scratch;
};

struct spw_window_request {
    uint64_t size_bytes;
    uint64_t wanted_ns; /* space that is vacant later than this stalls the step */
    bool is_loaded;     /* and not merely written, so earlier space means an earlier prefetch */
    /* Evicting costs eviction_ns * thrift_ns / (time until the occupant is needed again). */
    uint64_t ideal_now_ns, thrift_ns;
    size_t starts; /* once it has a result, the search stops after trying this many */
};

int spw_window_init(struct spw_window *window, uint64_t size_bytes);
void spw_window_free(struct spw_window *window);

/* The first tile of the cheapest run that has room and no held tile. NULL if there is none. */
struct spw_tile *spw_window_choose(struct spw_window *window,
                                   const struct spw_window_request *request);

/*
 * Turns the first `size_bytes` of the free tiles from `first` on into that one tile, vacant
 * when the last of them is.
 */
int spw_window_claim(struct spw_window *window, struct spw_tile *first, uint64_t size_bytes);

#endif
