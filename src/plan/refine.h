/*
 * Seatings made in two passes: absences as if memory were paged, and then seats that allow them.
 * The first counts on a machine that is a little smaller and slower than the real one, which leaves
 * slack for the second. No amount of slack suits every program, so it is found by trial.
 */
#ifndef SPW_PLAN_REFINE_H
#define SPW_PLAN_REFINE_H

#include "plan/contest.h"
#include "plan/usher.h"

enum { SPW_KNOBS = 6 };

/* Each is from 0 to 1. */
struct spw_knobs {
    double values[SPW_KNOBS];
};

struct spw_refinery {
    struct spw_seating start, seating;
    struct spw_absences absences;
    struct spw_stays stays;
    struct spw_knobs best;
    uint64_t best_cost_ns; /* of those, which need not lead the contest */
    bool has_begun;
    bool is_closed; /* the program is too tight or too dense for this */
};

/* Freeing is allowed after a failure. */
int spw_refinery_init(struct spw_refinery *refinery, struct spw_contest *contest);
void spw_refinery_free(struct spw_refinery *refinery);

/* Tries the usual settings, or else some near the best. */
int spw_enter_refined(struct spw_contest *contest, struct spw_refinery *refinery,
                      struct spw_random *random);

#endif
