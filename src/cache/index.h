/* A cache's blocks, by number and by key. Blocks never move. Not thread-safe. */
#ifndef SPW_CACHE_INDEX_H
#define SPW_CACHE_INDEX_H

#include "base/array.h"
#include "cache/block.h"
#include "store/store.h"

/* The first slot of a page is no block, and holds the page's number in `next`. */
enum { SPW_PAGE_SLOTS = 1024 };

/* All zero but for the seeds is empty. */
struct spw_index {
    uint64_t space_seeds[SPW_STORE_NAMESPACES];
    uint64_t salt; /* so that nobody can choose keys that share a bucket */

    SPW_ARRAY(struct spw_block *) pages;
    spw_block_id unused;
    SPW_ARRAY(spw_block_id) buckets;
    uint64_t linked_count, key_heap_bytes;
};

void spw_index_free(struct spw_index *index);

/* NULL for 0. */
static inline struct spw_block *spw_block_at(const struct spw_index *index, spw_block_id id)
{
    return id ? &index->pages.items[id / SPW_PAGE_SLOTS][id % SPW_PAGE_SLOTS] : NULL;
}

static inline spw_block_id spw_id_of(const struct spw_block *block)
{
    return (block - block->slot)->next * SPW_PAGE_SLOTS + (spw_block_id)block->slot;
}

/* The next block after `id` that has not been destroyed, or NULL. Start with 0. */
struct spw_block *spw_index_after(const struct spw_index *index, spw_block_id *id);

/* It is not yet found under its key. NULL, with the message set, if memory runs out. */
struct spw_block *spw_index_create(struct spw_index *index, uint32_t space, struct spw_key key,
                                   uint64_t size_bytes);
void spw_index_destroy(struct spw_index *index, struct spw_block *block);

/* The hash of its namespace and key, which also seeds its checksum. It needs no lock. */
uint64_t spw_block_seed(const struct spw_index *index, const struct spw_block *block);

struct spw_block *spw_index_find(const struct spw_index *index, uint32_t space, struct spw_key key);

/* No other block may be linked under its key. */
void spw_index_link(struct spw_index *index, struct spw_block *block);
void spw_index_unlink(struct spw_index *index, struct spw_block *block);

uint64_t spw_index_bytes(const struct spw_index *index);

#endif
