/* What `auto` has and `lru` has not: it follows keys in and out of the cache, and values them. */
#ifndef SPW_RANK_LEARNER_H
#define SPW_RANK_LEARNER_H

#include "rank/forest.h"
#include "rank/ghosts.h"
#include "rank/odds.h"
#include "rank/shadow.h"

/* All zero knows nothing. */
struct spw_learner {
    struct spw_census census;
    struct spw_odds odds;
    struct spw_shadow shadow;
    struct spw_ghosts ghosts;
    struct {
        uint32_t position, count;
    } next_of_put; /* after the latest admission, and the keys that followed it in its batch */
};

/* These give traits to a block that is about to enter the forest. */
void spw_learner_admit(struct spw_learner *learner, struct spw_forest *forest, spw_rank rank,
                       uint64_t key_hash, const struct spw_occasion *occasion);
void spw_learner_use(struct spw_learner *learner, struct spw_forest *forest, spw_rank rank,
                     const struct spw_occasion *occasion);

/* It has entered, and the clock has moved on. */
void spw_learner_enter(struct spw_learner *learner, const struct spw_forest *forest, spw_rank rank);

/* `entry` is a copy of what was removed. */
void spw_learner_remove(struct spw_learner *learner, const struct spw_forest *forest,
                        const struct spw_entry *entry, uint64_t key_hash, bool is_evicted);

/* Whether a key that LRU would keep may be evicted. */
bool spw_learner_allows_risk(const struct spw_learner *learner, const struct spw_forest *forest);

#endif
