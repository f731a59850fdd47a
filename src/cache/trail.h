/* Walking over a block's bytes, wherever they lie. */
#ifndef SPW_CACHE_TRAIL_H
#define SPW_CACHE_TRAIL_H

#include "base/extent.h"
#include "base/numbers.h"
#include "spillway.h"

/* Where a block's bytes lie, in order. In memory, offsets are addresses. */
struct spw_trail {
    enum spw_tier tier;
    const struct spw_extent *extents;
    uint64_t passed_bytes; /* of the first extent */
    bool is_padded;        /* it is aligned, and owns the rest of its last sector */
};

/* Bytes that lie together on both of two trails. */
struct spw_stride {
    uint64_t from_offset, to_offset, size_bytes;
};

static inline char *spw_memory_at(uint64_t address)
{
    return (char *)(uintptr_t)address;
}

/* What lies together from here on. There must be more of the trail. */
struct spw_extent spw_trail_stretch(struct spw_trail *trail);

/* Moves both on. */
struct spw_stride spw_trails_step(struct spw_trail *from, struct spw_trail *to,
                                  uint64_t most_bytes);

/* How much of the memory, from its start, direct I/O can use. With padding, more than the size. */
uint64_t spw_trail_aligned_bytes(struct spw_trail memory, uint64_t size_bytes);

#endif
