/* Which items should lie lowest. All in integers, so that every machine agrees. */
#ifndef SPW_LAYOUT_SCORES_H
#define SPW_LAYOUT_SCORES_H

#include "base/random.h"
#include "layout/problem.h"

/* In scores, what a doubling is worth. In weights, 1. */
enum { SPW_ONE = 1 << 10 };

struct spw_weights {
    uint32_t length, size; /* of their logarithms; up to SPW_ONE */
    uint32_t bridging;     /* the same, of a length that counts most where least else lives on */
    uint32_t crowding;     /* of the fullest section that it is in, as a share of the peak */
    uint32_t noise;
};

/* What most often does well: by area, and by area with the crowded sections first. */
enum { SPW_SAFE_WEIGHT_COUNT = 2 };
extern const struct spw_weights spw_safe_weights[SPW_SAFE_WEIGHT_COUNT];

/* `random` may be NULL if there is no noise. */
int spw_score_items(const struct spw_problem *problem, struct spw_weights weights,
                    struct spw_random *random, uint32_t *scores);

/*
 * The item that saves the most padding by lying on top of the fullest section, or `item_count` if
 * none saves any.
 */
uint32_t spw_find_crown(const struct spw_problem *problem);

#endif
