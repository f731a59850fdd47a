/*
 * Slabs: ranges that are cut into small blocks of one class. Not thread-safe.
 *
 * Each belongs to a clan of threads. The labels of neighbouring blocks share cache lines, so two
 * threads that drew on one slab would slow each other for as long as they kept its blocks.
 */
#ifndef SPW_POOL_SLABS_H
#define SPW_POOL_SLABS_H

#include "base/ranges.h"
#include "pool/labels.h"

/* The tag of a range that is a slab. */
#define SPW_SLAB_TAG UINT32_MAX

struct spw_small_block {
    uint64_t address;
    spw_label *label;
};

/* All zero but for `ranges` is empty. */
struct spw_slabs {
    struct spw_label_map map;
    struct spw_ranges *ranges;
    struct spw_tree unfilled[SPW_SMALL_CLASSES]; /* by clan, then address: the high ones drain */
    struct spw_tree full;
    struct spw_slab *spares;
};

void spw_slabs_free(struct spw_slabs *slabs);

uint64_t spw_slab_bytes(unsigned size_class);

/* Cuts a new slab from the ranges. Gives -EAGAIN, with no message, if they have no room. */
int spw_slabs_add(struct spw_slabs *slabs, unsigned size_class, unsigned clan);

/* Hands the clan another's slab that has a free block. False if there is none. */
bool spw_slabs_adopt(struct spw_slabs *slabs, unsigned size_class, unsigned clan);

/* Takes up to `count` blocks from the clan's slabs, and returns how many. */
size_t spw_slabs_take(struct spw_slabs *slabs, unsigned size_class, unsigned clan,
                      struct spw_small_block *blocks, size_t count);

/* A slab goes back to the ranges with its last block. */
void spw_slabs_give(struct spw_slabs *slabs, uint64_t address);

#endif
