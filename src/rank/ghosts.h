/* The keys of evicted blocks, as many as a budget allows, so that their return is noticed. */
#ifndef SPW_RANK_GHOSTS_H
#define SPW_RANK_GHOSTS_H

#include "rank/entries.h"

struct spw_ghost {
    uint64_t last_use : SPW_CLOCK_BITS;
    uint64_t traits : 8; /* SPW_NO_TRAITS if there is no ghost */
    uint64_t fingerprint : 16;
};

/* All zero is empty. */
struct spw_ghosts {
    SPW_ARRAY(struct spw_ghost *) pages;
};

void spw_ghosts_free(struct spw_ghosts *ghosts);
uint64_t spw_ghosts_bytes(const struct spw_ghosts *ghosts);

/* How many suit a cache of so many blocks. */
uint64_t spw_ghosts_budget(uint64_t blocks);

/* Gives the ghost that is forgotten in exchange, if any. For lack of heap that is this one. */
struct spw_ghost spw_ghosts_add(struct spw_ghosts *ghosts, uint64_t key_hash,
                                struct spw_ghost ghost, uint64_t now, uint64_t blocks);

/* Gives the key's ghost, if any, and forgets it. One new key in 8000 finds another's. */
struct spw_ghost spw_ghosts_take(struct spw_ghosts *ghosts, uint64_t key_hash);

#endif
