/*
 * What is known of a block at its latest use, in a byte, and the class of blocks that are expected
 * to behave like it. Nothing here says which class is worth more: that is learned.
 */
#ifndef SPW_RANK_TRAITS_H
#define SPW_RANK_TRAITS_H

#include "rank/ranking.h"

enum {
    SPW_NO_TRAITS = 0,
    SPW_FIRST_RETURNED_CLASS = 17, /* those before it are of keys that were used only once */
    SPW_CLASSES = 36
};

/* Of a key that was not seen before. */
uint8_t spw_traits_of_new(const struct spw_occasion *occasion, uint8_t parent_traits);

uint8_t spw_traits_of_returned(uint8_t traits);

/* Of a block whose chain turns out to go on with new keys, from this one. Only the first counts. */
uint8_t spw_traits_with_sequel(uint8_t traits, const struct spw_occasion *occasion);

unsigned spw_class_of(uint8_t traits);

#endif
