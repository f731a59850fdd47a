#include "layout/conflict.h"

#include <stdlib.h>
#include <string.h>

#include "layout/symmetry.h"

enum { STEPS_PER_PREMISE = 8, STEPS_PER_SCANNED = 3 };

int spw_conflict_init(struct spw_conflict *conflict, const struct spw_trail *trail)
{
    uint32_t item_count = trail->problem->item_count;

    conflict->premises.list = spw_allocate(item_count, sizeof *conflict->premises.list);
    conflict->premises.index_of = spw_allocate(item_count, sizeof *conflict->premises.index_of);
    if (!conflict->premises.list || !conflict->premises.index_of ||
        spw_nogoods_init(&conflict->nogoods, item_count))
        return -ENOMEM;
    return spw_overload_init(&conflict->overload, trail);
}

void spw_conflict_free(struct spw_conflict *conflict)
{
    free(conflict->premises.list);
    free(conflict->premises.index_of);
    free(conflict->reasons.items);
    spw_nogoods_free(&conflict->nogoods);
    spw_overload_free(&conflict->overload);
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
        spw_assume(&conflict->premises, members[i].index, spw_excess(address, members[i].key));
    trail->meter->steps += STEPS_PER_SCANNED * trail->pending_count;
}

bool spw_conflict_find(struct spw_conflict *conflict, const struct spw_trail *trail)
{
    uint32_t item = trail->risen.too_high;
    const struct spw_nogood *nogood;

    conflict->premises.count = 0;
    conflict->is_compound = false;
    if (item != SPW_NO_ITEM) {
        spw_assume(&conflict->premises, item,
                   spw_excess(trail->capacity_bytes + 1, trail->problem->items[item].size_bytes));
    } else if (spw_overload_find(&conflict->overload, trail)) {
        explain_overload(conflict, trail);
    } else if ((nogood = spw_nogoods_find(&conflict->nogoods, trail))) {
        const struct spw_term *terms = &conflict->nogoods.terms.items[nogood->first_term];

        for (uint32_t i = 0; i < nogood->term_count; i++)
            spw_assume(&conflict->premises, terms[i].item, terms[i].from);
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
    for (uint32_t i = 0; i < conflict->premises.count; i++)
        if (conflict->premises.list[i].to != SPW_UNBOUNDED)
            return;

    struct spw_term *terms = spw_nogoods_add(&conflict->nogoods, conflict->premises.count,
                                             (struct spw_term){unmet->from, unmet->item});
    if (!terms)
        trail->status = -ENOMEM;
    for (uint32_t i = 0; terms && i < conflict->premises.count; i++)
        terms[i] =
            (struct spw_term){conflict->premises.list[i].from, conflict->premises.list[i].item};
    trail->meter->steps += STEPS_PER_PREMISE * conflict->premises.count;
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
static void explain_push(struct spw_conflict *conflict, const struct spw_trail_event *event,
                         uint64_t needed)
{
    struct spw_premise *by =
        spw_assume(&conflict->premises, event->push.by, lowered(needed, event->push.over));

    by->to = spw_min(by->to, event->old_lowest + (uint64_t)event->push.under);
    spw_assume(&conflict->premises, event->item, lowered(by->to, event->push.under));
}

/* If the conflict leans on a rise, makes it lean on the cause instead. */
static void explain_rise(struct spw_conflict *conflict, struct spw_trail *trail,
                         const struct spw_trail_event *event)
{
    struct spw_premise *premise = spw_premise_of(&conflict->premises, event->item);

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

        premise = spw_assume(&conflict->premises, reason->item, reason->from);
        premise->to = spw_min(premise->to, reason->to);
    }
    trail->meter->steps += STEPS_PER_PREMISE * (conflict->reasons.count - event->first_premise);
}

static void raise_by_premises(struct spw_conflict *conflict, struct spw_trail *trail, uint32_t item,
                              uint64_t offset)
{
    struct spw_trail_event event = {SPW_REFUTED, item, .first_premise = conflict->reasons.count};

    if (SPW_ARRAY_RESERVE(&conflict->reasons, conflict->premises.count)) {
        memcpy(&conflict->reasons.items[conflict->reasons.count], conflict->premises.list,
               conflict->premises.count * sizeof *conflict->premises.list);
        conflict->reasons.count += conflict->premises.count;
    } else {
        trail->status = -ENOMEM;
    }
    trail->meter->steps += STEPS_PER_PREMISE * conflict->premises.count;
    spw_trail_raise(trail, event, offset);
}

/* The chosen item cannot be below `choice->to` while the other premises hold. Nor can its twins. */
static void refute(struct spw_conflict *conflict, struct spw_trail *trail,
                   struct spw_premise *choice)
{
    uint32_t twins[SPW_MAX_TWINS];

    spw_skip_stacks(&conflict->premises, trail, choice);
    uint32_t twin_count = spw_enlist_twins(&conflict->premises, trail, choice, twins);
    uint64_t offset = choice->to;
    choice->to = SPW_UNBOUNDED;
    spw_trail_forget_risen(trail);
    raise_by_premises(conflict, trail, choice->item, offset);
    for (uint32_t i = 0; i < twin_count; i++)
        raise_by_premises(conflict, trail, twins[i], offset);
}

bool spw_conflict_resolve(struct spw_conflict *conflict, struct spw_trail *trail)
{
    while (trail->placed_count) {
        struct spw_trail_event event = spw_trail_undo(trail);

        if (event.cause == SPW_PLACED) {
            struct spw_premise *choice = spw_premise_of(&conflict->premises, event.item);

            if (choice && choice->to != SPW_UNBOUNDED) {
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
