#include "manager/tier.h"

#include "base/numbers.h"
#include "base/units.h"
#include "host/memory.h"
#include "manager/recall.h"
#include "manager/tier_inside.h"

static int grow_files(void *context, uint64_t size_bytes)
{
    struct spw_tier_owner *owner = context;
    int status = spw_disk_grow(owner->disk, size_bytes);

    pthread_mutex_lock(&owner->lock);
    owner->grown_bytes = spw_max(owner->grown_bytes, status ? 0 : size_bytes);
    pthread_mutex_unlock(&owner->lock);
    return status;
}

int spw_tier_open(struct spw_tier_owner *owner)
{
    owner->growth = (struct spw_chore){grow_files, .context = owner};
    pthread_mutex_init(&owner->lock, NULL);
    pthread_mutex_init(&owner->tenants_lock, NULL);
    pthread_cond_init(&owner->lending.turn_ended, NULL);
    if (owner->tier == SPW_TIER_DEVICE)
        return 0;

    int status = spw_ranges_init(&owner->ranges, 0);
    if (status || !owner->size_bytes)
        return status;
    owner->lowest = spw_ranges_add_span(&owner->ranges, 0, owner->size_bytes);
    return owner->lowest ? 0 : -ENOMEM;
}

void spw_tier_close(struct spw_tier_owner *owner)
{
    spw_ranges_free(&owner->ranges);
}

int spw_tier_take_from_device(struct spw_tier_owner *owner, uint64_t size_bytes,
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

static void give_range(struct spw_tier_owner *owner, uint64_t offset)
{
    spw_ranges_give(&owner->ranges, spw_ranges_find(&owner->ranges, offset));
}

static int refuse(const struct spw_tier_owner *owner, uint64_t size_bytes)
{
    spw_set_error("the %s tier has room for %s now, and %s is needed", spw_tier_names[owner->tier],
                  SPW_SIZE(spw_tier_free_bytes(owner)), SPW_SIZE(size_bytes));
    if (!owner->lending.borrowed_bytes)
        return -EAGAIN;
    return spw_fail(-EAGAIN,
                    "%s; caches hold %s, of which too much is leased or in use, so release "
                    "leases and try again",
                    spw_last_error(), SPW_SIZE(owner->lending.borrowed_bytes));
}

static int take(struct spw_tier_owner *owner, uint64_t size_bytes, uint64_t deadline_ns,
                struct spw_endpoint *start)
{
    uint64_t offset;

    if (size_bytes > spw_tier_free_bytes(owner))
        return refuse(owner, size_bytes);
    if (owner->tier == SPW_TIER_DEVICE)
        return spw_tier_take_from_device(owner, size_bytes, start);

    int status = spw_ranges_take(&owner->ranges, size_bytes, &offset);
    if (status)
        return status;
    if (owner->tier == SPW_TIER_HOST) {
        start->memory = owner->arena + offset;
        return 0;
    }
    start->disk_offset = offset;
    if (offset + size_bytes <= owner->grown_bytes)
        return 0;
    pthread_mutex_unlock(&owner->lock);
    status =
        spw_chore_do(&owner->growth, owner->mover, owner->path, offset + size_bytes, deadline_ns);
    pthread_mutex_lock(&owner->lock);
    if (status)
        give_range(owner, offset);
    return status;
}

void spw_tier_count_reserved(struct spw_tier_owner *owner, uint64_t size_bytes)
{
    owner->reserved_bytes += size_bytes;
    owner->peak_bytes = spw_max(owner->peak_bytes, owner->reserved_bytes);
}

int spw_tier_reserve(struct spw_tier_owner *owner, uint64_t size_bytes,
                     struct spw_reservation *reservation)
{
    return spw_tier_reserve_by(owner, size_bytes, SPW_FOREVER, reservation);
}

int spw_tier_reserve_by(struct spw_tier_owner *owner, uint64_t size_bytes, uint64_t deadline_ns,
                        struct spw_reservation *reservation)
{
    struct spw_tier_claim claim = {.size_bytes = size_bytes, .deadline_ns = deadline_ns};
    int status;

    *reservation = (struct spw_reservation){.start.tier = owner->tier};
    if (!size_bytes)
        return 0;

    pthread_mutex_lock(&owner->lock);
    do
        status = take(owner, size_bytes, deadline_ns, &reservation->start);
    while (spw_claim_recall(owner, &claim, status));
    spw_claim_end(owner, &claim);
    reservation->size_bytes = status ? 0 : size_bytes;
    spw_tier_count_reserved(owner, reservation->size_bytes);
    pthread_mutex_unlock(&owner->lock);
    return status;
}

int spw_tier_extend(struct spw_tier_owner *owner, struct spw_reservation *reservation,
                    uint64_t extra_bytes, uint64_t deadline_ns)
{
    struct spw_tier_claim claim = {.size_bytes = extra_bytes, .deadline_ns = deadline_ns};
    int status;

    pthread_mutex_lock(&owner->lock);
    claim.extended = spw_tier_range_of(owner, reservation);
    do
        status = spw_ranges_extend(&owner->ranges, claim.extended, extra_bytes) ? 0 : -EAGAIN;
    while (spw_claim_recall(owner, &claim, status));
    spw_claim_end(owner, &claim);
    if (!status) {
        reservation->size_bytes += extra_bytes;
        spw_tier_count_reserved(owner, extra_bytes);
    }
    pthread_mutex_unlock(&owner->lock);
    return status ? spw_fail(status, "the host tier has no %s free right after the program's",
                             SPW_SIZE(extra_bytes))
                  : 0;
}

void spw_tier_put_back(struct spw_tier_owner *owner, struct spw_reservation *reservation)
{
    if (owner->tier == SPW_TIER_DEVICE)
        spw_device_free(owner->device, reservation->start.memory);
    else if (owner->tier == SPW_TIER_HOST)
        spw_ranges_give(&owner->ranges, spw_tier_range_of(owner, reservation));
    else
        give_range(owner, reservation->start.disk_offset);
    reservation->size_bytes = 0;
}

void spw_tier_release(struct spw_tier_owner *owner, struct spw_reservation *reservation)
{
    if (!reservation->size_bytes)
        return;
    pthread_mutex_lock(&owner->lock);
    owner->reserved_bytes -= reservation->size_bytes;
    spw_tier_put_back(owner, reservation);
    pthread_mutex_unlock(&owner->lock);
}

struct spw_tier_usage spw_tier_usage(struct spw_tier_owner *owner)
{
    pthread_mutex_lock(&owner->lock);
    struct spw_tier_usage usage = {owner->reserved_bytes, owner->peak_bytes,
                                   spw_claimable_bytes(owner), owner->lending.borrowed_bytes};
    pthread_mutex_unlock(&owner->lock);
    return usage;
}

void spw_tier_add_tenant(struct spw_tier_owner *owner, struct spw_tenant *tenant)
{
    pthread_mutex_lock(&owner->tenants_lock);
    tenant->next = owner->tenants;
    owner->tenants = tenant;
    pthread_mutex_unlock(&owner->tenants_lock);
}

void spw_tier_remove_tenant(struct spw_tier_owner *owner, struct spw_tenant *tenant)
{
    struct spw_tenant **link = &owner->tenants;

    pthread_mutex_lock(&owner->tenants_lock);
    while (*link != tenant)
        link = &(*link)->next;
    *link = tenant->next;
    pthread_mutex_unlock(&owner->tenants_lock);
}

void spw_tier_reclaim(struct spw_tier_owner *owner, const struct spw_tenant *asker)
{
    pthread_mutex_lock(&owner->tenants_lock);
    for (struct spw_tenant *tenant = owner->tenants; tenant; tenant = tenant->next)
        if (tenant != asker)
            tenant->give_back(tenant);
    pthread_mutex_unlock(&owner->tenants_lock);
}
