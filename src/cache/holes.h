/*
 * The free parts of some space. Unlike base/ranges it keeps nothing for what is taken, so a full
 * cache pays next to nothing for it. Not thread-safe.
 */
#ifndef SPW_CACHE_HOLES_H
#define SPW_CACHE_HOLES_H

#include "base/extent.h"
#include "base/tree.h"

/* All zero has none. */
struct spw_holes {
    struct spw_tree by_offset, by_size;
    uint64_t free_bytes;
    struct spw_hole *spare;
};

void spw_holes_free(struct spw_holes *holes);

/* These three give a hole, or an extent of no bytes. The first gives the best fit. */
struct spw_extent spw_holes_fit(const struct spw_holes *holes, uint64_t size_bytes);
struct spw_extent spw_holes_largest(const struct spw_holes *holes);
struct spw_extent spw_holes_at(const struct spw_holes *holes, uint64_t offset);

/* Takes part of one hole. It can fail, for lack of heap, only if that splits the hole in two. */
bool spw_holes_take(struct spw_holes *holes, struct spw_extent part);

/* Merges it with its neighbours within `bounds`. If the heap has run out, it may be left unused. */
void spw_holes_give(struct spw_holes *holes, struct spw_extent part, struct spw_extent bounds);

/* Forgets every hole within `bounds`. */
void spw_holes_withdraw(struct spw_holes *holes, struct spw_extent bounds);

#endif
