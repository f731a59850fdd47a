/*
 * What a block of each class is worth at each age: the hits that it promises for each tick that it
 * is kept, as in LHD (Beckmann, Chen and Cidon, NSDI 2018).
 */
#ifndef SPW_RANK_ODDS_H
#define SPW_RANK_ODDS_H

#include "rank/census.h"

/* All zero knows nothing. */
struct spw_odds {
    uint64_t next_review, last_round;
    unsigned next_class;
    /* Returns for each tick waited: in all classes, and in those of keys that returned before. */
    float pooled_rates[SPW_BANDS], returned_rates[SPW_BANDS];
    float worth[SPW_CLASSES][SPW_BANDS];
};

/* Reviews a class, if one is due. The census fades to about a third in `memory_ticks`. */
void spw_odds_tick(struct spw_odds *odds, struct spw_census *census, uint64_t now,
                   uint64_t memory_ticks);

#endif
