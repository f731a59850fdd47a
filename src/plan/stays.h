/* A stay is a run of uses for which a tensor keeps one seat. Stays that meet in time are rivals. */
#ifndef SPW_PLAN_STAYS_H
#define SPW_PLAN_STAYS_H

#include "plan/absences.h"

/* Two stays that one step uses must not overlap at all. */
#define SPW_FORBIDDEN UINT32_MAX

struct spw_rival {
    uint32_t stay;
    uint32_t weight; /* what each byte that the two have in common costs */
};

struct spw_stay {
    uint32_t first_use, use_count;
    uint64_t size_bytes;
    /* From its arrival to its departure, and its steps within that. It may pass either end. */
    double start_ns, end_ns, first_step_ns, last_step_ns;
    bool is_porous; /* some of it was to be away between two of its uses */
    uint32_t first_rival, rival_count;
};

/* All zero is empty. */
struct spw_stays {
    SPW_ARRAY(struct spw_stay) list;
    SPW_ARRAY(struct spw_rival) rivals;
};

/*
 * Replaces what `stays` held. Each is lengthened by `slack` times the duration of its load and its
 * store. Returns 1 if there are too many rivals to weigh, or an iteration takes months.
 */
int spw_list_stays(const struct spw_seating *seating, const struct spw_absences *absences,
                   double slack, struct spw_stays *stays);
void spw_stays_free(struct spw_stays *stays);

#endif
