/*
 * The blocks of a cache, as trees of prefixes whose leaves can be found by class and age.
 *
 * Every block is in one queue, from oldest to newest. That is its own, by standing or else by
 * class, unless it is set aside: parked, because it has children, or held, because it was refused.
 * A parent is parked when a child of the same queue comes, and takes that child's place when it
 * leaves, so a run of blocks has one place. Other parents are parked once they are oldest.
 */
#ifndef SPW_RANK_FOREST_H
#define SPW_RANK_FOREST_H

#include "rank/entries.h"
#include "rank/traits.h"

enum spw_standing {
    SPW_ORDINARY,
    SPW_KEPT,
    SPW_DROPPED,
    SPW_STRANDED /* its prefix is gone */
};

/* After those of the classes. */
enum {
    SPW_QUEUE_KEPT = SPW_CLASSES + SPW_KEPT,
    SPW_QUEUE_DROPPED = SPW_CLASSES + SPW_DROPPED,
    SPW_QUEUE_STRANDED = SPW_CLASSES + SPW_STRANDED,
    SPW_QUEUE_PARKED,
    SPW_QUEUE_HELD
};

struct spw_forest {
    struct spw_entries entries;
    uint64_t queues_in_use; /* a bit for each that may have blocks */
    uint64_t now;           /* in ticks: one for each block that has entered */
    uint32_t blocks;
};

/* That of rank 0 has no block, traits, parent or children. */
static inline struct spw_entry *spw_forest_entry(const struct spw_forest *forest, spw_rank rank)
{
    return spw_entry(&forest->entries, rank);
}

static inline uint64_t spw_forest_last_use(const struct spw_forest *forest, spw_rank rank)
{
    return spw_unwrap(spw_forest_entry(forest, rank)->last_use, forest->now);
}

/* A block that has yet to enter, or 0 with the message set. */
spw_rank spw_forest_add(struct spw_forest *forest, uint32_t block);

/* A block that is in no queue becomes the newest of its own. A `parent` of 0 changes nothing. */
void spw_forest_enter(struct spw_forest *forest, spw_rank rank, spw_rank parent);

/* Takes it out of its queue, to enter again. */
void spw_forest_leave(struct spw_forest *forest, spw_rank rank);

void spw_forest_remove(struct spw_forest *forest, spw_rank rank);

void spw_forest_reclassify(struct spw_forest *forest, spw_rank rank, uint8_t traits);

/* Moves it to the new end of the parked, the held or the stranded. */
void spw_forest_set_aside(struct spw_forest *forest, spw_rank rank, unsigned queue);

/* These give 0 for none. */
spw_rank spw_forest_oldest(const struct spw_forest *forest, unsigned queue);
spw_rank spw_forest_newest(const struct spw_forest *forest, unsigned queue);

/* It also gives 0 after parking many parents in vain, and then the queue is still in use. */
spw_rank spw_forest_oldest_leaf(struct spw_forest *forest, unsigned queue);

/* Looks only at the newest few, and passes over the block that entered last. */
spw_rank spw_forest_young_leaf(const struct spw_forest *forest, unsigned queue);

#endif
