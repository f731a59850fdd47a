#include "plan/calendar.h"

#include <stdlib.h>

int spw_calendar_init(struct spw_calendar *calendar, const struct spw_brief *brief)
{
    uint32_t count = 2 * (uint32_t)brief->graph->steps.count;

    *calendar = (struct spw_calendar){count, .free_ns = spw_allocate(count, sizeof(double))};
    int status = calendar->free_ns ? spw_bitset_init(&calendar->open, count) : -ENOMEM;
    for (uint32_t step = 0; !status && step < count / 2; step++)
        spw_calendar_add(calendar, 2 * (int64_t)step + 1, (double)spw_length_ns(brief, step));
    return status;
}

void spw_calendar_free(struct spw_calendar *calendar)
{
    free(calendar->free_ns);
    spw_bitset_free(&calendar->open);
}

/* From a period to the nearest open one in that direction, or very far if none is. */
static int64_t distance_to_open(const struct spw_calendar *calendar, int64_t period, bool is_later)
{
    uint32_t (*nearest)(const struct spw_bitset *, uint32_t) =
        is_later ? spw_bitset_above : spw_bitset_below;
    uint32_t count = (uint32_t)calendar->period_count, from = (uint32_t)spw_wrap(period, count);
    uint32_t found = calendar->free_ns[from] >= 1 ? from : nearest(&calendar->open, from);
    uint32_t edge = is_later ? 0 : count - 1;

    if (found == SPW_NO_MEMBER)
        found = calendar->free_ns[edge] >= 1 ? edge : nearest(&calendar->open, edge);
    if (found == SPW_NO_MEMBER)
        return 4 * (int64_t)count;
    return spw_wrap(is_later ? (int64_t)found - from : (int64_t)from - found, count);
}

int64_t spw_first_open(const struct spw_calendar *calendar, int64_t first)
{
    return first + distance_to_open(calendar, first, true);
}

int64_t spw_last_open(const struct spw_calendar *calendar, int64_t last)
{
    return last - distance_to_open(calendar, last, false);
}

void spw_calendar_add(struct spw_calendar *calendar, int64_t period, double time_ns)
{
    uint32_t at = (uint32_t)spw_wrap(period, calendar->period_count);

    calendar->free_ns[at] += time_ns;
    (calendar->free_ns[at] >= 1 ? spw_bitset_add : spw_bitset_remove)(&calendar->open, at);
}
