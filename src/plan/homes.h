/* Chooses where const, state and output tensors are at home. */
#ifndef SPW_PLAN_HOMES_H
#define SPW_PLAN_HOMES_H

#include "plan/moves.h"

/* Which tensors get the homes in a tier that cannot hold them all. */
enum spw_preference {
    SPW_SAVE_WRITES, /* those that would cost most traffic, with writes counting double */
    SPW_SAVE_READS,  /* the same with writes counting half, for where they have a link to spare */
    SPW_FILL_TIGHTLY /* those that fill it best, whatever that does to speed */
};

static inline enum spw_preference spw_usual_preference(const struct spw_machine *machine)
{
    return machine->is_half_duplex ? SPW_SAVE_WRITES : SPW_SAVE_READS;
}

/* Whether this tensor has no choice but to stay put in the compute tier. */
bool spw_must_stay(const struct spw_brief *brief, uint32_t tensor);

/* Settles those of them that persist, and what steps can use where the caller keeps it. */
void spw_settle_bound_homes(struct spw_seating *seating);

/* Settles tensors within `room_bytes` of the compute tier. */
int spw_settle_homes(struct spw_seating *seating, uint64_t room_bytes,
                     enum spw_preference preference);

/*
 * Settles all that are above some size, the least for which they fit `room_bytes`. Returns 1 if
 * that is none of them, or all.
 */
int spw_settle_giants(struct spw_seating *seating, uint64_t room_bytes);

/*
 * Lists all homes in the schedule, and adds those below the compute tier to its segments. The host
 * takes `host_bytes` of them. The lowest tier takes all that is left, even beyond its budget.
 */
int spw_list_homes(const struct spw_seating *seating, const struct spw_moves *moves,
                   uint64_t host_bytes, enum spw_preference preference,
                   struct spw_schedule *schedule);

#endif
