#include "cache/holes.h"

#include <stdlib.h>

#include "base/array.h"

struct spw_hole {
    struct spw_node by_offset, by_size;
};

static struct spw_extent extent_of(const struct spw_hole *hole)
{
    return hole ? (struct spw_extent){hole->by_offset.key, hole->by_size.key}
                : (struct spw_extent){0};
}

static uint64_t end_of(struct spw_extent extent)
{
    return extent.offset + extent.size_bytes;
}

static struct spw_hole *placed(struct spw_node *node)
{
    return node ? SPW_CONTAINER(node, struct spw_hole, by_offset) : NULL;
}

static struct spw_hole *sized(struct spw_node *node)
{
    return node ? SPW_CONTAINER(node, struct spw_hole, by_size) : NULL;
}

static bool enter(struct spw_holes *holes, uint64_t offset, uint64_t end)
{
    if (offset == end)
        return true;

    struct spw_hole *hole = holes->spare ? holes->spare : malloc(sizeof *hole);
    if (!hole)
        return false;
    holes->spare = NULL;
    spw_tree_insert(&holes->by_offset, &hole->by_offset, offset, 0);
    spw_tree_insert(&holes->by_size, &hole->by_size, end - offset, offset);
    holes->free_bytes += end - offset;
    return true;
}

/* The next enter() cannot fail. */
static struct spw_extent leave(struct spw_holes *holes, struct spw_hole *hole)
{
    spw_tree_remove(&holes->by_offset, &hole->by_offset);
    spw_tree_remove(&holes->by_size, &hole->by_size);
    holes->free_bytes -= hole->by_size.key;
    free(holes->spare);
    holes->spare = hole;
    return extent_of(hole);
}

void spw_holes_withdraw(struct spw_holes *holes, struct spw_extent bounds)
{
    for (struct spw_hole *hole;
         (hole = placed(spw_tree_ceiling(&holes->by_offset, bounds.offset))) &&
         extent_of(hole).offset < end_of(bounds);)
        leave(holes, hole);
}

void spw_holes_free(struct spw_holes *holes)
{
    spw_holes_withdraw(holes, (struct spw_extent){0, UINT64_MAX});
    free(holes->spare);
    holes->spare = NULL;
}

struct spw_extent spw_holes_fit(const struct spw_holes *holes, uint64_t size_bytes)
{
    return extent_of(sized(spw_tree_ceiling(&holes->by_size, size_bytes)));
}

struct spw_extent spw_holes_largest(const struct spw_holes *holes)
{
    return extent_of(sized(spw_tree_last(&holes->by_size)));
}

struct spw_extent spw_holes_at(const struct spw_holes *holes, uint64_t offset)
{
    struct spw_extent hole = extent_of(placed(spw_tree_floor(&holes->by_offset, offset)));

    return hole.offset == offset ? hole : (struct spw_extent){0};
}

bool spw_holes_take(struct spw_holes *holes, struct spw_extent part)
{
    struct spw_hole *hole = placed(spw_tree_floor(&holes->by_offset, part.offset));
    struct spw_extent whole = extent_of(hole);
    bool splits = whole.offset < part.offset && end_of(part) < end_of(whole);

    if (splits && !enter(holes, end_of(part), end_of(whole)))
        return false;
    leave(holes, hole);
    if (whole.offset < part.offset)
        return enter(holes, whole.offset, part.offset);
    return enter(holes, end_of(part), end_of(whole));
}

void spw_holes_give(struct spw_holes *holes, struct spw_extent part, struct spw_extent bounds)
{
    struct spw_hole *before = placed(spw_tree_floor(&holes->by_offset, part.offset));
    struct spw_hole *after = placed(spw_tree_ceiling(&holes->by_offset, part.offset));
    uint64_t offset = part.offset, end = end_of(part);

    if (before && offset > bounds.offset && end_of(extent_of(before)) == offset)
        offset = leave(holes, before).offset;
    if (after && end < end_of(bounds) && extent_of(after).offset == end)
        end = end_of(leave(holes, after));
    enter(holes, offset, end);
}
