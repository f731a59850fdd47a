/*
 * Making room for a reservation by recalling loans. Every call needs the owner's lock:
 *
 *     do
 *         status = take(...);
 *     while (spw_claim_recall(owner, &claim, status));
 *     spw_claim_end(owner, &claim);
 */
#ifndef SPW_MANAGER_RECALL_H
#define SPW_MANAGER_RECALL_H

#include "manager/loans.h"

struct spw_tier_claim {
    uint64_t size_bytes, deadline_ns;
    /* On the host, at most one of these is set. */
    uint64_t region_alignment_bytes; /* of room that must lie in one registered piece */
    struct spw_range *extended;      /* which the room must follow */
};

/*
 * After an attempt to take the room has ended with `status`: recalls what is in its way, and tells
 * whether another attempt is worthwhile. It drops the lock meanwhile. From the first recall until
 * the claim ends, nothing is lent.
 */
bool spw_claim_recall(struct spw_tier_owner *owner, const struct spw_tier_claim *claim, int status);

void spw_claim_end(struct spw_tier_owner *owner, const struct spw_tier_claim *claim);

/* The most that one reservation could take, if every loan without a lease were repaid. */
uint64_t spw_claimable_bytes(const struct spw_tier_owner *owner);

#endif
