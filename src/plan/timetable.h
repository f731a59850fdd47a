/* The two links below the compute tier through one iteration: their free time, and who took it. */
#ifndef SPW_PLAN_TIMETABLE_H
#define SPW_PLAN_TIMETABLE_H

#include "plan/absences.h"
#include "plan/calendar.h"

enum spw_way { SPW_OUTWARD, SPW_INWARD, SPW_WAYS };

/* Bytes of a tensor that travel in the gap after one of its uses. */
struct spw_booking {
    uint32_t use;
    enum spw_way way;
    int64_t period; /* counted from the step of that use */
    double bytes;
    bool is_free; /* they need no copy, but only leave or return then */
    double share; /* of the period that passes before their middle does */
};

struct spw_timetable {
    const struct spw_brief *brief;
    struct spw_calendar *calendars[SPW_WAYS]; /* one and the same for a half-duplex disk */
    double ns_per_byte[SPW_WAYS];
    double *stall_ns; /* by step */
    SPW_ARRAY(struct spw_booking) bookings;
    struct spw_calendar owned[SPW_WAYS];
};

/* Freeing is allowed after a failure, and if it is all zero. */
int spw_timetable_init(struct spw_timetable *timetable, const struct spw_brief *brief,
                       double speed_share);
void spw_timetable_free(struct spw_timetable *timetable);

/* Lengthens a stall by the time that `bytes` take one way. The other link gains that time too. */
void spw_timetable_stall(struct spw_timetable *timetable, int64_t period, enum spw_way way,
                         double bytes);

/* Stores fill a period from its start, and loads from its end. This sets the share. */
int spw_timetable_book(struct spw_timetable *timetable, struct spw_booking booking);

/* Sets all times of the absences, whose sizes are known. */
void spw_timetable_report(const struct spw_timetable *timetable, struct spw_absences *absences);

static inline double spw_bookable_bytes(const struct spw_timetable *timetable, enum spw_way way,
                                        int64_t period)
{
    return spw_free_ns(timetable->calendars[way], period) / timetable->ns_per_byte[way];
}

#endif
