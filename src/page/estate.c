#include "page/estate.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/units.h"

int spw_estate_reserve(struct spw_estate *estate, struct spw_manager *manager,
                       const uint64_t size_bytes[SPW_TIERS], const uint64_t budget_bytes[SPW_TIERS])
{
    int status = 0;

    estate->manager = manager;
    /* From the disk up, since a file is refused sooner than memory is faulted in. */
    for (enum spw_tier tier = SPW_TIERS; !status && tier--;) {
        status = spw_tier_reserve(&manager->tiers[tier], size_bytes[tier], &estate->grounds[tier]);
        estate->budget_bytes[tier] = budget_bytes[tier];
        estate->held_bytes[tier] = estate->grounds[tier].size_bytes;
    }
    return status;
}

void spw_estate_release(struct spw_estate *estate)
{
    for (size_t i = 0; i < estate->annexes.count; i++)
        spw_tier_release(&estate->manager->tiers[SPW_TIER_DISK], &estate->annexes.items[i]);
    for (int tier = 0; estate->manager && tier < SPW_TIERS; tier++)
        spw_tier_release(&estate->manager->tiers[tier], &estate->grounds[tier]);
    free(estate->annexes.items);
    *estate = (struct spw_estate){0};
}

int spw_estate_widen_host(struct spw_estate *estate, uint64_t size_bytes, uint64_t deadline_ns)
{
    struct spw_tier_owner *owner = &estate->manager->tiers[SPW_TIER_HOST];
    struct spw_reservation *grounds = &estate->grounds[SPW_TIER_HOST];
    uint64_t extra_bytes = spw_excess(size_bytes, grounds->size_bytes);

    if (!extra_bytes)
        return 0;
    /* Others may have come since the budget was set, and the headroom is not ours. */
    if (spw_tier_usage(owner).reserved_bytes + extra_bytes >
        spw_excess(owner->size_bytes, estate->manager->settings.host_headroom))
        return spw_fail(-EAGAIN, "the host tier has no %s to spare", SPW_SIZE(extra_bytes));

    int status = grounds->size_bytes ? spw_tier_extend(owner, grounds, extra_bytes, deadline_ns)
                                     : spw_tier_reserve_by(owner, size_bytes, deadline_ns, grounds);
    estate->held_bytes[SPW_TIER_HOST] = grounds->size_bytes;
    return status;
}

/* Growing by an eighth at least keeps the annexes few. */
int spw_estate_annex(struct spw_estate *estate, uint64_t size_bytes, uint64_t deadline_ns,
                     struct spw_floor *floor, struct spw_stretch *annex)
{
    struct spw_tier_owner *owner = &estate->manager->tiers[SPW_TIER_DISK];
    uint64_t held_bytes = estate->held_bytes[SPW_TIER_DISK];
    uint64_t left_bytes = spw_min(spw_excess(estate->budget_bytes[SPW_TIER_DISK], held_bytes),
                                  spw_tier_usage(owner).available_bytes);

    size_bytes = spw_min(spw_round_up(spw_max(size_bytes, held_bytes / 8), SPW_SECTOR_BYTES),
                         spw_round_down(left_bytes, SPW_SECTOR_BYTES));
    if (!size_bytes)
        return spw_fail(-EAGAIN, "the disk tier has no room beyond the program's %s",
                        SPW_SIZE(held_bytes));
    if (!SPW_ARRAY_RESERVE(&estate->annexes, 1))
        return -ENOMEM;

    struct spw_reservation *reservation = &estate->annexes.items[estate->annexes.count];
    int status = spw_tier_reserve_by(owner, size_bytes, deadline_ns, reservation);
    if (!status)
        status = spw_floor_add_plot(floor, spw_reserved_stretch(reservation));
    if (status) {
        spw_tier_release(owner, reservation);
        return status;
    }
    estate->annexes.count++;
    estate->held_bytes[SPW_TIER_DISK] += size_bytes;
    *annex = spw_reserved_stretch(reservation);
    return 0;
}

int spw_estate_survey(const struct spw_estate *estate, enum spw_tier tier, struct spw_floor *floor)
{
    int status = spw_floor_add_plot(floor, spw_reserved_stretch(&estate->grounds[tier]));

    for (size_t i = 0; !status && tier == SPW_TIER_DISK && i < estate->annexes.count; i++)
        status = spw_floor_add_plot(floor, spw_reserved_stretch(&estate->annexes.items[i]));
    return status;
}
