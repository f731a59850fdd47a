/* How a block comes to be present, and goes. */
#ifndef SPW_CACHE_LIFE_H
#define SPW_CACHE_LIFE_H

#include "cache/cache.h"

/*
 * Draws the consequences of a change to a block: it files it, frees the memory that it must give
 * up, and destroys it once nothing needs it. So the pointer is not to be used afterwards.
 */
void spw_block_settle(struct spw_cache *cache, struct spw_block *block);

/* Makes a new block present, where its key has none, and evicts down to cache.max_blocks. */
int spw_block_admit(struct spw_cache *cache, struct spw_block *block,
                    const struct spw_occasion *occasion);

/* Makes it present in place of `rival`, which it settles. */
int spw_block_replace(struct spw_cache *cache, struct spw_block *block, struct spw_block *rival);

/* It was got, leased or put again. */
void spw_block_use(struct spw_cache *cache, const struct spw_block *block,
                   const struct spw_occasion *occasion);

/* Its bytes have reached the disk. */
void spw_block_written(struct spw_cache *cache, struct spw_block *block);

/* It is present and in memory, and gives up its sectors, which nothing reads or records. */
void spw_block_leave_disk(struct spw_cache *cache, struct spw_block *block);

/* Both make a block that is present a miss, and settle it. */
void spw_block_delete(struct spw_cache *cache, struct spw_block *block);
void spw_block_evict(struct spw_cache *cache, struct spw_block *block);

/* Evicts only what a crash would bring back in its place. */
void spw_block_evict_shadow(struct spw_cache *cache, struct spw_block *block);

/* The least valuable block whose room would be free at once, or NULL. */
struct spw_block *spw_cache_victim(struct spw_cache *cache);

/* Has it written, before any flush of that epoch or of one that it is already due in returns. */
void spw_block_make_due(struct spw_cache *cache, struct spw_block *block, uint64_t epoch);
void spw_block_clear_due(struct spw_cache *cache, struct spw_block *block);

/* Whether it is due in an epoch that a flush has ended. */
bool spw_block_holds_up_flush(const struct spw_cache *cache, const struct spw_block *block);

/* Removes from the store what blocks have replaced that are still unwritten. */
void spw_cache_end_shadows(struct spw_cache *cache);

/* Likewise, just this one that was replaced. It searches them all. */
void spw_shadow_end(struct spw_cache *cache, const struct spw_block *replaced);

#endif
