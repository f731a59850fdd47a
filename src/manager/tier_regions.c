/* Reservations of no fixed size, for blocks that callers use. */
#include "base/numbers.h"
#include "base/units.h"
#include "manager/recall.h"
#include "manager/tier_inside.h"

/* The part of the arena's [*offset, end) that is aligned and in one piece. Moves on to the next. */
static uint64_t next_stretch(const struct spw_tier_owner *owner, uint64_t *offset, uint64_t end,
                             uint64_t alignment_bytes, uint64_t *start)
{
    const char *memory = owner->arena + *offset;
    uint64_t size_bytes = spw_min(end - *offset, spw_device_bytes_to_edge(owner->device, memory));
    uint64_t aligned_bytes = spw_excess(size_bytes, -(uintptr_t)memory & (alignment_bytes - 1));

    *offset += size_bytes;
    *start = *offset - aligned_bytes;
    return aligned_bytes;
}

/* Takes from the first stretch that is as large as wanted, or else from the largest. */
static int take_host_region(struct spw_tier_owner *owner, const struct spw_region_request *request,
                            uint64_t unit_bytes, struct spw_reservation *reservation)
{
    uint64_t wanted_bytes =
        spw_min(spw_max(request->block_bytes, request->wanted_bytes), request->most_bytes);
    uint64_t best_bytes = 0, best_start = 0;
    struct spw_range *best = NULL, *range = spw_ranges_fit(&owner->ranges, request->block_bytes, 1);

    for (; range && best_bytes < wanted_bytes;
         range = spw_ranges_next_free(&owner->ranges, range)) {
        uint64_t offset = spw_range_offset(range), end = offset + spw_range_bytes(range), start;

        while (offset < end) {
            uint64_t size_bytes = spw_min(
                wanted_bytes, next_stretch(owner, &offset, end, request->alignment_bytes, &start));

            if (size_bytes > best_bytes) {
                best = range;
                best_bytes = size_bytes;
                best_start = start;
            }
        }
    }
    if (best_bytes < request->block_bytes)
        return -EAGAIN;
    best_bytes = spw_round_down(best_bytes, unit_bytes);
    if (!spw_ranges_carve(&owner->ranges, best, best_start, best_bytes))
        return -ENOMEM;
    reservation->start.memory = owner->arena + best_start;
    reservation->size_bytes = best_bytes;
    return 0;
}

/* The device chooses the address, so a block may have to start this far in. */
static uint64_t device_slack(uint64_t alignment_bytes)
{
    return spw_excess(alignment_bytes, SPW_SECTOR_BYTES);
}

static int take_device_region(struct spw_tier_owner *owner,
                              const struct spw_region_request *request, uint64_t unit_bytes,
                              struct spw_reservation *reservation)
{
    uint64_t room_bytes =
        spw_round_down(spw_min(spw_tier_free_bytes(owner), request->most_bytes), SPW_SECTOR_BYTES);
    uint64_t slack_bytes = device_slack(request->alignment_bytes);

    if (request->block_bytes > spw_excess(room_bytes, slack_bytes))
        return -EAGAIN;

    uint64_t least_bytes = request->block_bytes + slack_bytes;
    uint64_t size_bytes = spw_min(spw_max(least_bytes, request->wanted_bytes), room_bytes);
    size_bytes -= (size_bytes - slack_bytes) % unit_bytes;
    int status = spw_tier_take_from_device(owner, size_bytes, &reservation->start);
    /* Others may have taken some of the GPU since the budget was set. */
    if (status == -ENOMEM && size_bytes > least_bytes) {
        size_bytes = least_bytes;
        status = spw_tier_take_from_device(owner, size_bytes, &reservation->start);
    }
    if (!status)
        reservation->size_bytes = size_bytes;
    return status;
}

int spw_tier_take_region(struct spw_tier_owner *owner, const struct spw_region_request *request,
                         uint64_t unit_bytes, struct spw_reservation *reservation)
{
    *reservation = (struct spw_reservation){.start.tier = owner->tier};
    return owner->tier == SPW_TIER_DEVICE
               ? take_device_region(owner, request, unit_bytes, reservation)
               : take_host_region(owner, request, unit_bytes, reservation);
}

int spw_tier_reserve_region(struct spw_tier_owner *owner, const struct spw_region_request *request,
                            struct spw_reservation *reservation)
{
    pthread_mutex_lock(&owner->lock);
    int status = spw_tier_take_region(owner, request, 1, reservation);
    spw_tier_count_reserved(owner, reservation->size_bytes);
    pthread_mutex_unlock(&owner->lock);
    return status;
}

int spw_tier_claim_region(struct spw_tier_owner *owner, const struct spw_region_request *request,
                          uint64_t deadline_ns, struct spw_reservation *reservation)
{
    struct spw_tier_claim claim = {.size_bytes = request->block_bytes,
                                   .region_alignment_bytes = request->alignment_bytes,
                                   .deadline_ns = deadline_ns};
    /* It takes whole blocks, so that the rest of a loan can serve the next claim. */
    uint64_t unit_bytes = spw_max(request->block_bytes, SPW_SECTOR_BYTES);
    int status;

    if (owner->tier == SPW_TIER_DEVICE)
        claim.size_bytes += device_slack(request->alignment_bytes);
    /* No recall helps a region that may not be large enough. */
    bool can_fit = claim.size_bytes <= request->most_bytes;

    pthread_mutex_lock(&owner->lock);
    do
        status = spw_tier_take_region(owner, request, unit_bytes, reservation);
    while (can_fit && spw_claim_recall(owner, &claim, status));
    spw_claim_end(owner, &claim);
    spw_tier_count_reserved(owner, reservation->size_bytes);
    pthread_mutex_unlock(&owner->lock);
    return status;
}

uint64_t spw_tier_largest_block(const struct spw_tier_owner *owner, uint64_t alignment_bytes,
                                uint64_t most_bytes)
{
    uint64_t largest_bytes = 0, start;

    if (owner->tier == SPW_TIER_DEVICE)
        return spw_excess(spw_round_down(spw_min(owner->size_bytes, most_bytes), SPW_SECTOR_BYTES),
                          device_slack(alignment_bytes));
    for (uint64_t offset = owner->staging_bytes; offset < owner->size_bytes;)
        largest_bytes = spw_max(largest_bytes, next_stretch(owner, &offset, owner->size_bytes,
                                                            alignment_bytes, &start));
    return spw_min(largest_bytes, most_bytes);
}
