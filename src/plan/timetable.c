#include "plan/timetable.h"

#include <math.h>
#include <stdlib.h>

int spw_timetable_init(struct spw_timetable *timetable, const struct spw_brief *brief,
                       double speed_share)
{
    const struct spw_machine *machine = brief->machine;
    const enum spw_link links[SPW_WAYS] = {spw_store_link(machine), spw_load_link(machine)};
    bool is_shared = machine->compute_tier == SPW_TIER_HOST && machine->is_half_duplex;

    *timetable = (struct spw_timetable){
        .brief = brief, .stall_ns = spw_allocate(brief->graph->steps.count + 1, sizeof(double))};
    int status = timetable->stall_ns ? 0 : -ENOMEM;
    for (int way = 0; !status && way < SPW_WAYS; way++) {
        timetable->calendars[way] = &timetable->owned[is_shared ? 0 : way];
        timetable->ns_per_byte[way] = 1e9 / speed_share / (double)machine->bytes_per_s[links[way]];
        status = spw_calendar_init(&timetable->owned[way], brief);
    }
    return status;
}

void spw_timetable_free(struct spw_timetable *timetable)
{
    for (int way = 0; way < SPW_WAYS; way++)
        spw_calendar_free(&timetable->owned[way]);
    free(timetable->bookings.items);
    free(timetable->stall_ns);
}

static int64_t period_count(const struct spw_timetable *timetable)
{
    return timetable->owned[0].period_count;
}

void spw_timetable_stall(struct spw_timetable *timetable, int64_t period, enum spw_way way,
                         double bytes)
{
    double time_ns = 1 + bytes * timetable->ns_per_byte[way];

    timetable->stall_ns[spw_wrap(period, period_count(timetable)) / 2] += time_ns;
    for (int each = 0; each < SPW_WAYS; each++)
        spw_calendar_add(&timetable->owned[each], period, time_ns);
}

static double length_ns(const struct spw_timetable *timetable, int64_t period)
{
    int64_t at = spw_wrap(period, period_count(timetable));

    return at % 2 ? (double)spw_length_ns(timetable->brief, (uint32_t)(at / 2))
                  : timetable->stall_ns[at / 2];
}

static int64_t period_of_use(const struct spw_timetable *timetable, uint32_t use)
{
    return 2 * (int64_t)timetable->brief->gaps[use].step + 1;
}

int spw_timetable_book(struct spw_timetable *timetable, struct spw_booking booking)
{
    struct spw_calendar *calendar = timetable->calendars[booking.way];
    int64_t period = period_of_use(timetable, booking.use) + booking.period;
    double time_ns = booking.bytes * timetable->ns_per_byte[booking.way], free_share = 1;

    if (!booking.is_free) {
        free_share = (spw_free_ns(calendar, period) - time_ns / 2) / length_ns(timetable, period);
        spw_calendar_add(calendar, period, -time_ns);
    }
    booking.share = booking.way == SPW_OUTWARD ? 1 - free_share : free_share;
    return SPW_ARRAY_PUSH(&timetable->bookings, booking);
}

/* When a period of this iteration or another starts. */
static double time_of(const struct spw_timetable *timetable, const double *start_ns, int64_t period)
{
    int64_t count = period_count(timetable), at = spw_wrap(period, count);
    int64_t laps = (period - at) / count;

    return start_ns[at / 2] - (at % 2 ? 0 : timetable->stall_ns[at / 2]) +
           (double)laps * start_ns[count / 2];
}

void spw_timetable_report(const struct spw_timetable *timetable, struct spw_absences *absences)
{
    const struct spw_brief *brief = timetable->brief;
    double *start_ns = absences->start_ns, stalled_ns = 0;

    for (size_t step = 0; step <= brief->graph->steps.count; step++) {
        stalled_ns += timetable->stall_ns[step];
        start_ns[step] = (double)brief->start_ns[step] + stalled_ns;
    }
    for (size_t i = 0; i < timetable->bookings.count; i++) {
        const struct spw_booking *booking = &timetable->bookings.items[i];
        struct spw_absence *absence = &absences->after_use[booking->use];
        int64_t used = period_of_use(timetable, booking->use), period = used + booking->period;
        int64_t next_used = 2 * (int64_t)spw_next_step(brief, booking->use) + 1;
        double weight = booking->bytes / (double)absence->size_bytes;
        double at_ns =
            time_of(timetable, start_ns, period) + booking->share * length_ns(timetable, period);

        if (booking->way == SPW_OUTWARD)
            absence->leaves_ns += weight * fmax(0, at_ns - time_of(timetable, start_ns, used + 1));
        else
            absence->returns_ns += weight * (time_of(timetable, start_ns, next_used) - at_ns);
    }
}
