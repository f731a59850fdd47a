/* All that a program has reserved of the tiers. One thread at a time changes it. */
#ifndef SPW_PAGE_ESTATE_H
#define SPW_PAGE_ESTATE_H

#include "base/array.h"
#include "manager/manager.h"
#include "page/floor.h"

struct spw_estate {
    struct spw_manager *manager;
    uint64_t budget_bytes[SPW_TIERS];
    _Atomic uint64_t held_bytes[SPW_TIERS];
    /* Memory is one reservation in each tier, so that offsets have one start. */
    struct spw_reservation grounds[SPW_TIERS];
    SPW_ARRAY(struct spw_reservation) annexes; /* more of the disk */
};

/* Takes the grounds of each tier. Release it also after a failure; all zero can be. */
int spw_estate_reserve(struct spw_estate *estate, struct spw_manager *manager,
                       const uint64_t size_bytes[SPW_TIERS],
                       const uint64_t budget_bytes[SPW_TIERS]);
void spw_estate_release(struct spw_estate *estate);

/* Has the host's grounds be at least this large, without moving them. Gives -EAGAIN. */
int spw_estate_widen_host(struct spw_estate *estate, uint64_t size_bytes, uint64_t deadline_ns);

/*
 * Takes about this much more of the disk, or what is left, and adds it to a floor. Gives -EAGAIN.
 */
int spw_estate_annex(struct spw_estate *estate, uint64_t size_bytes, uint64_t deadline_ns,
                     struct spw_floor *floor, struct spw_stretch *annex);

/* Adds all that it has of a tier to a floor. */
int spw_estate_survey(const struct spw_estate *estate, enum spw_tier tier, struct spw_floor *floor);

/* An endpoint's address is its pointer, or its offset in the spill file. */
static inline uint64_t spw_address_of(struct spw_endpoint endpoint)
{
    return endpoint.tier == SPW_TIER_DISK ? endpoint.disk_offset : (uintptr_t)endpoint.memory;
}

static inline struct spw_endpoint spw_endpoint_of(enum spw_tier tier, uint64_t address)
{
    if (tier == SPW_TIER_DISK)
        return (struct spw_endpoint){tier, .disk_offset = address};
    return (struct spw_endpoint){tier, .memory = (char *)(uintptr_t)address};
}

static inline struct spw_stretch spw_reserved_stretch(const struct spw_reservation *reservation)
{
    return (struct spw_stretch){spw_address_of(reservation->start), reservation->size_bytes};
}

#endif
