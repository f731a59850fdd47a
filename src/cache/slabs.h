/* The memory that a cache has borrowed of one tier, and which parts are free. Not thread-safe. */
#ifndef SPW_CACHE_SLABS_H
#define SPW_CACHE_SLABS_H

#include "cache/holes.h"
#include "manager/loans.h"

struct spw_cache_slab {
    struct spw_node node; /* by address */
    struct spw_tier_loan loan;
    uint64_t used_bytes;
    uint64_t pin_count; /* of its blocks, and of room in it that is being filled */
    bool is_recalled;
};

/* Set the first three. The rest start as zeros. */
struct spw_cache_slabs {
    struct spw_tier_owner *owner;
    struct spw_borrower borrower;
    uint64_t most_bytes;

    struct spw_tree slabs;
    struct spw_holes holes;
    uint64_t size_bytes, used_bytes, largest_bytes;
    uint64_t retry_ns; /* when to ask the device again, after it had no memory */
};

/* Repays all, whatever they hold. */
void spw_cache_slabs_free(struct spw_cache_slabs *slabs);

/* Borrows one more that holds such a block, if need be in place of empty ones. */
bool spw_cache_slabs_grow(struct spw_cache_slabs *slabs, uint64_t block_bytes);

/* Whether emptying slabs could make room for such a block. */
bool spw_cache_slabs_could_hold(const struct spw_cache_slabs *slabs, uint64_t block_bytes);

/* Room for a block in what has been borrowed, or NULL. */
char *spw_cache_slabs_take(struct spw_cache_slabs *slabs, uint64_t block_bytes);
void spw_cache_slabs_give(struct spw_cache_slabs *slabs, const char *memory, uint64_t block_bytes);

struct spw_cache_slab *spw_cache_slab_of(const struct spw_cache_slabs *slabs, const char *memory);

/* In the order of their addresses. NULL starts, and NULL ends. */
struct spw_cache_slab *spw_cache_slab_after(const struct spw_cache_slabs *slabs,
                                            const struct spw_cache_slab *slab);

void spw_cache_slab_repay(struct spw_cache_slabs *slabs, struct spw_cache_slab *slab);

#endif
