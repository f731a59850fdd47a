/*
 * The state of the exact search: for each item the lowest offset that it may still have, and a
 * trail of why. Placing an item there pushes up those that it meets.
 */
#ifndef SPW_LAYOUT_TRAIL_H
#define SPW_LAYOUT_TRAIL_H

#include "layout/obstacles.h"

#define SPW_NO_ITEM UINT32_MAX

/* A piece that still needs room. */
struct spw_pending {
    struct spw_piece piece;
    uint32_t item;
    bool is_fixed;
    uint8_t load_count; /* it is in this many of the loads, from the first on */
};

/* Pending pieces that must all end by the same address. */
struct spw_load {
    uint64_t *bytes; /* in each section */
    uint64_t ceiling_bytes;
};

enum spw_cause {
    SPW_PLACED,  /* the search chose to put the item at its lowest offset */
    SPW_SETTLED, /* a piece stopped pending */
    SPW_PUSHED,  /* it rose over a placed item */
    SPW_BLOCKED, /* it rose over fixed items */
    SPW_REFUTED, /* it rose because the search failed with it lower */
};

/* For one pair of pieces: an item is at least `over` above `by`, or at least `under` below it. */
struct spw_push {
    uint32_t by;
    int64_t over, under;
};

struct spw_trail_event {
    enum spw_cause cause;
    uint32_t item;
    uint64_t old_lowest;
    union {
        struct spw_push push;
        uint64_t blocked_from; /* no offset from here to its new lowest is free */
        size_t first_premise;  /* of the refutation */
    };
};

struct spw_trail {
    const struct spw_problem *problem;
    struct spw_obstacles obstacles;
    uint64_t capacity_bytes;

    uint64_t *lowest;
    struct spw_pending *pending; /* settled pieces follow them, the latest first */
    uint32_t pending_count, piece_count;
    /*
     * The first load is all of them. If the capacity ends inside a grain, a second is those that
     * have too little padding to reach into that grain.
     */
    struct spw_load loads[2];
    uint8_t load_count;
    SPW_ARRAY(struct spw_trail_event) events;
    uint32_t placed_count;

    /* What has risen since the last check: where, to what address, and one that is now too high. */
    struct {
        uint32_t first, end;
        uint64_t address;
        uint32_t too_high;
        size_t first_event;
    } risen;

    struct spw_meter *meter;
    int status; /* stays -ENOMEM once an event is lost */
};

/* `trail` starts as all zero. */
int spw_trail_init(struct spw_trail *trail, const struct spw_problem *problem,
                   uint64_t capacity_bytes, struct spw_meter *meter);
void spw_trail_free(struct spw_trail *trail);

/* Raises the item of `event` to at least `offset`. Fills in `old_lowest`. */
void spw_trail_raise(struct spw_trail *trail, struct spw_trail_event event, uint64_t offset);

/* Places the item at its lowest offset or, if a placed one is in the way there, raises it. */
void spw_trail_place(struct spw_trail *trail, uint32_t number);

/* Settles the fixed pieces that start below `address`, which nothing can now get beneath. */
void spw_trail_pass_fixed(struct spw_trail *trail, uint64_t address);

/* Takes the latest event back, and returns it. */
struct spw_trail_event spw_trail_undo(struct spw_trail *trail);

static inline void spw_trail_forget_risen(struct spw_trail *trail)
{
    trail->risen.first = UINT32_MAX;
    trail->risen.end = 0;
    trail->risen.address = 0;
    trail->risen.too_high = SPW_NO_ITEM;
    trail->risen.first_event = trail->events.count;
}

static inline uint64_t spw_pending_address(const struct spw_trail *trail,
                                           const struct spw_pending *pending)
{
    return trail->lowest[pending->item] + pending->piece.from_bytes;
}

static inline uint64_t spw_pending_size(const struct spw_pending *pending)
{
    return pending->piece.to_bytes - pending->piece.from_bytes;
}

#endif
