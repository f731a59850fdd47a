/* A growing row of numbers: adding to all from some place on is O(log n), the greatest O(1). */
#ifndef SPW_PLAN_SUMMIT_H
#define SPW_PLAN_SUMMIT_H

#include <stddef.h>

/* Of a stretch of the row: all that was added within it, and its greatest if nothing was before. */
struct spw_summit_node {
    double added, greatest;
};

struct spw_summit {
    struct spw_summit_node *nodes; /* a binary tree with its root at 1; free() it */
    size_t leaf_count, count;
};

/* The row starts empty. */
int spw_summit_init(struct spw_summit *summit, size_t capacity);
void spw_summit_clear(struct spw_summit *summit);

void spw_summit_append(struct spw_summit *summit, double value);

/* Adds to the numbers from `first` on that are in the row now. */
void spw_summit_add(struct spw_summit *summit, size_t first, double amount);

static inline double spw_summit_greatest(const struct spw_summit *summit)
{
    return summit->nodes[1].greatest;
}

/* Where the greatest is. The row must not be empty. */
size_t spw_summit_place(const struct spw_summit *summit);

#endif
