/*
 * Size classes: steps of 256 bytes up to 2 KiB, then four to each doubling up to 32 KiB. Larger
 * blocks are not rounded to a class, and have one for each doubling only so as to be counted.
 */
#ifndef SPW_POOL_CLASSES_H
#define SPW_POOL_CLASSES_H

#include "base/numbers.h"

/* Every block starts and ends at a multiple of this. */
#define SPW_UNIT_BYTES UINT64_C(256)

#define SPW_LARGEST_SMALL_BYTES (32 * SPW_KIB)

enum { SPW_SMALL_CLASSES = 24, SPW_CLASSES = SPW_SMALL_CLASSES + 48 };

/* For sizes from 1 to SPW_LARGEST_SMALL_BYTES. It has no branch to mispredict. */
static inline unsigned spw_small_class(uint64_t size_bytes)
{
    unsigned units = (unsigned)((size_bytes - 1) / SPW_UNIT_BYTES);
    unsigned shift = 29 - (unsigned)__builtin_clz(units | 4);

    return 4 * shift + (units >> shift);
}

/* For sizes from 1 to 2^63. */
static inline unsigned spw_class_of(uint64_t size_bytes)
{
    if (size_bytes <= SPW_LARGEST_SMALL_BYTES)
        return spw_small_class(size_bytes);
    return SPW_SMALL_CLASSES + 48 - (unsigned)__builtin_clzll(size_bytes - 1);
}

/* The largest size in the class. Any power of two that divides a small size divides this too. */
static inline uint64_t spw_class_bytes(unsigned size_class)
{
    if (size_class >= SPW_SMALL_CLASSES)
        return 2 * SPW_LARGEST_SMALL_BYTES << (size_class - SPW_SMALL_CLASSES);
    if (size_class < 4)
        return (size_class + 1) * SPW_UNIT_BYTES;
    return (size_class % 4 + 5) * SPW_UNIT_BYTES << (size_class / 4 - 1);
}

#endif
