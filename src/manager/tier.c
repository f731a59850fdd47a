#include "manager/tier.h"

#include "base/numbers.h"
#include "base/units.h"
#include "host/memory.h"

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

static void give_range(struct spw_tier_owner *owner, uint64_t offset)
{
    spw_ranges_give(&owner->ranges, spw_ranges_find(&owner->ranges, offset));
}

static int take(struct spw_tier_owner *owner, uint64_t size_bytes, uint64_t deadline_ns,
                struct spw_endpoint *start)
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

static void grant(struct spw_tier_owner *owner, struct spw_reservation *reservation,
                  uint64_t size_bytes)
{
    reservation->size_bytes += size_bytes;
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
    *reservation = (struct spw_reservation){.start.tier = owner->tier};
    if (!size_bytes)
        return 0;

    pthread_mutex_lock(&owner->lock);
    int status = take(owner, size_bytes, deadline_ns, &reservation->start);
    if (!status)
        grant(owner, reservation, size_bytes);
    pthread_mutex_unlock(&owner->lock);
    return status;
}

int spw_tier_extend(struct spw_tier_owner *owner, struct spw_reservation *reservation,
                    uint64_t extra_bytes)
{
    uint64_t offset = (uint64_t)(reservation->start.memory - owner->arena);

    pthread_mutex_lock(&owner->lock);
    bool has_room =
        spw_ranges_extend(&owner->ranges, spw_ranges_find(&owner->ranges, offset), extra_bytes);
    if (has_room)
        grant(owner, reservation, extra_bytes);
    pthread_mutex_unlock(&owner->lock);
    return has_room ? 0
                    : spw_fail(-EAGAIN, "the host tier has no %s free right after the program's",
                               SPW_SIZE(extra_bytes));
}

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
                            struct spw_reservation *reservation)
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
    if (!spw_ranges_carve(&owner->ranges, best, best_start, best_bytes))
        return -ENOMEM;
    reservation->start.memory = owner->arena + best_start;
    grant(owner, reservation, best_bytes);
    return 0;
}

/* The device chooses the address, so a block may have to start this far in. */
static uint64_t device_slack(uint64_t alignment_bytes)
{
    return spw_excess(alignment_bytes, SPW_SECTOR_BYTES);
}

static int take_device_region(struct spw_tier_owner *owner,
                              const struct spw_region_request *request,
                              struct spw_reservation *reservation)
{
    uint64_t room_bytes =
        spw_round_down(spw_min(available_bytes(owner), request->most_bytes), SPW_SECTOR_BYTES);
    uint64_t slack_bytes = device_slack(request->alignment_bytes);

    if (request->block_bytes > spw_excess(room_bytes, slack_bytes))
        return -EAGAIN;

    uint64_t least_bytes = request->block_bytes + slack_bytes;
    uint64_t size_bytes = spw_min(spw_max(least_bytes, request->wanted_bytes), room_bytes);
    int status = take_from_device(owner, size_bytes, &reservation->start);
    /* Others may have taken some of the GPU since the budget was set. */
    if (status == -ENOMEM && size_bytes > least_bytes) {
        size_bytes = least_bytes;
        status = take_from_device(owner, size_bytes, &reservation->start);
    }
    if (!status)
        grant(owner, reservation, size_bytes);
    return status;
}

int spw_tier_reserve_region(struct spw_tier_owner *owner, const struct spw_region_request *request,
                            struct spw_reservation *reservation)
{
    *reservation = (struct spw_reservation){.start.tier = owner->tier};
    pthread_mutex_lock(&owner->lock);
    int status = owner->tier == SPW_TIER_DEVICE ? take_device_region(owner, request, reservation)
                                                : take_host_region(owner, request, reservation);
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

void spw_tier_release(struct spw_tier_owner *owner, struct spw_reservation *reservation)
{
    const struct spw_endpoint *start = &reservation->start;

    if (!reservation->size_bytes)
        return;
    pthread_mutex_lock(&owner->lock);
    if (owner->tier == SPW_TIER_DEVICE)
        spw_device_free(owner->device, start->memory);
    else if (owner->tier == SPW_TIER_HOST)
        give_range(owner, (uint64_t)(start->memory - owner->arena));
    else
        give_range(owner, start->disk_offset);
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
