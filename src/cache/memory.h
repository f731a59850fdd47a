/*
 * A cache's blocks in one tier of memory. Where there is a tier below, the least recently used go
 * cold ahead of need: they are written or moved down, so that their room can be taken at once. In
 * the lowest tier, the ranking evicts.
 */
#ifndef SPW_CACHE_MEMORY_H
#define SPW_CACHE_MEMORY_H

#include "cache/block.h"
#include "cache/courier.h"
#include "cache/slabs.h"

struct spw_block_list {
    spw_block_id oldest, newest;
    uint64_t count, size_bytes;
};

struct spw_cache_memory {
    struct spw_cache *cache;
    enum spw_tier tier;
    struct spw_cache_slabs slabs;
    struct spw_block_list lists[SPW_STANDINGS];
    uint64_t cold_bytes; /* of the cold, and of those on their way there */
    uint64_t latest_block_bytes;
    bool is_recalled; /* no room is given meanwhile */
};

/* Room that a job fills, and that is no block's yet. All zero is none. */
struct spw_landing {
    struct spw_cache_memory *memory;
    char *room;
    uint64_t size_bytes;
};

/* Whether it has a tier below. */
bool spw_memory_spills(const struct spw_cache_memory *memory);

/*
 * Gives -EAGAIN if work under way may make room, and -ENOSPC if the block should go elsewhere.
 * Unless it `insists`, it does not push much of the tier down to find one piece that is large
 * enough.
 */
int spw_memory_take(struct spw_cache_memory *memory, uint64_t size_bytes, bool insists,
                    struct spw_landing *landing);

/* Both leave no landing. The second makes it the block's memory, in place of any that is not
 * pinned. */
void spw_landing_cancel(struct spw_landing *landing);
void spw_landing_install(struct spw_landing *landing, struct spw_block *block);

/* The trails use `extent`. */
struct spw_trail spw_landing_trail(const struct spw_landing *landing, struct spw_extent *extent);
struct spw_trail spw_memory_trail(const struct spw_block *block, struct spw_extent *extent);

/* Cools blocks until enough room is free or cold. False if there was nothing to do. */
bool spw_memory_cool(struct spw_cache_memory *memory);

/* Settles every block in the slabs that are recalled. With `is_final`, none waits to be written. */
void spw_memory_vacate(struct spw_cache_memory *memory, bool is_final);

/* Puts a block on the list that it belongs on, if any. */
void spw_memory_file(struct spw_cache *cache, struct spw_block *block);

/* The rest are for a block that is in memory. After a change, it must be settled. */
struct spw_cache_memory *spw_memory_of(struct spw_cache *cache, const struct spw_block *block);
bool spw_memory_is_recalled(struct spw_cache *cache, const struct spw_block *block);
void spw_memory_pin(struct spw_cache *cache, struct spw_block *block);
void spw_memory_unpin(struct spw_cache *cache, struct spw_block *block);
void spw_memory_drop(struct spw_cache *cache, struct spw_block *block);

/* It becomes the most recently used. */
void spw_memory_warm(struct spw_cache *cache, struct spw_block *block);

#endif
