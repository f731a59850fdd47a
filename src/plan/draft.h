/* Makes a whole schedule of a seating. */
#ifndef SPW_PLAN_DRAFT_H
#define SPW_PLAN_DRAFT_H

#include "plan/homes.h"

/* How to divide a host that lies between the device and the disk. Homes take the rest. */
struct spw_stowage {
    double spill_share;    /* of the most that short-lived parts would need at once */
    uint64_t buffer_bytes; /* for what is on its way to or from the disk; 0 to use only staging */
    bool spares_disk;      /* what is on the disk already is the first to leave the host */
    enum spw_preference preference;
    /* Takes the least of the lowest tier, whatever its budget, and at any cost in speed. */
    bool is_tight;
};

extern const struct spw_stowage spw_tight_stowage;

/*
 * Returns 1 if it does not fit. Then, unless it is a loose stowage that found the host too small,
 * the schedule's segments say how much it needs. It must be freed whatever the result.
 */
int spw_draft(const struct spw_seating *seating, struct spw_stowage stowage,
              struct spw_schedule *schedule);

/* The first tier whose budget the schedule exceeds, or SPW_TIER_CALLER. */
enum spw_tier spw_overfull_tier(const struct spw_schedule *schedule,
                                const struct spw_machine *machine);

#endif
