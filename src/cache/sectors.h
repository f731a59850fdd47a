/*
 * A cache's space on disk. A block lies in one piece where it can and otherwise in several, so room
 * that any blocks have left serves a block of any size, and none is ever moved. Not thread-safe.
 */
#ifndef SPW_CACHE_SECTORS_H
#define SPW_CACHE_SECTORS_H

#include "cache/block.h"
#include "cache/holes.h"
#include "store/store.h"

/* What blocks take: sectors, and with a store, room in its index. */
struct spw_footprint {
    uint64_t disk_bytes, index_bytes;
};

struct spw_sectors {
    struct spw_footprint capacity, used; /* an index of no bytes has no limit */
    struct spw_holes holes;
    uint64_t cursor; /* where the latest block ended */
};

/* All is free. */
int spw_sectors_init(struct spw_sectors *sectors, struct spw_footprint capacity);
void spw_sectors_free(struct spw_sectors *sectors);

/*
 * Gives a block its sectors, or -EAGAIN. `run_bytes` counts those that are to be written with it
 * and after it. With `follows`, it tries to go on where the block before it ended.
 */
int spw_sectors_take(struct spw_sectors *sectors, struct spw_block *block, uint64_t run_bytes,
                     bool follows);

/* Gives it the sectors that a store has recorded for it. */
int spw_sectors_restore(struct spw_sectors *sectors, struct spw_block *block,
                        const struct spw_record *record);

void spw_sectors_give(struct spw_sectors *sectors, struct spw_block *block);

/* The rest are for a block that has sectors. Extents last while it has them, and `sole` does. */
const struct spw_extent *spw_extents_of(const struct spw_block *block, struct spw_extent *sole);
uint32_t spw_extent_count(const struct spw_block *block);
struct spw_footprint spw_footprint_of(const struct spw_block *block);

#endif
