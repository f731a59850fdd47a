/*
 * The range allocator: exact best fit, lowest offset first, with merging. It never touches what
 * it manages, so it serves memory, files and plans alike. Not thread-safe.
 *
 * A bitmap leads to the nearest bin of sizes, as in TLSF (Masmano et al., 2004), but the fit within
 * a bin is exact. A bin is so narrow that it seldom holds more than a few ranges, and most ranges
 * merge again before anyone looks at them. So they enter a plain list, and are only sorted into the
 * bin's tree when a search finds that list long.
 */
#ifndef SPW_BASE_RANGES_H
#define SPW_BASE_RANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/tree.h"

/* One cache line. */
struct spw_range {
    union {
        struct spw_node node; /* keyed by size, then offset; linked only if it is sorted */
        struct {
            struct spw_range *next, **link; /* else it is in its bin's list, or its bucket's */
        };
    };
    struct spw_range *before, *after; /* its neighbours, or NULL at the ends of its span */
    uint64_t note;                    /* these two are the taker's */
    uint32_t tag;
    uint16_t bin;
    bool is_taken, is_sorted;
};

struct spw_ranges {
    struct spw_range_bins *bins;
    struct spw_range **buckets; /* the taken ranges, by a hash of their offset */
    unsigned bucket_bits;
    size_t taken_count;
    uint64_t taken_bytes;
    struct spw_range *spares;
    struct spw_range_batch *batches;
};

static inline uint64_t spw_range_offset(const struct spw_range *range)
{
    return range->node.tie;
}

static inline uint64_t spw_range_bytes(const struct spw_range *range)
{
    return range->node.key;
}

/* Makes [0, size_bytes) free. Freeing is allowed after a failure, and if it is all zero. */
int spw_ranges_init(struct spw_ranges *ranges, uint64_t size_bytes);
void spw_ranges_free(struct spw_ranges *ranges);

/* Adds a span, which never merges with another. Gives its lowest range, for as long as it lasts. */
struct spw_range *spw_ranges_add_span(struct spw_ranges *ranges, uint64_t offset,
                                      uint64_t size_bytes);

/* Takes the lowest range of a span that is all free. */
void spw_ranges_remove_span(struct spw_ranges *ranges, struct spw_range *span);

uint64_t spw_ranges_largest(const struct spw_ranges *ranges);

/*
 * The smallest free range that holds this much at a multiple of `alignment`, a power of two, or
 * NULL. Where very many just miss the alignment, it settles for the smallest that cannot miss.
 */
struct spw_range *spw_ranges_fit(struct spw_ranges *ranges, uint64_t size_bytes,
                                 uint64_t alignment);

/* The next free range by size, or NULL. */
struct spw_range *spw_ranges_next_free(struct spw_ranges *ranges, const struct spw_range *range);

/* Takes part of a free range. Gives NULL only if the heap runs out. */
struct spw_range *spw_ranges_carve(struct spw_ranges *ranges, struct spw_range *range,
                                   uint64_t offset, uint64_t size_bytes);

/* Fits and carves. `size_bytes` is from 1 to spw_ranges_largest(). */
int spw_ranges_take(struct spw_ranges *ranges, uint64_t size_bytes, uint64_t *offset);

/* The taken range that starts there, or NULL. */
struct spw_range *spw_ranges_find(const struct spw_ranges *ranges, uint64_t offset);

/* Lengthens a taken range. False unless that much is free right after it. */
bool spw_ranges_extend(struct spw_ranges *ranges, struct spw_range *range, uint64_t extra_bytes);

/* Gives a taken range back, which cannot fail. */
void spw_ranges_give(struct spw_ranges *ranges, struct spw_range *range);

#endif
