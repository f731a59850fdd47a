/* Which block `auto` would evict. */
#ifndef SPW_RANK_CHOICE_H
#define SPW_RANK_CHOICE_H

#include "rank/learner.h"

/* The latest choice among ordinary blocks. It stands for the rest of that block's run. */
struct spw_choice {
    uint64_t last_use;
    uint8_t traits;
    spw_rank parent;
    bool is_risky; /* LRU might have kept it */
};

/* Gives 0 only if every block is set aside. */
spw_rank spw_choose(struct spw_choice *latest, struct spw_forest *forest,
                    const struct spw_learner *learner);

#endif
