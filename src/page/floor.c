#include "page/floor.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"

/* The order of what starts at one address. */
enum rank { CLOSING_WALL, OPENING_WALL, ROOM };

struct spw_plot {
    struct spw_room opening, closing;
    struct spw_plot *next;
};

static struct spw_room *room_of(const struct spw_node *by_address)
{
    return by_address ? SPW_CONTAINER(by_address, struct spw_room, by_address) : NULL;
}

static uint64_t end_of(const struct spw_room *room)
{
    return spw_stretch_end(spw_room_stretch(room));
}

static void set_gap(struct spw_floor *floor, struct spw_room *room, uint64_t gap_bytes)
{
    if (room->by_gap.key)
        spw_tree_remove(&floor->gaps, &room->by_gap);
    room->by_gap.key = gap_bytes;
    if (gap_bytes)
        spw_tree_insert(&floor->gaps, &room->by_gap, gap_bytes, end_of(room));
}

int spw_floor_add_plot(struct spw_floor *floor, struct spw_stretch plot)
{
    struct spw_plot *joined = floor->plots;

    if (!plot.size_bytes)
        return 0;
    while (joined && joined->closing.by_address.key != plot.address)
        joined = joined->next;
    if (joined) {
        spw_tree_remove(&floor->rooms, &joined->closing.by_address);
    } else {
        joined = spw_allocate(1, sizeof *joined);
        if (!joined)
            return -ENOMEM;
        joined->next = floor->plots;
        floor->plots = joined;
        spw_tree_insert(&floor->rooms, &joined->opening.by_address, plot.address, OPENING_WALL);
    }
    struct spw_room *last = room_of(spw_tree_floor(&floor->rooms, plot.address));
    set_gap(floor, last, last->by_gap.key + plot.size_bytes);
    spw_tree_insert(&floor->rooms, &joined->closing.by_address, spw_stretch_end(plot),
                    CLOSING_WALL);
    return 0;
}

void spw_floor_free(struct spw_floor *floor)
{
    for (struct spw_plot *plot; (plot = floor->plots); free(plot))
        floor->plots = plot->next;
    *floor = (struct spw_floor){0};
}

void spw_floor_take(struct spw_floor *floor, struct spw_room *room, struct spw_stretch stretch)
{
    struct spw_room *before = room_of(spw_tree_floor(&floor->rooms, stretch.address));
    uint64_t gap_end = end_of(before) + before->by_gap.key;

    *room = (struct spw_room){.size_bytes = stretch.size_bytes};
    spw_tree_insert(&floor->rooms, &room->by_address, stretch.address, ROOM);
    set_gap(floor, before, stretch.address - end_of(before));
    set_gap(floor, room, gap_end - end_of(room));
}

void spw_floor_leave(struct spw_floor *floor, struct spw_room *room)
{
    uint64_t freed_bytes = room->size_bytes + room->by_gap.key;

    set_gap(floor, room, 0);
    spw_tree_remove(&floor->rooms, &room->by_address);

    struct spw_room *before = room_of(spw_tree_floor(&floor->rooms, room->by_address.key));
    set_gap(floor, before, before->by_gap.key + freed_bytes);
}

struct spw_room *spw_floor_first_in(const struct spw_floor *floor, uint64_t start, uint64_t end)
{
    struct spw_node *node = spw_tree_floor(&floor->rooms, start);

    for (node = node ? node : spw_tree_first(&floor->rooms); node && start < end && node->key < end;
         node = spw_tree_next(&floor->rooms, node))
        if (node->tie == ROOM && end_of(room_of(node)) > start)
            return room_of(node);
    return NULL;
}

static struct spw_stretch usable_part(const struct spw_node *gap, uint64_t alignment_bytes,
                                      struct spw_stretch avoided)
{
    uint64_t start = gap->tie, end = gap->tie + gap->key;

    if (spw_stretches_meet((struct spw_stretch){start, gap->key}, avoided)) {
        if (spw_excess(avoided.address, start) > spw_excess(end, spw_stretch_end(avoided)))
            end = avoided.address;
        else
            start = spw_stretch_end(avoided);
    }
    start = spw_align_up(start, alignment_bytes);
    return (struct spw_stretch){start, spw_excess(end, start)};
}

/* Alignment or the avoided stretch can spoil a gap, so there is a second of each kind to try. */
struct spw_stretch spw_floor_find(const struct spw_floor *floor, uint64_t size_bytes,
                                  uint64_t alignment_bytes, struct spw_stretch avoided)
{
    const struct spw_node *largest = spw_tree_last(&floor->gaps);
    const struct spw_node *const gaps[] = {
        spw_tree_ceiling(&floor->gaps, size_bytes),
        spw_tree_ceiling(&floor->gaps, size_bytes + alignment_bytes - 1), largest,
        largest ? spw_tree_floor(&floor->gaps, largest->key - 1) : NULL};
    struct spw_stretch best = {0};

    for (size_t i = 0; i < SPW_COUNT(gaps) && best.size_bytes < size_bytes; i++) {
        struct spw_stretch usable = gaps[i] ? usable_part(gaps[i], alignment_bytes, avoided) : best;

        if (usable.size_bytes > best.size_bytes)
            best = usable;
    }
    return best;
}
