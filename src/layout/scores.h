/* Which items should lie lowest. All in integers, so that every machine agrees. */
#ifndef SPW_LAYOUT_SCORES_H
#define SPW_LAYOUT_SCORES_H

#include "base/random.h"
#include "layout/problem.h"

/* In scores, what a doubling is worth. In weights, 1. */
enum { SPW_ONE = 1 << 10 };

struct spw_weights {
    uint32_t length, size; /* of their logarithms; up to SPW_ONE */
    uint32_t crowding;     /* of the fullest section that it is in, as a share of the peak */
    uint32_t noise;
};

/* `random` may be NULL if there is no noise. Scores stay below 2^20 if weights do. */
int spw_score_items(const struct spw_problem *problem, struct spw_weights weights,
                    struct spw_random *random, uint32_t *scores);

/*
 * The item that saves the most padding by lying on top of the fullest section, or `item_count` if
 * none saves any.
 */
uint32_t spw_find_crown(const struct spw_problem *problem);

#endif
