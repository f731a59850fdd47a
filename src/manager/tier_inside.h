/* What the files of a tier's owner share. Every call needs its lock. */
#ifndef SPW_MANAGER_TIER_INSIDE_H
#define SPW_MANAGER_TIER_INSIDE_H

#include "manager/tier.h"

/* On the host. Its note is the loan that has it, or 0. */
static inline struct spw_range *spw_tier_range_of(const struct spw_tier_owner *owner,
                                                  const struct spw_reservation *reservation)
{
    return spw_ranges_find(&owner->ranges, (uint64_t)(reservation->start.memory - owner->arena));
}

/* The most that one reservation could take with no recall. */
static inline uint64_t spw_tier_free_bytes(const struct spw_tier_owner *owner)
{
    return owner->tier == SPW_TIER_DEVICE
               ? owner->size_bytes - owner->reserved_bytes - owner->lending.borrowed_bytes
               : spw_ranges_largest(&owner->ranges);
}

/* Taking and putting back count nothing, neither as reserved nor as lent. */
int spw_tier_take_from_device(struct spw_tier_owner *owner, uint64_t size_bytes,
                              struct spw_endpoint *start);

/* Its size is a multiple of `unit_bytes`, but for what the device needs to align it. */
int spw_tier_take_region(struct spw_tier_owner *owner, const struct spw_region_request *request,
                         uint64_t unit_bytes, struct spw_reservation *reservation);

void spw_tier_put_back(struct spw_tier_owner *owner, struct spw_reservation *reservation);

void spw_tier_count_reserved(struct spw_tier_owner *owner, uint64_t size_bytes);

#endif
