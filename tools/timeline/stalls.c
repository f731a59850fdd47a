#include "timeline/stalls.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static void count_copy(struct stalls *stalls, const struct event *copy)
{
    struct stall *items = stalls->list.items;
    size_t first = 0;

    for (size_t end = stalls->list.count; first < end;) {
        size_t middle = first + (end - first) / 2;

        if (items[middle].end_ns <= copy->start_ns)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; i < stalls->list.count && items[i].start_ns < copy->end_ns; i++)
        items[i].busy_ns[event_link(copy)] +=
            spw_min(items[i].end_ns, copy->end_ns) - spw_max(items[i].start_ns, copy->start_ns);
}

int stalls_find(const struct recording *recording, struct stalls *stalls)
{
    const struct event *events = recording->events.items;
    uint64_t idle_ns = 0;

    *stalls = (struct stalls){0};
    for (size_t i = 0; i < recording->events.count; i++) {
        if (events[i].kind != SPW_EVENT_STEP)
            continue;
        if (events[i].start_ns > idle_ns &&
            SPW_ARRAY_PUSH(&stalls->list,
                           (struct stall){idle_ns, events[i].start_ns, events[i].index,
                                          events[i].iteration, .busy_ns = {0}}))
            return -ENOMEM;
        idle_ns = events[i].end_ns;
    }
    for (size_t i = 0; i < recording->events.count; i++)
        if (events[i].kind == SPW_EVENT_COPY)
            count_copy(stalls, &events[i]);
    return 0;
}

/* Of equals it takes the first, as the disk may well be at work on something that is due later. */
enum spw_link stall_link(const struct stall *stall)
{
    enum spw_link busiest = 0;

    for (enum spw_link link = 1; link < SPW_LINKS; link++)
        busiest = stall->busy_ns[link] > stall->busy_ns[busiest] ? link : busiest;
    return stall->busy_ns[busiest] ? busiest : SPW_LINKS;
}

static int longest_first(const void *left, const void *right)
{
    const struct stall *a = left, *b = right;
    int order = spw_compare(stall_ns(b), stall_ns(a));

    return order ? order : spw_compare(a->step, b->step);
}

void stalls_rank(struct stalls *stalls, uint64_t iteration_count)
{
    uint64_t first_timed = iteration_count > 1, last_timed = spw_max(iteration_count, 3) - 2;
    struct stall *items = stalls->list.items;
    size_t worst_first = 0, worst_count = 0;
    uint64_t worst_ns = 0;

    for (size_t first = 0, end = 0; first < stalls->list.count; first = end) {
        uint64_t iteration = items[first].iteration, total_ns = 0;

        for (; end < stalls->list.count && items[end].iteration == iteration; end++)
            total_ns += stall_ns(&items[end]);
        if (iteration >= first_timed && iteration <= last_timed && total_ns > worst_ns) {
            worst_ns = total_ns;
            worst_first = first;
            worst_count = end - first;
        }
    }
    stalls->list.count = worst_count;
    if (worst_count) {
        memmove(items, items + worst_first, worst_count * sizeof *items);
        qsort(items, worst_count, sizeof *items, longest_first);
    }
}
