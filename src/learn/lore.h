/*
 * All that a program has learned from its episodes. Pure, and not thread-safe.
 *
 * Time is counted in births: each life has a position in one order, and lasts through some later
 * ones. That order is a merger of all that were seen, so a plan made from it serves each of them.
 */
#ifndef SPW_LEARN_LORE_H
#define SPW_LEARN_LORE_H

#include "learn/episode.h"

/* The first, second or a later birth of one key within an iteration. */
struct spw_life {
    uint64_t size_bytes; /* the largest seen; 0 if it has not been for a whole run */
    uint32_t tensor;
    uint32_t next;        /* of the same key, or SPW_NONE */
    uint32_t first, last; /* positions; SPW_NONE if it has no place in the buffer */
    uint8_t alignment_bits;
    bool outlasts;

    uint8_t growths;     /* in close succession */
    uint64_t grew_at;    /* these are numbers of iterations */
    uint64_t filled_at;  /* when it last came near its size */
    uint64_t peak_bytes; /* since then */
};

struct spw_key_lore {
    uint32_t first_life, cursor;
    uint64_t lasting_bytes; /* of a const or state tensor */
};

/* All zero but for `shrink_after` knows nothing. */
struct spw_lore {
    uint64_t shrink_after;
    uint64_t version; /* rises whenever a plan would come out differently */
    SPW_ARRAY(struct spw_life) lives;
    SPW_ARRAY(struct spw_key_lore) keys; /* by tensor */
    uint32_t position_count;

    struct spw_episode recording;       /* a recent full one, for the trace */
    SPW_ARRAY(uint32_t) recorded_lives; /* by its births */

    SPW_ARRAY(uint32_t) episode_lives;
    uint64_t shrink_at, review_at, review_gap;
};

void spw_lore_free(struct spw_lore *lore);

/* Makes sure that there are entries for this many keys. */
int spw_lore_cover(struct spw_lore *lore, size_t key_count);

struct spw_lesson {
    const struct spw_episode *episode;
    uint64_t iteration;     /* counted from 1, over all frames */
    uint64_t all_filled_at; /* the latest that filled every slot, and so was not studied */
    bool departed;          /* from the plan that it ran by, in anything but smaller sizes */
};

/* After a failure the lore is sound, and lacks part of the lesson. */
int spw_lore_study(struct spw_lore *lore, const struct spw_lesson *lesson);

/* A size above this comes near enough to `size_bytes` for that not to shrink. */
static inline uint64_t spw_filling_bytes(uint64_t size_bytes)
{
    return spw_round_down(spw_align_up(size_bytes, SPW_MIN_ALIGNMENT) / 8 * 7, SPW_MIN_ALIGNMENT);
}

#endif
