/* Placing blocks and taking them back. Every call needs the pool's lock. */
#ifndef SPW_POOL_BLOCKS_H
#define SPW_POOL_BLOCKS_H

#include "pool/pool.h"

/* What a need takes: its size with the redzone, rounded for its alignment if it is small. */
struct spw_shape {
    uint64_t size_bytes;
    bool is_small;
};

static inline struct spw_shape spw_shape_of(const struct spw_pool *pool,
                                            const struct spw_need *need)
{
    uint64_t size_bytes = spw_min(need->size_bytes, UINT64_C(1) << 62) + pool->redzone_bytes;

    if (size_bytes <= pool->small_bytes && need->alignment_bytes <= pool->small_bytes)
        return (struct spw_shape){spw_align_up(size_bytes, need->alignment_bytes), true};
    return (struct spw_shape){spw_align_up(size_bytes, SPW_UNIT_BYTES), false};
}

/* Within the budget, it may be the device itself that is out of memory. */
static inline bool spw_lacks_room(int status)
{
    return status == -EAGAIN || status == -ENOMEM;
}

/* Gives -E2BIG if the block can never fit. */
int spw_blocks_check_size(const struct spw_pool *pool, const struct spw_need *need);

/* A region of this size, at its alignment, is sure to hold the block. */
uint64_t spw_blocks_room_bytes(const struct spw_pool *pool, const struct spw_need *need);

/* Takes a region if need be. Gives -EAGAIN, with no message, if there is no room. */
int spw_blocks_place(struct spw_pool *pool, const struct spw_need *need, uint64_t *address);

/* Ends a live block's life, and gives its allocated size. Gives -EINVAL for any other address. */
int spw_blocks_end(struct spw_pool *pool, uint64_t address, uint64_t *allocated_bytes);

/* Ends its life likewise, and makes its room free unless it goes back to the backlog. */
int spw_blocks_free(struct spw_pool *pool, uint64_t address);

/* The same for a small block whose label the caller has taken. */
void spw_blocks_free_small(struct spw_pool *pool, uint64_t address, unsigned size_class);

/* What the pool's backlog releases with. */
void spw_blocks_release_deferred(void *context, struct spw_deferred deferred);

int spw_blocks_size(struct spw_pool *pool, uint64_t address, uint64_t *requested_bytes,
                    uint64_t *allocated_bytes);

#endif
