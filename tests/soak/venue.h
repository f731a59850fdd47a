/* A manager of a seeded shape, its pools, and the threads that work on it. */
#ifndef TESTS_SOAK_VENUE_H
#define TESTS_SOAK_VENUE_H

#include <pthread.h>

#include "soak/soak.h"

enum { HANDS = 8, HELD_OUTPUTS = 4, TRAYS = 64 };

struct hand;

/* What a thread does. It starts again if it is given another turn after it has finished. */
struct trade {
    const char *name;
    void *(*start)(struct hand *hand); /* gives the hand's `work`, or NULL if it keeps nothing */
    void (*take_turn)(struct hand *hand);
    void (*finish)(struct hand *hand);
    void (*rest)(struct hand *hand); /* optional: frees what the rig holds more of at some times */
};

extern const struct trade declaring_trade, recording_trade, learning_trade, allocating_trade,
    caching_trade, storing_trade;

struct held_output {
    spw_output *output; /* or NULL */
    char *bytes;
    uint64_t size_bytes;
};

struct hand {
    struct venue *venue;
    const struct trade *trade;
    bool stays; /* it keeps one program or cache from round to round */
    uint64_t seed;
    pthread_t thread;
    const char *_Atomic call;
    void *work;                            /* NULL once it has finished */
    struct held_output held[HELD_OUTPUTS]; /* they outlast programs */

    pthread_mutex_t lock; /* for the scraper's sake */
    spw_program *program;
    spw_cache *cache;
    uint64_t serial; /* of whichever it has, or 0 */
};

struct venue {
    const char *name;
    bool stays;
    spw_manager *manager;
    spw_pool *pools[SPW_TIER_DISK];            /* by tier; NULL where there is no room */
    void *_Atomic trays[SPW_TIER_DISK][TRAYS]; /* with blocks, for any thread to check and free */
    int store_fd;                              /* of a store that has no name */
    struct hand hands[HANDS];
    atomic_bool is_closing_time;
};

/* One that `stays` has all three tiers and several drives, and hands that stay. */
void venue_open(struct venue *venue, bool stays, uint64_t *seed);
void venue_close(struct venue *venue);

/* Between these two its threads run. The second needs calm weather. */
void venue_start(struct venue *venue);
void venue_stop(struct venue *venue);

/* Tells the scraper of a program or cache that has started or, with NULL, that it is about to go.
 */
void hand_show(struct hand *hand, spw_program *program);
void hand_show_cache(struct hand *hand, spw_cache *cache);

/* The options of a program of the hand's that swaps, but for the budget where its steps compute. */
const char *hand_settings(struct hand *hand);

/* Holds this output, which must have these bytes, in place of an earlier one that it checks. */
void hand_hold(struct hand *hand, spw_frame *frame, spw_tensor tensor, const char *bytes,
               uint64_t size_bytes);

/* Checks and frees the blocks that are left. */
void venue_clear_trays(struct venue *venue);

#endif
