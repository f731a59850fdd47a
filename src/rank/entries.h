/*
 * What a ranking knows of each block, in pages that never move, and the queues that they wait in.
 */
#ifndef SPW_RANK_ENTRIES_H
#define SPW_RANK_ENTRIES_H

#include "base/array.h"
#include "rank/ranking.h"

enum {
    SPW_CLOCK_BITS = 40, /* of a time that is stored; ages are taken modulo that */
    SPW_MAX_CHILDREN = (1 << 13) - 1,
    SPW_QUEUES = 48, /* each a ring, closed by the entry of that number; blocks come after them */
    SPW_PAGE_ENTRIES = 1024
};

#define SPW_CLOCK_MASK ((UINT64_C(1) << SPW_CLOCK_BITS) - 1)

struct spw_entry {
    uint32_t block; /* 0 if it is gone, and only its children keep the entry */
    spw_rank parent, older, newer;
    uint64_t last_use : SPW_CLOCK_BITS;
    uint64_t traits : 8;
    uint64_t children : 13;
    uint64_t standing : 2; /* enum spw_standing */
    uint64_t is_parked : 1;
};

struct spw_entries {
    SPW_ARRAY(struct spw_entry *) pages;
    uint32_t made;
    spw_rank first_free; /* the others follow by `newer` */
};

int spw_entries_init(struct spw_entries *entries);
void spw_entries_free(struct spw_entries *entries);
uint64_t spw_entries_bytes(const struct spw_entries *entries);

/* One that is all zero and in no queue, or 0 with the message set. */
spw_rank spw_entries_take(struct spw_entries *entries);
void spw_entries_give_back(struct spw_entries *entries, spw_rank rank);

static inline struct spw_entry *spw_entry(const struct spw_entries *entries, spw_rank rank)
{
    return &entries->pages.items[rank / SPW_PAGE_ENTRIES][rank % SPW_PAGE_ENTRIES];
}

/* The full time of one that was stored. */
static inline uint64_t spw_unwrap(uint64_t stored, uint64_t now)
{
    return now - ((now - stored) & SPW_CLOCK_MASK);
}

/* Makes `rank` the next newer after `older`. After a queue's own entry it is the oldest. */
static inline void spw_entries_link(struct spw_entries *entries, spw_rank rank, spw_rank older)
{
    struct spw_entry *entry = spw_entry(entries, rank), *before = spw_entry(entries, older);

    entry->older = older;
    entry->newer = before->newer;
    spw_entry(entries, before->newer)->older = rank;
    before->newer = rank;
}

static inline void spw_entries_unlink(struct spw_entries *entries, spw_rank rank)
{
    const struct spw_entry *entry = spw_entry(entries, rank);

    spw_entry(entries, entry->older)->newer = entry->newer;
    spw_entry(entries, entry->newer)->older = entry->older;
}

#endif
