/*
 * A floor is the addresses that a program has in one tier, with the rooms that are taken there.
 * Unlike the range allocator it tells what lies at an address, and takes or frees any room without
 * allocating. Not thread-safe.
 */
#ifndef SPW_PAGE_FLOOR_H
#define SPW_PAGE_FLOOR_H

#include "base/tree.h"

struct spw_stretch {
    uint64_t address, size_bytes;
};

/* It lives in whatever takes it. */
struct spw_room {
    struct spw_node by_address;
    struct spw_node by_gap; /* keyed by the free bytes that follow; in the tree unless that is 0 */
    uint64_t size_bytes;    /* 0 for a wall */
};

/* All zero has no addresses. */
struct spw_floor {
    struct spw_tree rooms, gaps;
    struct spw_plot *plots;
};

/* Adds addresses. They join any that end where they start. */
int spw_floor_add_plot(struct spw_floor *floor, struct spw_stretch plot);
void spw_floor_free(struct spw_floor *floor);

/* The stretch is free, and not empty. */
void spw_floor_take(struct spw_floor *floor, struct spw_room *room, struct spw_stretch stretch);
void spw_floor_leave(struct spw_floor *floor, struct spw_room *room);

/* The lowest room that has any of [start, end), or NULL. */
struct spw_room *spw_floor_first_in(const struct spw_floor *floor, uint64_t start, uint64_t end);

/* An aligned, free stretch outside `avoided`: a snug one for this size, or else a large one. */
struct spw_stretch spw_floor_find(const struct spw_floor *floor, uint64_t size_bytes,
                                  uint64_t alignment_bytes, struct spw_stretch avoided);

static inline uint64_t spw_stretch_end(struct spw_stretch stretch)
{
    return stretch.address + stretch.size_bytes;
}

static inline bool spw_stretches_meet(struct spw_stretch a, struct spw_stretch b)
{
    return a.address < spw_stretch_end(b) && b.address < spw_stretch_end(a);
}

static inline struct spw_stretch spw_room_stretch(const struct spw_room *room)
{
    return (struct spw_stretch){room->by_address.key, room->size_bytes};
}

#endif
