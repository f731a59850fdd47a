/*
 * A link's free time through one iteration. Period 2i is a stall before step i, which starts out
 * empty, and period 2i + 1 is the step. Periods of other iterations are numbered on, or back.
 */
#ifndef SPW_PLAN_CALENDAR_H
#define SPW_PLAN_CALENDAR_H

#include "base/bitset.h"
#include "plan/brief.h"

struct spw_calendar {
    int64_t period_count;
    double *free_ns;
    struct spw_bitset open; /* the periods that have any */
};

/* Freeing is allowed after a failure, and if it is all zero. */
int spw_calendar_init(struct spw_calendar *calendar, const struct spw_brief *brief);
void spw_calendar_free(struct spw_calendar *calendar);

/* The nearest period with free time, from this one on or back. It is very far if there is none. */
int64_t spw_first_open(const struct spw_calendar *calendar, int64_t first);
int64_t spw_last_open(const struct spw_calendar *calendar, int64_t last);

/* Adds free time to a period, or takes it if `time_ns` is negative. */
void spw_calendar_add(struct spw_calendar *calendar, int64_t period, double time_ns);

static inline int64_t spw_wrap(int64_t index, int64_t count)
{
    while (index < 0)
        index += count;
    while (index >= count)
        index -= count;
    return index;
}

static inline double spw_free_ns(const struct spw_calendar *calendar, int64_t period)
{
    return calendar->free_ns[spw_wrap(period, calendar->period_count)];
}

#endif
