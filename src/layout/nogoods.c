#include "layout/nogoods.h"

#include <stdlib.h>
#include <string.h>

/* Keeping more costs as much time to watch as it saves. */
enum { MAX_TERMS = 1 << 16 };
enum { STEPS_PER_WATCHER = 4, STEPS_PER_TERM = 2 };

#define END UINT32_MAX

static void unwatch_all(struct spw_nogoods *nogoods)
{
    for (uint32_t item = 0; item < nogoods->item_count; item++)
        nogoods->watchers[item] = END;
}

int spw_nogoods_init(struct spw_nogoods *nogoods, uint32_t item_count)
{
    nogoods->watchers = spw_allocate(item_count, sizeof *nogoods->watchers);
    if (!nogoods->watchers)
        return -ENOMEM;
    nogoods->item_count = item_count;
    unwatch_all(nogoods);
    return 0;
}

void spw_nogoods_free(struct spw_nogoods *nogoods)
{
    free(nogoods->list.items);
    free(nogoods->terms.items);
    free(nogoods->watchers);
}

static void watch(struct spw_nogoods *nogoods, uint32_t index, struct spw_term term)
{
    nogoods->list.items[index].watched = term;
    nogoods->list.items[index].next = nogoods->watchers[term.item];
    nogoods->watchers[term.item] = index;
}

/* There is room for it. */
static struct spw_term *append(struct spw_nogoods *nogoods, uint32_t term_count,
                               struct spw_term watched)
{
    uint32_t index = (uint32_t)nogoods->list.count++, first = (uint32_t)nogoods->terms.count;

    nogoods->list.items[index] = (struct spw_nogood){.first_term = first, .term_count = term_count};
    nogoods->terms.count += term_count;
    watch(nogoods, index, watched);
    return &nogoods->terms.items[first];
}

/*
 * Keeps the youngest quarter, and older ones that were of use as long as they fill half the room.
 */
static void forget_some(struct spw_nogoods *nogoods)
{
    size_t count = nogoods->list.count;

    nogoods->list.count = nogoods->terms.count = 0;
    unwatch_all(nogoods);
    for (size_t i = 0; i < count; i++) {
        struct spw_nogood old = nogoods->list.items[i];

        if (old.first_term >= MAX_TERMS / 4 * 3 ||
            (old.was_met && nogoods->terms.count < MAX_TERMS / 2))
            memmove(append(nogoods, old.term_count, old.watched),
                    &nogoods->terms.items[old.first_term],
                    old.term_count * sizeof(struct spw_term));
    }
}

struct spw_term *spw_nogoods_add(struct spw_nogoods *nogoods, uint32_t term_count,
                                 struct spw_term watched)
{
    if (nogoods->terms.count + term_count > MAX_TERMS)
        forget_some(nogoods);
    if (!SPW_ARRAY_RESERVE(&nogoods->list, 1) || !SPW_ARRAY_RESERVE(&nogoods->terms, term_count))
        return NULL;
    return append(nogoods, term_count, watched);
}

static const struct spw_term *find_unmet(const struct spw_nogoods *nogoods,
                                         const struct spw_nogood *nogood,
                                         const struct spw_trail *trail)
{
    const struct spw_term *terms = &nogoods->terms.items[nogood->first_term];
    uint32_t i = 0;

    while (i < nogood->term_count && trail->lowest[terms[i].item] >= terms[i].from)
        i++;
    trail->meter->steps += STEPS_PER_TERM * (i + 8);
    return i < nogood->term_count ? &terms[i] : NULL;
}

static const struct spw_nogood *wake_watchers(struct spw_nogoods *nogoods,
                                              const struct spw_trail *trail, uint32_t item)
{
    for (uint32_t *link = &nogoods->watchers[item]; *link != END;) {
        uint32_t index = *link;
        struct spw_nogood *nogood = &nogoods->list.items[index];

        trail->meter->steps += STEPS_PER_WATCHER;
        if (trail->lowest[item] < nogood->watched.from) {
            link = &nogood->next;
            continue;
        }
        const struct spw_term *unmet = find_unmet(nogoods, nogood, trail);
        if (!unmet) {
            nogood->was_met = true;
            return nogood;
        }
        *link = nogood->next;
        watch(nogoods, index, *unmet);
    }
    return NULL;
}

const struct spw_nogood *spw_nogoods_find(struct spw_nogoods *nogoods,
                                          const struct spw_trail *trail)
{
    const struct spw_nogood *met = NULL;

    for (size_t i = trail->risen.first_event; !met && i < trail->events.count; i++) {
        const struct spw_trail_event *event = &trail->events.items[i];

        if (event->cause == SPW_PUSHED || event->cause == SPW_REFUTED)
            met = wake_watchers(nogoods, trail, event->item);
    }
    return met;
}
