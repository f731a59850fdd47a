/*
 * Memory that a cache has borrowed of the host or the device. To programs and pools it counts as
 * free unless it is leased, and just what they come to reserve is recalled. Thread-safe.
 */
#ifndef SPW_MANAGER_LOANS_H
#define SPW_MANAGER_LOANS_H

#include <stdatomic.h>

#include "manager/tier.h"

struct spw_borrower {
    /*
     * Repays its loans that meet this memory, as far as it can by the deadline. No lock of the tier
     * is held but the one that lets recalls take turns. Nothing is lent meanwhile.
     */
    void (*recall)(struct spw_borrower *borrower, const char *memory, uint64_t size_bytes,
                   uint64_t deadline_ns);
    struct spw_borrower *next;
};

/* It stays where it is until it is repaid. */
struct spw_tier_loan {
    struct spw_reservation reservation;
    atomic_uint lease_count;       /* the borrower's to change */
    struct spw_borrower *borrower; /* NULL once that is removed */
    struct spw_tier_loan *before, *after;
    uint64_t recalled_in_turn; /* the latest; it is asked for only once in each */
};

void spw_tier_add_borrower(struct spw_tier_owner *owner, struct spw_borrower *borrower);

/* Waits for a recall that is under way. Its loans are not recalled after that. */
void spw_tier_remove_borrower(struct spw_tier_owner *owner, struct spw_borrower *borrower);

/* Like spw_tier_reserve_region(), but it takes only what is truly free, and never waits. */
int spw_tier_lend(struct spw_tier_owner *owner, struct spw_borrower *borrower,
                  const struct spw_region_request *request, struct spw_tier_loan *loan);

void spw_tier_repay(struct spw_tier_owner *owner, struct spw_tier_loan *loan);

#endif
