/* A set of numbers below 2^30 that finds a number's neighbours in five steps: a 64-ary trie. */
#ifndef SPW_BASE_BITSET_H
#define SPW_BASE_BITSET_H

#include <stdint.h>

#define SPW_NO_MEMBER UINT32_MAX

enum { SPW_BITSET_LEVELS = 5 };

struct spw_bitset {
    uint64_t *words[SPW_BITSET_LEVELS]; /* a bit is set if the word below it is not 0 */
};

/* Empty, for numbers from 0 to `largest`. */
int spw_bitset_init(struct spw_bitset *set, uint32_t largest);
void spw_bitset_free(struct spw_bitset *set);

void spw_bitset_add(struct spw_bitset *set, uint32_t number);
void spw_bitset_remove(struct spw_bitset *set, uint32_t number);

/* The nearest member on that side of `number`, or SPW_NO_MEMBER. */
uint32_t spw_bitset_above(const struct spw_bitset *set, uint32_t number);
uint32_t spw_bitset_below(const struct spw_bitset *set, uint32_t number);

#endif
