/*
 * The longest run of births that came in the known order stay where they are, as anchors. Any other
 * that is new, or came early, goes in after the latest anchor; one that came late lasts until then.
 * Meanwhile positions are spread out into moments, which leaves room between them.
 */
#include "learn/timeline.h"

#include <stdlib.h>

struct span {
    uint64_t first, last; /* moments; 0 if it has no place */
};

struct event {
    uint32_t life;     /* SPW_NONE if the birth needs no place */
    uint32_t previous; /* in the longest rising run that ends here */
    bool is_anchor;
    uint64_t now; /* the latest moment reached, once it is born */
};

struct merger {
    struct spw_lore *lore;
    const struct spw_episode *episode;
    struct event *events; /* by birth */
    struct span *spans;   /* by life */
    uint64_t *scratch;    /* for as many as there are lives */
};

static uint64_t moment_of(uint32_t position)
{
    return position == SPW_NONE ? 0 : (uint64_t)(position + 1) << 32;
}

static uint64_t known_moment(const struct merger *merger, uint64_t event)
{
    uint32_t life = merger->events[event].life;

    return life == SPW_NONE ? 0 : merger->spans[life].first;
}

/* Patience sorting: `ends[n]` is the event that ends a run of n + 1 at the earliest moment. */
static void find_anchors(const struct merger *merger)
{
    uint64_t *ends = merger->scratch;
    size_t longest = 0;

    for (size_t i = 0; i < merger->episode->births.count; i++) {
        size_t low = 0, high = longest;

        if (!known_moment(merger, i))
            continue;
        while (low < high) {
            size_t middle = low + (high - low) / 2;

            if (known_moment(merger, ends[middle]) < known_moment(merger, i))
                low = middle + 1;
            else
                high = middle;
        }
        merger->events[i].previous = low ? (uint32_t)ends[low - 1] : SPW_NONE;
        ends[low] = i;
        longest += low == longest;
    }
    for (uint32_t i = longest ? (uint32_t)ends[longest - 1] : SPW_NONE; i != SPW_NONE;
         i = merger->events[i].previous)
        merger->events[i].is_anchor = true;
}

static void place_events(const struct merger *merger, bool replaces)
{
    size_t count = merger->episode->births.count;
    uint64_t now = 0;

    for (size_t i = 0; i < count; i++) {
        struct event *event = &merger->events[i];
        uint64_t known = known_moment(merger, i);

        if (event->is_anchor)
            now = known;
        else if (event->life != SPW_NONE && (replaces || !known || known > now))
            merger->spans[event->life].first = ++now;
        event->now = now;
    }
    for (size_t i = 0; i < count; i++) {
        if (merger->events[i].life == SPW_NONE)
            continue;
        struct span *span = &merger->spans[merger->events[i].life];
        uint64_t last = merger->events[merger->episode->births.items[i].births_at_death - 1].now;

        span->last = replaces ? last : spw_max(span->last, last);
    }
}

static int by_moment(const void *a, const void *b)
{
    return spw_compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* That of the latest birth up to this moment. Before the first it wraps round to SPW_NONE. */
static uint32_t position_at(const uint64_t *births, uint32_t count, uint64_t moment)
{
    uint32_t low = 0;

    for (uint32_t high = count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (births[middle] <= moment)
            low = middle + 1;
        else
            high = middle;
    }
    return low - 1;
}

static bool renumber(const struct merger *merger)
{
    struct spw_lore *lore = merger->lore;
    uint64_t *births = merger->scratch;
    uint32_t count = 0;
    bool changed = false;

    for (size_t i = 0; i < lore->lives.count; i++)
        if (merger->spans[i].first)
            births[count++] = merger->spans[i].first;
    qsort(births, count, sizeof *births, by_moment);
    for (size_t i = 0; i < lore->lives.count; i++) {
        struct spw_life *life = &lore->lives.items[i];
        uint32_t first = position_at(births, count, merger->spans[i].first);
        uint32_t last = position_at(births, count, merger->spans[i].last);

        changed |= first != life->first || last != life->last;
        life->first = first;
        life->last = last;
    }
    lore->position_count = count;
    return changed;
}

static void list_events(const struct merger *merger)
{
    const struct spw_lore *lore = merger->lore;

    for (size_t i = 0; i < lore->lives.count; i++)
        merger->spans[i] = (struct span){moment_of(lore->lives.items[i].first),
                                         moment_of(lore->lives.items[i].last)};
    for (size_t i = 0; i < merger->episode->births.count; i++) {
        uint32_t life = lore->episode_lives.items[i];
        bool needs_place = life != SPW_NONE && merger->episode->births.items[i].size_bytes &&
                           !lore->lives.items[life].outlasts;

        merger->events[i].life = needs_place ? life : SPW_NONE;
    }
}

int spw_timeline_merge(struct spw_lore *lore, const struct spw_episode *episode, bool replaces,
                       bool *changed)
{
    struct merger merger = {
        .lore = lore,
        .episode = episode,
        .events = spw_allocate(episode->births.count, sizeof *merger.events),
        .spans = spw_allocate(lore->lives.count, sizeof *merger.spans),
        .scratch = spw_allocate(lore->lives.count, sizeof *merger.scratch),
    };
    int status = merger.events && merger.spans && merger.scratch ? 0 : -ENOMEM;

    if (!status) {
        list_events(&merger);
        find_anchors(&merger);
        place_events(&merger, replaces);
        *changed = renumber(&merger);
    }
    free(merger.scratch);
    free(merger.spans);
    free(merger.events);
    return status;
}
