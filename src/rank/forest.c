#include "rank/forest.h"

/* These bound the time of one call. */
enum { MAX_ANCESTORS_SEARCHED = 64, MAX_YOUNG_SEARCHED = 4, MAX_PARKED_AT_ONCE = 256 };

_Static_assert((int)SPW_QUEUE_HELD < SPW_QUEUES, "every queue has an entry and a bit");

static struct spw_entry *at(const struct spw_forest *forest, spw_rank rank)
{
    return spw_entry(&forest->entries, rank);
}

static unsigned queue_of(const struct spw_entry *entry)
{
    return entry->standing ? SPW_CLASSES + (unsigned)entry->standing : spw_class_of(entry->traits);
}

/* Negative if `a` was used later. */
static int64_t ticks_from(const struct spw_entry *a, const struct spw_entry *b)
{
    uint64_t ticks = ((uint64_t)b->last_use - a->last_use) & SPW_CLOCK_MASK;

    return (int64_t)ticks - (ticks > SPW_CLOCK_MASK / 2 ? (int64_t)SPW_CLOCK_MASK + 1 : 0);
}

/* Whether the child's place in its queue can stand for both. */
static bool is_one_run(const struct spw_entry *parent, const struct spw_entry *child)
{
    return parent->block && parent->standing != SPW_STRANDED && ticks_from(parent, child) > 0 &&
           queue_of(parent) == queue_of(child);
}

/* Puts it after `older`, in a queue that is not that of the parked. */
static void place(struct spw_forest *forest, spw_rank rank, spw_rank older)
{
    spw_entries_link(&forest->entries, rank, older);
    at(forest, rank)->is_parked = false;
    forest->queues_in_use |= UINT64_C(1) << queue_of(at(forest, rank));
}

/* Moves it to the end of its own queue that is nearer in time. */
static void requeue(struct spw_forest *forest, spw_rank rank)
{
    const struct spw_entry *entry = at(forest, rank), *ends = at(forest, queue_of(entry));

    spw_entries_unlink(&forest->entries, rank);
    bool is_old =
        ticks_from(at(forest, ends->newer), entry) < ticks_from(entry, at(forest, ends->older));
    place(forest, rank, is_old ? queue_of(entry) : ends->older);
}

static void leave_parent(struct spw_forest *forest, struct spw_entry *child)
{
    spw_rank rank = child->parent;
    struct spw_entry *parent = at(forest, rank);

    child->parent = 0;
    if (!rank)
        return;
    parent->children--;
    if (parent->children)
        return;
    if (!parent->block)
        spw_entries_give_back(&forest->entries, rank);
    else if (parent->is_parked)
        requeue(forest, rank);
}

/* In doubt it says yes, since a cycle would have no leaf. */
static bool may_descend_from(const struct spw_forest *forest, spw_rank rank, spw_rank ancestor)
{
    if (!at(forest, ancestor)->children)
        return rank == ancestor;
    for (unsigned i = 0; i < MAX_ANCESTORS_SEARCHED && rank && rank != ancestor; i++)
        rank = at(forest, rank)->parent;
    return rank != 0;
}

spw_rank spw_forest_add(struct spw_forest *forest, uint32_t block)
{
    spw_rank rank = spw_entries_take(&forest->entries);

    if (rank) {
        at(forest, rank)->block = block;
        forest->blocks++;
    }
    return rank;
}

void spw_forest_enter(struct spw_forest *forest, spw_rank rank, spw_rank parent)
{
    struct spw_entry *entry = at(forest, rank);

    entry->last_use = ++forest->now & SPW_CLOCK_MASK;
    if (parent && parent != entry->parent) {
        leave_parent(forest, entry);
        if (at(forest, parent)->children < SPW_MAX_CHILDREN &&
            !may_descend_from(forest, parent, rank)) {
            entry->parent = parent;
            at(forest, parent)->children++;
        }
    }
    if (entry->parent && is_one_run(at(forest, entry->parent), entry))
        spw_forest_set_aside(forest, entry->parent, SPW_QUEUE_PARKED);
    place(forest, rank, at(forest, queue_of(entry))->older);
}

void spw_forest_leave(struct spw_forest *forest, spw_rank rank)
{
    const struct spw_entry *entry = at(forest, rank), *parent = at(forest, entry->parent);

    if (!entry->is_parked && parent->is_parked && is_one_run(parent, entry)) {
        spw_entries_unlink(&forest->entries, entry->parent);
        place(forest, entry->parent, rank);
    }
    spw_entries_unlink(&forest->entries, rank);
}

void spw_forest_remove(struct spw_forest *forest, spw_rank rank)
{
    struct spw_entry *entry = at(forest, rank);

    spw_forest_leave(forest, rank);
    leave_parent(forest, entry);
    forest->blocks--;
    entry->block = 0;
    if (!entry->children)
        spw_entries_give_back(&forest->entries, rank);
}

void spw_forest_reclassify(struct spw_forest *forest, spw_rank rank, uint8_t traits)
{
    at(forest, rank)->traits = traits;
    if (!at(forest, rank)->is_parked)
        requeue(forest, rank);
}

void spw_forest_set_aside(struct spw_forest *forest, spw_rank rank, unsigned queue)
{
    spw_entries_unlink(&forest->entries, rank);
    spw_entries_link(&forest->entries, rank, at(forest, queue)->older);
    at(forest, rank)->is_parked = queue == SPW_QUEUE_PARKED;
}

spw_rank spw_forest_oldest(const struct spw_forest *forest, unsigned queue)
{
    spw_rank rank = at(forest, queue)->newer;

    return rank == queue ? 0 : rank;
}

spw_rank spw_forest_newest(const struct spw_forest *forest, unsigned queue)
{
    spw_rank rank = at(forest, queue)->older;

    return rank == queue ? 0 : rank;
}

spw_rank spw_forest_oldest_leaf(struct spw_forest *forest, unsigned queue)
{
    for (unsigned i = 0; i < MAX_PARKED_AT_ONCE; i++) {
        spw_rank rank = spw_forest_oldest(forest, queue);

        if (!rank)
            forest->queues_in_use &= ~(UINT64_C(1) << queue);
        if (!rank || !at(forest, rank)->children)
            return rank;
        spw_forest_set_aside(forest, rank, SPW_QUEUE_PARKED);
    }
    return 0;
}

spw_rank spw_forest_young_leaf(const struct spw_forest *forest, unsigned queue)
{
    spw_rank rank = at(forest, queue)->older;

    for (unsigned i = 0; i < MAX_YOUNG_SEARCHED && rank != queue; i++) {
        const struct spw_entry *entry = at(forest, rank);

        if (!entry->children && entry->last_use != (forest->now & SPW_CLOCK_MASK))
            return rank;
        rank = entry->older;
    }
    return 0;
}
