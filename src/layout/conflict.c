#include "layout/conflict.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TWINS = 64, STEPS_PER_PREMISE = 8, STEPS_PER_SCANNED = 3 };

#define UNBOUNDED UINT64_MAX

int spw_conflict_init(struct spw_conflict *conflict, const struct spw_trail *trail)
{
    uint32_t item_count = trail->problem->item_count;

    conflict->premises = spw_allocate(item_count, sizeof *conflict->premises);
    conflict->index_of = spw_allocate(item_count, sizeof *conflict->index_of);
    if (!conflict->premises || !conflict->index_of ||
        spw_nogoods_init(&conflict->nogoods, item_count))
        return -ENOMEM;
    return spw_overload_init(&conflict->overload, trail);
}

void spw_conflict_free(struct spw_conflict *conflict)
{
    free(conflict->premises);
    free(conflict->index_of);
    free(conflict->reasons.items);
    spw_nogoods_free(&conflict->nogoods);
    spw_overload_free(&conflict->overload);
}

static struct spw_premise *find(const struct spw_conflict *conflict, uint32_t item)
{
    uint32_t index = conflict->index_of[item];

    return index < conflict->count && conflict->premises[index].item == item
               ? &conflict->premises[index]
               : NULL;
}

/* Adds that an item is at `from` or above. */
static struct spw_premise *assume(struct spw_conflict *conflict, uint32_t item, uint64_t from)
{
    struct spw_premise *premise = find(conflict, item);

    if (!premise) {
        conflict->index_of[item] = conflict->count;
        premise = &conflict->premises[conflict->count++];
        *premise = (struct spw_premise){0, UNBOUNDED, item};
    }
    premise->from = spw_max(premise->from, from);
    return premise;
}

/* `offset` - `change`, or 0 if that is negative. */
static uint64_t lowered(uint64_t offset, int64_t change)
{
    return change < 0 ? offset + (uint64_t)-change : spw_excess(offset, (uint64_t)change);
}

static void explain_overload(struct spw_conflict *conflict, const struct spw_trail *trail)
{
    const struct spw_overload *overload = &conflict->overload;
    struct spw_keyed *members = overload->below;
    uint64_t total_bytes = 0;
    uint32_t count = 0;

    for (uint32_t i = 0; i < trail->pending_count; i++) {
        const struct spw_pending *pending = &trail->pending[i];

        if (pending->piece.first <= overload->section && overload->section < pending->piece.end &&
            overload->load < pending->load_count &&
            spw_pending_address(trail, pending) >= overload->address) {
            total_bytes += spw_pending_size(pending);
            if (!pending->is_fixed)
                members[count++] = (struct spw_keyed){pending->piece.from_bytes, pending->item};
        }
    }
    /* They overload the section from any address above this one. */
    uint64_t address = spw_excess(trail->loads[overload->load].ceiling_bytes + 1, total_bytes);
    for (uint32_t i = 0; i < count; i++)
        assume(conflict, members[i].index, spw_excess(address, members[i].key));
    trail->meter->steps += STEPS_PER_SCANNED * trail->pending_count;
}

bool spw_conflict_find(struct spw_conflict *conflict, const struct spw_trail *trail)
{
    uint32_t item = trail->risen.too_high;
    const struct spw_nogood *nogood;

    conflict->count = 0;
    conflict->is_compound = false;
    if (item != SPW_NO_ITEM) {
        assume(conflict, item,
               spw_excess(trail->capacity_bytes + 1, trail->problem->items[item].size_bytes));
    } else if (spw_overload_find(&conflict->overload, trail)) {
        explain_overload(conflict, trail);
    } else if ((nogood = spw_nogoods_find(&conflict->nogoods, trail))) {
        const struct spw_term *terms = &conflict->nogoods.terms.items[nogood->first_term];

        for (uint32_t i = 0; i < nogood->term_count; i++)
            assume(conflict, terms[i].item, terms[i].from);
    } else {
        return false;
    }
    return true;
}

/* A nogood cannot say that a placed item is low enough, which conflicts with windows do. */
static void remember(struct spw_conflict *conflict, struct spw_trail *trail,
                     const struct spw_premise *unmet)
{
    conflict->is_compound = false;
    for (uint32_t i = 0; i < conflict->count; i++)
        if (conflict->premises[i].to != UNBOUNDED)
            return;

    struct spw_term *terms = spw_nogoods_add(&conflict->nogoods, conflict->count,
                                             (struct spw_term){unmet->from, unmet->item});
    if (!terms)
        trail->status = -ENOMEM;
    for (uint32_t i = 0; terms && i < conflict->count; i++)
        terms[i] = (struct spw_term){conflict->premises[i].from, conflict->premises[i].item};
    trail->meter->steps += STEPS_PER_PREMISE * conflict->count;
}

/* The least offset that the item's alignment would round up to `from` or beyond. */
static uint64_t before_rounding(const struct spw_item *item, uint64_t from)
{
    return spw_excess(spw_align(from, item->alignment_bytes) + 1, item->alignment_bytes);
}

/*
 * The item had to be at `needed` or above. That follows if the placed one is high enough to push it
 * there, and too low for it to fit beneath.
 */
static void explain_push(struct spw_conflict *conflict, const struct spw_event *event,
                         uint64_t needed)
{
    struct spw_premise *by = assume(conflict, event->push.by, lowered(needed, event->push.over));

    by->to = spw_min(by->to, event->old_lowest + (uint64_t)event->push.under);
    assume(conflict, event->item, lowered(by->to, event->push.under));
}

/* If the conflict leans on a rise, makes it lean on the cause instead. */
static void explain_rise(struct spw_conflict *conflict, struct spw_trail *trail,
                         const struct spw_event *event)
{
    struct spw_premise *premise = find(conflict, event->item);

    if (!premise || premise->from <= event->old_lowest)
        return;
    if (event->cause == SPW_PUSHED && conflict->is_compound)
        remember(conflict, trail, premise);

    uint64_t needed = before_rounding(&trail->problem->items[event->item], premise->from);
    premise->from = event->cause == SPW_BLOCKED ? event->blocked_from : 0;
    if (event->cause == SPW_PUSHED)
        explain_push(conflict, event, needed);
    if (event->cause != SPW_REFUTED)
        return;
    conflict->is_compound = true;
    for (size_t i = event->first_premise; i < conflict->reasons.count; i++) {
        const struct spw_premise *reason = &conflict->reasons.items[i];

        premise = assume(conflict, reason->item, reason->from);
        premise->to = spw_min(premise->to, reason->to);
    }
    trail->meter->steps += STEPS_PER_PREMISE * (conflict->reasons.count - event->first_premise);
}

/* Whether the item lives within the chosen one's lifetime, and is sure to be no lower than `floor`.
 */
static bool is_stacked(const struct spw_trail *trail, uint32_t number,
                       const struct spw_item *chosen, uint64_t floor)
{
    const struct spw_item *item = &trail->problem->items[number];

    return item->first >= chosen->first && item->end <= chosen->end &&
           trail->lowest[number] >= floor;
}

/*
 * Lying on items that live within its own lifetime is no way out for the chosen one: it could sink
 * beneath them, which has just failed. So it must lie on one that sticks out. This is what spares
 * the search every order of a stack.
 */
static void skip_stacks(struct spw_conflict *conflict, const struct spw_trail *trail,
                        struct spw_premise *choice)
{
    const struct spw_item *items = trail->problem->items, *chosen = &items[choice->item];
    uint64_t floor = spw_align(choice->from, chosen->alignment_bytes);
    uint64_t way_out = trail->capacity_bytes + 1;

    if (!spw_item_can_sink(trail->problem, chosen) ||
        spw_obstacles_meet(&trail->obstacles, choice->item))
        return;
    for (uint32_t i = 0; i < conflict->count; i++) {
        uint32_t other = conflict->premises[i].item;

        if (SPW_MEET(&items[other], chosen) && !is_stacked(trail, other, chosen, floor))
            way_out = spw_min(way_out, trail->lowest[other] + items[other].size_bytes);
    }
    if (way_out <= choice->to)
        return;

    choice->to = way_out;
    for (uint32_t i = 0; i < conflict->count; i++) {
        uint32_t other = conflict->premises[i].item;

        if (SPW_MEET(&items[other], chosen))
            assume(conflict, other,
                   is_stacked(trail, other, chosen, floor)
                       ? floor
                       : spw_excess(way_out, items[other].size_bytes));
    }
}

static void raise_by_premises(struct spw_conflict *conflict, struct spw_trail *trail, uint32_t item,
                              uint64_t offset)
{
    struct spw_event event = {SPW_REFUTED, item, .first_premise = conflict->reasons.count};

    if (SPW_ARRAY_RESERVE(&conflict->reasons, conflict->count)) {
        memcpy(&conflict->reasons.items[conflict->reasons.count], conflict->premises,
               conflict->count * sizeof *conflict->premises);
        conflict->reasons.count += conflict->count;
    } else {
        trail->status = -ENOMEM;
    }
    trail->meter->steps += STEPS_PER_PREMISE * conflict->count;
    spw_trail_raise(trail, event, offset);
}

static bool have_one_lifetime(const struct spw_item *a, const struct spw_item *b)
{
    return a->first == b->first && a->end == b->end;
}

/* The items that could change places with this one in any layout, and can now go as low. */
static uint32_t find_twins(const struct spw_trail *trail, uint32_t number,
                           uint32_t twins[MAX_TWINS])
{
    const struct spw_item *items = trail->problem->items, *item = &items[number];
    uint32_t count = 0, other = number;

    if (trail->problem->has_windows || item->piece_count > 1)
        return 0;
    while (other && have_one_lifetime(&items[other - 1], item))
        other--;
    for (; other < trail->problem->item_count && have_one_lifetime(&items[other], item); other++)
        if (other != number && count < MAX_TWINS && items[other].piece_count == 1 &&
            items[other].size_bytes == item->size_bytes &&
            items[other].alignment_bytes == item->alignment_bytes &&
            trail->lowest[other] == trail->lowest[number])
            twins[count++] = other;
    return count;
}

/* The chosen item cannot be below `choice->to` while the other premises hold. Nor can its twins. */
static void refute(struct spw_conflict *conflict, struct spw_trail *trail,
                   struct spw_premise *choice)
{
    uint32_t twins[MAX_TWINS], twin_count = find_twins(trail, choice->item, twins);

    skip_stacks(conflict, trail, choice);
    for (uint32_t i = 0; i < twin_count; i++)
        choice->from = spw_max(choice->from, assume(conflict, twins[i], 0)->from);
    for (uint32_t i = 0; i < twin_count; i++)
        assume(conflict, twins[i], choice->from);

    uint64_t offset = choice->to;
    choice->to = UNBOUNDED;
    spw_trail_forget_risen(trail);
    raise_by_premises(conflict, trail, choice->item, offset);
    for (uint32_t i = 0; i < twin_count; i++)
        raise_by_premises(conflict, trail, twins[i], offset);
}

bool spw_conflict_resolve(struct spw_conflict *conflict, struct spw_trail *trail)
{
    while (trail->placed_count) {
        struct spw_event event = spw_trail_undo(trail);

        if (event.cause == SPW_PLACED) {
            struct spw_premise *choice = find(conflict, event.item);

            if (choice && choice->to != UNBOUNDED) {
                refute(conflict, trail, choice);
                return true;
            }
        } else if (event.cause != SPW_SETTLED) {
            explain_rise(conflict, trail, &event);
        }
        if (event.cause == SPW_REFUTED)
            conflict->reasons.count = event.first_premise;
    }
    return false;
}
