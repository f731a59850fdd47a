#include "manager/tier.h"

#include "base/numbers.h"
#include "base/units.h"
#include "host/memory.h"

int spw_tier_open(struct spw_tier_owner *owner)
{
    pthread_mutex_init(&owner->lock, NULL);
    return owner->tier == SPW_TIER_DEVICE ? 0 : spw_ranges_init(&owner->ranges, owner->size_bytes);
}

void spw_tier_close(struct spw_tier_owner *owner)
{
    spw_ranges_free(&owner->ranges);
}

static uint64_t available_bytes(const struct spw_tier_owner *owner)
{
    return owner->tier == SPW_TIER_DEVICE ? owner->size_bytes - owner->reserved_bytes
                                          : spw_ranges_largest(&owner->ranges);
}

static int take_from_device(struct spw_tier_owner *owner, uint64_t size_bytes,
                            struct spw_endpoint *start)
{
    bool emulated = spw_device_info(owner->device)->kind == SPW_DEVICE_EMULATED;
    int status = emulated ? spw_memory_check("device.size", size_bytes) : 0;
    void *memory = NULL;

    if (!status)
        status = spw_device_allocate(owner->device, size_bytes, &memory);
    start->memory = memory;
    return status;
}

static int take(struct spw_tier_owner *owner, uint64_t size_bytes, struct spw_endpoint *start)
{
    uint64_t offset;

    if (size_bytes > available_bytes(owner))
        return spw_fail(-EAGAIN, "the %s tier has room for %s now, and %s is needed",
                        spw_tier_names[owner->tier], SPW_SIZE(available_bytes(owner)),
                        SPW_SIZE(size_bytes));
    if (owner->tier == SPW_TIER_DEVICE)
        return take_from_device(owner, size_bytes, start);

    int status = spw_ranges_take(&owner->ranges, size_bytes, &offset);
    if (status)
        return status;
    if (owner->tier == SPW_TIER_HOST) {
        start->memory = owner->arena + offset;
        return 0;
    }
    start->disk_offset = offset;
    status = spw_spill_file_grow(owner->file, offset + size_bytes);
    if (status)
        spw_ranges_give(&owner->ranges, offset, size_bytes);
    return status;
}

int spw_tier_reserve(struct spw_tier_owner *owner, uint64_t size_bytes,
                     struct spw_reservation *reservation)
{
    *reservation = (struct spw_reservation){.start.tier = owner->tier};
    if (!size_bytes)
        return 0;

    pthread_mutex_lock(&owner->lock);
    int status = take(owner, size_bytes, &reservation->start);
    if (!status) {
        reservation->size_bytes = size_bytes;
        owner->reserved_bytes += size_bytes;
        owner->peak_bytes = spw_max(owner->peak_bytes, owner->reserved_bytes);
    }
    pthread_mutex_unlock(&owner->lock);
    return status;
}

void spw_tier_release(struct spw_tier_owner *owner, struct spw_reservation *reservation)
{
    const struct spw_endpoint *start = &reservation->start;

    if (!reservation->size_bytes)
        return;
    pthread_mutex_lock(&owner->lock);
    if (owner->tier == SPW_TIER_DEVICE)
        spw_device_free(owner->device, start->memory);
    else if (owner->tier == SPW_TIER_HOST)
        spw_ranges_give(&owner->ranges, (uint64_t)(start->memory - owner->arena),
                        reservation->size_bytes);
    else
        spw_ranges_give(&owner->ranges, start->disk_offset, reservation->size_bytes);
    owner->reserved_bytes -= reservation->size_bytes;
    pthread_mutex_unlock(&owner->lock);
    reservation->size_bytes = 0;
}

struct spw_tier_usage spw_tier_usage(struct spw_tier_owner *owner)
{
    pthread_mutex_lock(&owner->lock);
    struct spw_tier_usage usage = {owner->reserved_bytes, owner->peak_bytes,
                                   available_bytes(owner)};
    pthread_mutex_unlock(&owner->lock);
    return usage;
}
