#include "cache/slabs.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/thread.h"
#include "cache/block.h"

/* A slab is what the cache yields at a time, and what one lease keeps it from yielding. */
#define LEAST_SLAB_BYTES SPW_MIB
#define MOST_SLAB_BYTES (256 * SPW_MIB)

enum { USUAL_SLAB_COUNT = 16 };

static struct spw_extent bounds_of(const struct spw_cache_slab *slab)
{
    return (struct spw_extent){slab->node.key, slab->loan.reservation.size_bytes};
}

static struct spw_cache_slab *slab_at(struct spw_node *node)
{
    return node ? SPW_CONTAINER(node, struct spw_cache_slab, node) : NULL;
}

struct spw_cache_slab *spw_cache_slab_of(const struct spw_cache_slabs *slabs, const char *memory)
{
    return slab_at(spw_tree_floor(&slabs->slabs, (uintptr_t)memory));
}

struct spw_cache_slab *spw_cache_slab_after(const struct spw_cache_slabs *slabs,
                                            const struct spw_cache_slab *slab)
{
    return slab_at(slab ? spw_tree_next(&slabs->slabs, &slab->node)
                        : spw_tree_first(&slabs->slabs));
}

void spw_cache_slab_repay(struct spw_cache_slabs *slabs, struct spw_cache_slab *slab)
{
    uint64_t size_bytes = bounds_of(slab).size_bytes;

    spw_holes_withdraw(&slabs->holes, bounds_of(slab));
    spw_tree_remove(&slabs->slabs, &slab->node);
    slabs->size_bytes -= size_bytes;
    spw_tier_repay(slabs->owner, &slab->loan);
    free(slab);

    slabs->largest_bytes = 0;
    for (slab = NULL; (slab = spw_cache_slab_after(slabs, slab));)
        slabs->largest_bytes = spw_max(slabs->largest_bytes, bounds_of(slab).size_bytes);
}

void spw_cache_slabs_free(struct spw_cache_slabs *slabs)
{
    while (slabs->slabs.root)
        spw_cache_slab_repay(slabs, slab_at(slabs->slabs.root));
    spw_holes_free(&slabs->holes);
}

/* More of the same size are likely to follow, so a slab holds a whole number of them. */
static uint64_t wanted_bytes(const struct spw_cache_slabs *slabs, uint64_t room_bytes)
{
    uint64_t usual_bytes =
        spw_min(spw_max(slabs->most_bytes / USUAL_SLAB_COUNT, LEAST_SLAB_BYTES), MOST_SLAB_BYTES);

    return spw_align_up(spw_round_down(usual_bytes, room_bytes), SPW_SECTOR_BYTES);
}

static bool borrow(struct spw_cache_slabs *slabs, uint64_t room_bytes)
{
    struct spw_region_request request = {
        .block_bytes = spw_align_up(room_bytes, SPW_SECTOR_BYTES),
        .alignment_bytes = SPW_SECTOR_BYTES,
        .wanted_bytes = wanted_bytes(slabs, room_bytes),
        .most_bytes = spw_round_down(slabs->most_bytes - slabs->size_bytes, SPW_SECTOR_BYTES),
    };
    if (request.block_bytes > request.most_bytes || spw_now_ns() < slabs->retry_ns)
        return false;

    struct spw_cache_slab *slab = spw_allocate(1, sizeof *slab);
    int status =
        slab ? spw_tier_lend(slabs->owner, &slabs->borrower, &request, &slab->loan) : -EAGAIN;
    if (status) {
        if (status != -EAGAIN && slabs->owner->tier == SPW_TIER_DEVICE)
            slabs->retry_ns = spw_deadline(SPW_NS_PER_S);
        free(slab);
        return false;
    }
    spw_tree_insert(&slabs->slabs, &slab->node, (uintptr_t)slab->loan.reservation.start.memory, 0);
    spw_holes_give(&slabs->holes, bounds_of(slab), bounds_of(slab));
    slabs->size_bytes += bounds_of(slab).size_bytes;
    slabs->largest_bytes = spw_max(slabs->largest_bytes, bounds_of(slab).size_bytes);
    return true;
}

static bool repay_smaller(struct spw_cache_slabs *slabs, uint64_t room_bytes)
{
    uint64_t size_bytes = slabs->size_bytes;

    for (struct spw_cache_slab *slab = spw_cache_slab_after(slabs, NULL), *next; slab;
         slab = next) {
        next = spw_cache_slab_after(slabs, slab);
        if (!slab->used_bytes && !slab->is_recalled && bounds_of(slab).size_bytes < room_bytes)
            spw_cache_slab_repay(slabs, slab);
    }
    return slabs->size_bytes < size_bytes;
}

bool spw_cache_slabs_grow(struct spw_cache_slabs *slabs, uint64_t block_bytes)
{
    uint64_t room_bytes = spw_memory_bytes(block_bytes);

    return borrow(slabs, room_bytes) ||
           (repay_smaller(slabs, room_bytes) && borrow(slabs, room_bytes));
}

bool spw_cache_slabs_could_hold(const struct spw_cache_slabs *slabs, uint64_t block_bytes)
{
    uint64_t room_bytes = spw_memory_bytes(block_bytes);
    uint64_t unleased_bytes = slabs->most_bytes;

    if (room_bytes <= slabs->largest_bytes)
        return true;
    for (struct spw_cache_slab *slab = NULL; (slab = spw_cache_slab_after(slabs, slab));)
        unleased_bytes -= slab->loan.lease_count ? bounds_of(slab).size_bytes : 0;
    return room_bytes <= unleased_bytes &&
           room_bytes <= spw_tier_usage(slabs->owner).available_bytes;
}

char *spw_cache_slabs_take(struct spw_cache_slabs *slabs, uint64_t block_bytes)
{
    uint64_t alignment = spw_memory_alignment(block_bytes);
    struct spw_extent room = {.size_bytes = spw_memory_bytes(block_bytes)};
    struct spw_extent hole = spw_holes_fit(&slabs->holes, room.size_bytes);

    if (hole.size_bytes < (-hole.offset & (alignment - 1)) + room.size_bytes)
        hole = spw_holes_fit(&slabs->holes, room.size_bytes + alignment - 1);
    room.offset = spw_align_up(hole.offset, alignment);
    if (!hole.size_bytes || !spw_holes_take(&slabs->holes, room))
        return NULL;

    struct spw_cache_slab *slab = slab_at(spw_tree_floor(&slabs->slabs, room.offset));
    slab->used_bytes += room.size_bytes;
    slabs->used_bytes += room.size_bytes;
    return slab->loan.reservation.start.memory + (room.offset - slab->node.key);
}

void spw_cache_slabs_give(struct spw_cache_slabs *slabs, const char *memory, uint64_t block_bytes)
{
    struct spw_cache_slab *slab = spw_cache_slab_of(slabs, memory);
    struct spw_extent room = {(uintptr_t)memory, spw_memory_bytes(block_bytes)};

    slab->used_bytes -= room.size_bytes;
    slabs->used_bytes -= room.size_bytes;
    spw_holes_give(&slabs->holes, room, bounds_of(slab));
}
