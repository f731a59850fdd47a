#include "layout/trail.h"

#include <stdlib.h>

enum { STEPS_PER_EVENT = 20, STEPS_PER_SCANNED = 2 };

static void record(struct spw_trail *trail, const struct spw_trail_event *event)
{
    if (trail->events.count < trail->events.capacity || SPW_ARRAY_RESERVE(&trail->events, 1))
        trail->events.items[trail->events.count++] = *event;
    else
        trail->status = -ENOMEM;
    trail->meter->steps += STEPS_PER_EVENT;
}

static void change_loads(struct spw_trail *trail, const struct spw_pending *pending,
                         uint64_t change)
{
    uint32_t first = pending->piece.first, end = pending->piece.end;

    for (uint8_t load = 0; load < pending->load_count; load++) {
        uint64_t *bytes = trail->loads[load].bytes;

        for (uint32_t section = first; section < end; section++)
            bytes[section] += change;
        trail->meter->steps += end - first;
    }
}

static void settle(struct spw_trail *trail, uint32_t index)
{
    struct spw_pending settled = trail->pending[index];

    trail->pending[index] = trail->pending[--trail->pending_count];
    trail->pending[trail->pending_count] = settled;
    change_loads(trail, &settled, -spw_pending_size(&settled));
    record(trail, &(struct spw_trail_event){.cause = SPW_SETTLED, .item = settled.item});
}

/* Moves the item up to the next offset that is aligned and free of fixed items. */
static void lift(struct spw_trail *trail, uint32_t number, uint64_t offset)
{
    const struct spw_item *item = &trail->problem->items[number];
    const struct spw_denial *denial;

    offset = spw_align(offset, item->alignment_bytes);
    while (trail->problem->has_fixed &&
           (denial = spw_obstacles_find(&trail->obstacles, number, offset))) {
        record(trail, &(struct spw_trail_event){SPW_BLOCKED, number, offset,
                                                .blocked_from = denial->from});
        offset = spw_align(denial->to, item->alignment_bytes);
    }
    trail->lowest[number] = offset;

    trail->risen.first = (uint32_t)spw_min(trail->risen.first, item->first);
    trail->risen.end = (uint32_t)spw_max(trail->risen.end, item->end);
    trail->risen.address = spw_max(trail->risen.address, offset);
    if (offset + item->size_bytes > trail->capacity_bytes)
        trail->risen.too_high = number;
}

void spw_trail_raise(struct spw_trail *trail, struct spw_trail_event event, uint64_t offset)
{
    event.old_lowest = trail->lowest[event.item];
    record(trail, &event);
    lift(trail, event.item, offset);
}

/* If the two would overlap, raises `pending` over the piece of item `by`. */
static inline bool push(struct spw_trail *trail, const struct spw_pending *pending,
                        const struct spw_piece *piece, uint32_t by)
{
    uint64_t offset = trail->lowest[pending->item], placed = trail->lowest[by];

    if (!((pending->piece.first < piece->end) & (piece->first < pending->piece.end) &
          (offset + pending->piece.from_bytes < placed + piece->to_bytes) &
          (placed + piece->from_bytes < offset + pending->piece.to_bytes)))
        return false;

    struct spw_push apart = {by, (int64_t)piece->to_bytes - (int64_t)pending->piece.from_bytes,
                             (int64_t)pending->piece.to_bytes - (int64_t)piece->from_bytes};
    spw_trail_raise(trail, (struct spw_trail_event){SPW_PUSHED, pending->item, .push = apart},
                    placed + (uint64_t)apart.over);
    return true;
}

/* Only with windows can an item be beneath a placed one, and later rise into it. */
static bool push_off_placed(struct spw_trail *trail, uint32_t number)
{
    const struct spw_item *item = &trail->problem->items[number];

    for (uint32_t k = 0; k < item->piece_count; k++) {
        struct spw_pending own = {trail->problem->pieces[item->first_piece + k], .item = number};

        trail->meter->steps += STEPS_PER_SCANNED * (trail->piece_count - trail->pending_count);
        for (uint32_t i = trail->pending_count; i < trail->piece_count; i++)
            if (push(trail, &own, &trail->pending[i].piece, trail->pending[i].item))
                return true;
    }
    return false;
}

void spw_trail_place(struct spw_trail *trail, uint32_t number)
{
    const struct spw_item *item = &trail->problem->items[number];

    if (trail->problem->has_windows && push_off_placed(trail, number))
        return;
    record(trail,
           &(struct spw_trail_event){SPW_PLACED, number, .old_lowest = trail->lowest[number]});
    trail->placed_count++;
    for (uint32_t i = trail->pending_count, left = item->piece_count; left;) {
        if (trail->pending[--i].item == number) {
            settle(trail, i);
            left--;
        }
    }
    for (uint32_t k = 0; k < item->piece_count; k++) {
        struct spw_piece piece = trail->problem->pieces[item->first_piece + k];

        trail->meter->steps += STEPS_PER_SCANNED * trail->pending_count;
        for (uint32_t i = 0; i < trail->pending_count; i++)
            push(trail, &trail->pending[i], &piece, number);
    }
}

void spw_trail_pass_fixed(struct spw_trail *trail, uint64_t address)
{
    trail->meter->steps += trail->pending_count;
    for (uint32_t i = trail->pending_count; i--;)
        if (trail->pending[i].is_fixed && spw_pending_address(trail, &trail->pending[i]) < address)
            settle(trail, i);
}

struct spw_trail_event spw_trail_undo(struct spw_trail *trail)
{
    struct spw_trail_event event = trail->events.items[--trail->events.count];

    if (event.cause == SPW_SETTLED) {
        const struct spw_pending *pending = &trail->pending[trail->pending_count++];

        change_loads(trail, pending, spw_pending_size(pending));
    } else {
        trail->lowest[event.item] = event.old_lowest;
        trail->placed_count -= event.cause == SPW_PLACED;
    }
    return event;
}

static void add_item(struct spw_trail *trail, uint32_t number)
{
    const struct spw_item *item = &trail->problem->items[number];
    bool is_fixed = item->offset_kind == SPW_OFFSET_FIXED;
    uint64_t highest = is_fixed ? item->offset_bytes : trail->capacity_bytes - item->size_bytes;

    for (uint32_t k = 0; k < item->piece_count; k++) {
        struct spw_piece piece = trail->problem->pieces[item->first_piece + k];
        struct spw_pending *pending = &trail->pending[trail->pending_count++];
        bool reaches_top = highest + piece.to_bytes >= trail->loads[0].ceiling_bytes;

        *pending =
            (struct spw_pending){piece, number, is_fixed, reaches_top ? 1 : trail->load_count};
        change_loads(trail, pending, spw_pending_size(pending));
    }
    if (is_fixed)
        trail->lowest[number] = item->offset_bytes;
    else
        lift(trail, number, 0);
}

int spw_trail_init(struct spw_trail *trail, const struct spw_problem *problem,
                   uint64_t capacity_bytes, struct spw_meter *meter)
{
    uint64_t grain = problem->grain_bytes;

    trail->problem = problem;
    trail->capacity_bytes = capacity_bytes;
    trail->meter = meter;
    trail->piece_count = spw_problem_piece_count(problem);
    trail->lowest = spw_allocate(problem->item_count, sizeof *trail->lowest);
    trail->pending = spw_allocate(trail->piece_count, sizeof *trail->pending);
    if (!trail->lowest || !trail->pending)
        return -ENOMEM;
    trail->load_count = capacity_bytes % grain ? 2 : 1;
    for (uint8_t load = 0; load < trail->load_count; load++) {
        trail->loads[load] =
            (struct spw_load){spw_allocate(problem->section_count, sizeof(uint64_t)),
                              spw_align(capacity_bytes, grain) - load * grain};
        if (!trail->loads[load].bytes)
            return -ENOMEM;
    }

    int status = spw_obstacles_init(&trail->obstacles, problem, meter);
    spw_trail_forget_risen(trail);
    for (uint32_t i = 0; !status && i < problem->item_count; i++)
        add_item(trail, i);
    trail->risen.address = spw_round_down(capacity_bytes, grain);
    return status ? status : trail->status;
}

void spw_trail_free(struct spw_trail *trail)
{
    spw_obstacles_free(&trail->obstacles);
    free(trail->lowest);
    free(trail->pending);
    free(trail->loads[0].bytes);
    free(trail->loads[1].bytes);
    free(trail->events.items);
}
