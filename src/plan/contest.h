/* Keeps the best of the drafts that the planner tries. */
#ifndef SPW_PLAN_CONTEST_H
#define SPW_PLAN_CONTEST_H

#include "plan/draft.h"
#include "plan/short_lived.h"

struct spw_contest {
    const struct spw_brief *brief;
    uint64_t deadline_ns;
    uint64_t entered_ns, entry_ns; /* when the latest entry was judged, and how long it took */
    struct spw_short_lived layouts[SPW_STATICS];
    /* The leader. There is none while its schedule has no graph. */
    struct spw_schedule schedule;
    struct spw_seating seating;
    struct spw_stowage stowage;
    uint64_t iteration_ns, cost_ns;
    uint64_t least_window_bytes;            /* of all that have led */
    uint64_t latest_cost_ns;                /* of the latest entry; UINT64_MAX if it did not fit */
    uint64_t least_needed_bytes[SPW_TIERS]; /* of tight drafts that only this tier stopped */
};

/* Freeing is allowed after a failure. */
int spw_contest_init(struct spw_contest *contest, const struct spw_brief *brief);
void spw_contest_free(struct spw_contest *contest);

/* Drafts and simulates the entry, which may be the leader's own seating. */
int spw_contest_enter(struct spw_contest *contest, const struct spw_seating *seating,
                      struct spw_stowage stowage);

/* Whether there is time for more entries. */
bool spw_contest_is_open(const struct spw_contest *contest);

static inline bool spw_contest_has_leader(const struct spw_contest *contest)
{
    return contest->schedule.graph != NULL;
}

#endif
