/*
 * What LRU would hold, and how the cache fares beside it. LRU holds exactly the keys that were used
 * since some time, so it is enough to count keys by the time of their last use.
 */
#ifndef SPW_RANK_SHADOW_H
#define SPW_RANK_SHADOW_H

#include <stdbool.h>
#include <stdint.h>

enum { SPW_SHADOW_SPANS = 4096 };

/* The keys that were last used from `start` until the next span's. */
struct spw_span {
    uint64_t start;
    uint32_t keys;
    uint32_t absent; /* of those, from the cache */
};

/* All zero is empty. */
struct spw_shadow {
    struct spw_span spans[SPW_SHADOW_SPANS];
    uint32_t first, end;
    uint64_t keys, absent; /* in all spans */
    double credit;         /* the cache's hits less LRU's, plus an allowance */
};

/* A key is used now. The cache has `blocks`. */
void spw_shadow_enter(struct spw_shadow *shadow, uint64_t now, uint64_t blocks);

/* A key is wanted again, before it enters anew. One that is present may still be no hit. */
void spw_shadow_return(struct spw_shadow *shadow, uint64_t last_use, bool is_present, bool is_hit);

/* The cache evicts a key and is left with `blocks`, so LRU evicts too. */
void spw_shadow_evict(struct spw_shadow *shadow, uint64_t last_use, uint64_t blocks);

void spw_shadow_delete(struct spw_shadow *shadow, uint64_t last_use);

/* The age of the oldest key that LRU would hold. */
uint64_t spw_shadow_reach(const struct spw_shadow *shadow, uint64_t now);

/* Whether the credit covers the risk of evicting one more key that LRU would keep. */
bool spw_shadow_allows_risk(const struct spw_shadow *shadow, uint64_t now);

#endif
