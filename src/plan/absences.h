/*
 * Decides which tensors are away from the compute tier between their uses, and when they travel,
 * as if memory were paged and links carried a fluid. A seating then tries to make that come true.
 */
#ifndef SPW_PLAN_ABSENCES_H
#define SPW_PLAN_ABSENCES_H

#include "plan/seating.h"

/* Of a tensor, between one use and the next. Times are means over its bytes. */
struct spw_absence {
    uint64_t size_bytes;
    double leaves_ns;  /* after the end of the one step; 0 if it was stored before */
    double returns_ns; /* before the start of the other */
};

struct spw_absences {
    struct spw_absence *after_use;
    bool *is_away_after; /* by use: some of its tensor is, or is forced to be */
    double *start_ns;    /* by step, with the stalls; and then the iteration's end */
};

/* How much of the window, and of the links' speed, to count on. */
struct spw_assumptions {
    double room_share, speed_share;
};

/* Freeing is allowed after a failure. */
int spw_absences_init(struct spw_absences *absences, const struct spw_brief *brief);
void spw_absences_free(struct spw_absences *absences);

/* For the tensors that have no slot in the seating, and its window. */
int spw_plan_absences(const struct spw_seating *seating, struct spw_assumptions assumptions,
                      struct spw_absences *absences);

#endif
