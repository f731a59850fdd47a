/*
 * The range allocator: exact best fit, lowest offset first, with merging. It never touches what
 * it manages, so it serves memory, files and plans alike. Not thread-safe.
 */
#ifndef SPW_BASE_RANGES_H
#define SPW_BASE_RANGES_H

#include <stdint.h>

#include "base/queue.h"
#include "base/tree.h"

struct spw_ranges {
    struct spw_tree by_offset, by_size;
    struct spw_queue spares; /* one record for each range taken, so giving back cannot fail */
};

/* Makes [0, size_bytes) free. */
int spw_ranges_init(struct spw_ranges *ranges, uint64_t size_bytes);
void spw_ranges_free(struct spw_ranges *ranges);

uint64_t spw_ranges_largest(const struct spw_ranges *ranges);

/* `size_bytes` is from 1 to spw_ranges_largest(). Fails only if the heap runs out. */
int spw_ranges_take(struct spw_ranges *ranges, uint64_t size_bytes, uint64_t *offset);

/* Gives back exactly what one call took. */
void spw_ranges_give(struct spw_ranges *ranges, uint64_t offset, uint64_t size_bytes);

#endif
