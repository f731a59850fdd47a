#include "cache/sectors.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"

/* Pieces that are this large on average cost a drive little more than one would. */
#define THRIFTY_PIECE_BYTES (256 * SPW_KIB)

enum { THRIFT_DIVISOR = 10 };

static void give_all(struct spw_sectors *sectors, const struct spw_extent *extents, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        spw_holes_give(&sectors->holes, extents[i], (struct spw_extent){0, UINT64_MAX});
}

int spw_sectors_init(struct spw_sectors *sectors, struct spw_footprint capacity)
{
    *sectors = (struct spw_sectors){.capacity = capacity};
    give_all(sectors, &(struct spw_extent){0, capacity.disk_bytes}, 1);
    return sectors->holes.free_bytes == capacity.disk_bytes ? 0 : spw_fail_memory();
}

void spw_sectors_free(struct spw_sectors *sectors)
{
    spw_holes_free(&sectors->holes);
}

const struct spw_extent *spw_extents_of(const struct spw_block *block, struct spw_extent *sole)
{
    if (block->is_scattered)
        return block->disk.pieces->extents;
    *sole = (struct spw_extent){block->disk.offset, spw_disk_bytes(block->size_bytes)};
    return sole;
}

uint32_t spw_extent_count(const struct spw_block *block)
{
    return block->is_scattered ? block->disk.pieces->count : 1;
}

struct spw_footprint spw_footprint_of(const struct spw_block *block)
{
    return (struct spw_footprint){spw_disk_bytes(block->size_bytes),
                                  spw_record_bytes(block->key_bytes, spw_extent_count(block))};
}

/* The extents have been taken from the holes, and go back there after a failure. */
static int assign(struct spw_sectors *sectors, struct spw_block *block,
                  const struct spw_extent *extents, uint32_t count)
{
    if (count > 1) {
        struct spw_pieces *pieces = spw_allocate(1, sizeof *pieces + count * sizeof *extents);

        if (!pieces) {
            give_all(sectors, extents, count);
            return -ENOMEM;
        }
        pieces->count = count;
        memcpy(pieces->extents, extents, count * sizeof *extents);
        block->disk.pieces = pieces;
        block->is_scattered = true;
    } else {
        block->disk.offset = extents->offset;
    }
    sectors->used.disk_bytes += spw_footprint_of(block).disk_bytes;
    sectors->used.index_bytes += spw_footprint_of(block).index_bytes;
    return 0;
}

static struct spw_extent choose_hole(const struct spw_sectors *sectors, uint64_t size_bytes,
                                     uint64_t run_bytes, bool follows)
{
    struct spw_extent hole =
        follows ? spw_holes_at(&sectors->holes, sectors->cursor) : (struct spw_extent){0};

    if (hole.size_bytes < size_bytes)
        hole = spw_holes_fit(&sectors->holes, spw_max(size_bytes, run_bytes));
    return hole.size_bytes ? hole : spw_holes_largest(&sectors->holes);
}

static bool has_index_room(const struct spw_sectors *sectors, const struct spw_block *block,
                           uint32_t extent_count)
{
    return !sectors->capacity.index_bytes ||
           sectors->used.index_bytes + spw_record_bytes(block->key_bytes, extent_count) <=
               sectors->capacity.index_bytes;
}

/*
 * Filling every crumb would cut the space up ever finer, since holes merge only while they are
 * free. So until a tenth is free, a block would rather have more evicted than lie in many pieces.
 */
static uint64_t most_pieces(const struct spw_sectors *sectors, uint64_t size_bytes)
{
    if (sectors->holes.free_bytes >= sectors->capacity.disk_bytes / THRIFT_DIVISOR)
        return SPW_MAX_EXTENTS;
    return spw_min(spw_divide_up(size_bytes, THRIFTY_PIECE_BYTES), SPW_MAX_EXTENTS);
}

int spw_sectors_take(struct spw_sectors *sectors, struct spw_block *block, uint64_t run_bytes,
                     bool follows)
{
    uint64_t left_bytes = spw_disk_bytes(block->size_bytes);
    uint64_t most_count = most_pieces(sectors, left_bytes);
    struct spw_extent taken[SPW_MAX_EXTENTS];
    uint32_t count = 0;

    if (left_bytes > sectors->holes.free_bytes)
        return -EAGAIN;
    do {
        if (count == most_count || !has_index_room(sectors, block, count + 1)) {
            give_all(sectors, taken, count);
            return -EAGAIN;
        }
        struct spw_extent *piece = &taken[count];

        *piece = choose_hole(sectors, left_bytes, count ? 0 : run_bytes, follows);
        piece->size_bytes = spw_min(piece->size_bytes, left_bytes);
        spw_holes_take(&sectors->holes, *piece); /* from its start, which cannot fail */
        left_bytes -= piece->size_bytes;
        sectors->cursor = piece->offset + piece->size_bytes;
        count++;
    } while (left_bytes);
    return assign(sectors, block, taken, count);
}

int spw_sectors_restore(struct spw_sectors *sectors, struct spw_block *block,
                        const struct spw_record *record)
{
    for (uint32_t i = 0; i < record->extent_count; i++)
        if (!spw_holes_take(&sectors->holes, record->extents[i]))
            return spw_fail_memory();
    return assign(sectors, block, record->extents, record->extent_count);
}

void spw_sectors_give(struct spw_sectors *sectors, struct spw_block *block)
{
    struct spw_extent sole;

    give_all(sectors, spw_extents_of(block, &sole), spw_extent_count(block));
    sectors->used.disk_bytes -= spw_footprint_of(block).disk_bytes;
    sectors->used.index_bytes -= spw_footprint_of(block).index_bytes;
    if (block->is_scattered)
        free(block->disk.pieces);
    block->is_scattered = false;
    block->disk_state = SPW_NOT_ON_DISK;
}
