#include "swap/rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "disk/checksum.h"
#include "host/memory.h"
#include "run/pattern.h"
#include "run/tiers.h"
#include "transfer/carry.h"

struct spw_chunking rig_full_chunking(const struct spw_settings *settings)
{
    struct spw_chunking chunking;

    spw_divide_host(settings, SPW_MAX_SIZE_BYTES, false, true, &chunking);
    return chunking;
}

/* Room for both areas, and enough that the library does not scale staging down. */
static uint64_t host_bytes_for(const struct spw_settings *given, uint64_t memory_bytes)
{
    bool stages = given->device_kind != SPW_DEVICE_NONE && given->device_size && given->disk_size;
    uint64_t staging_bytes = stages ? spw_staging_bytes(rig_full_chunking(given)) : 0;
    uint64_t size_bytes = spw_max(RIG_ROLES * memory_bytes + staging_bytes, 4 * staging_bytes);

    return spw_min(size_bytes, spw_round_down(spw_memory_available() / 3, 2 * SPW_MIB));
}

static int open_manager(spw_options *options, uint64_t memory_bytes, spw_manager **manager)
{
    struct spw_settings given;
    char size[24];

    spw_settings_from(options, &given);
    int status = !given.disk_path[0] && given.disk_size
                     ? spw_options_set(options, "disk.path", SPW_DEFAULT_DISK_PATH)
                     : 0;
    if (status || given.host_size != SPW_AUTO)
        return status ? status : tiers_open_manager(options, manager);

    snprintf(size, sizeof size, "%" PRIu64, host_bytes_for(&given, memory_bytes));
    status = spw_options_set(options, "host.size", size);
    if (!status)
        status = tiers_open_manager(options, manager);
    int restored = spw_options_set(options, "host.size", "auto");
    return status ? status : restored;
}

static uint64_t seed_of(enum spw_tier tier, enum rig_role role)
{
    return pattern_seed(tier, role);
}

/* Other tiers are written from the host's target. */
static int fill_area(struct swap_rig *rig, enum spw_tier tier, enum rig_role role)
{
    struct spw_endpoint area = rig->areas[tier][role].start;
    struct spw_endpoint window = rig->areas[SPW_TIER_HOST][RIG_TARGET].start;
    uint64_t area_bytes = rig->area_bytes[tier], window_bytes = rig->area_bytes[SPW_TIER_HOST];
    int status = 0;

    if (tier == SPW_TIER_HOST) {
        pattern_write(area.memory, seed_of(tier, role), 0, area_bytes);
        return 0;
    }
    for (uint64_t offset = 0; !status && offset < area_bytes; offset += window_bytes) {
        uint64_t size_bytes = spw_min(window_bytes, area_bytes - offset);

        pattern_write(window.memory, seed_of(tier, role), offset, size_bytes);
        status = spw_carry(rig->manager->mover, "test data", window, spw_endpoint_at(area, offset),
                           size_bytes);
    }
    return status;
}

static int prepare_area(struct swap_rig *rig, enum spw_tier tier, enum rig_role role)
{
    struct spw_tier_owner *owner = &rig->manager->tiers[tier];
    struct spw_reservation *area = &rig->areas[tier][role];

    if (area->size_bytes)
        return 0;
    int status = spw_tier_reserve(owner, rig->area_bytes[tier], area);
    if (!status)
        status = fill_area(rig, tier, role);
    if (status)
        spw_tier_release(owner, area);
    return status;
}

/* Areas that were cut to fit would take all the space that the machine has left. */
static int check_disk_room(const struct swap_rig *rig, const spw_options *options,
                           uint64_t wanted_bytes)
{
    uint64_t area_bytes = rig->area_bytes[SPW_TIER_DISK];
    struct spw_settings given;

    spw_settings_from(options, &given);
    if (given.disk_size != SPW_AUTO || area_bytes >= wanted_bytes)
        return 0;
    return spw_fail(-ENOSPC, "--disk-span is %s, but the drives have room for two of at most %s",
                    SPW_SIZE(wanted_bytes), SPW_SIZE(area_bytes));
}

int rig_open(spw_options *options, struct rig_request request, struct swap_rig *rig)
{
    *rig = (struct swap_rig){0};
    int status = open_manager(options, request.memory_bytes, &rig->manager);

    if (!status)
        status = watchdog_start(&rig->watchdog, rig->manager, request.stall_timeout_ns);
    for (int tier = 0; !status && tier < SPW_TIERS; tier++) {
        uint64_t room_bytes = spw_tier_usage(&rig->manager->tiers[tier]).available_bytes;

        rig->area_bytes[tier] = spw_round_down(
            spw_min(tier == SPW_TIER_DISK ? request.disk_bytes : request.memory_bytes,
                    room_bytes / RIG_ROLES),
            SPW_SECTOR_BYTES);
    }
    if (!status && !rig->area_bytes[SPW_TIER_HOST])
        status = spw_fail(-EINVAL, "host.size is %s, which leaves no room to measure; raise it",
                          SPW_SIZE(rig->manager->tiers[SPW_TIER_HOST].size_bytes));
    if (!status && request.insists_on_disk_bytes)
        status = check_disk_room(rig, options, request.disk_bytes);
    if (!status)
        status = prepare_area(rig, SPW_TIER_HOST, RIG_TARGET);
    if (status)
        rig_close(rig);
    return status;
}

void rig_close(struct swap_rig *rig)
{
    for (int tier = 0; rig->manager && tier < SPW_TIERS; tier++)
        for (int role = 0; role < RIG_ROLES; role++)
            spw_tier_release(&rig->manager->tiers[tier], &rig->areas[tier][role]);
    watchdog_stop(&rig->watchdog);
    spw_manager_close(rig->manager);
    free(rig->source_checksums);
    *rig = (struct swap_rig){0};
}

/* What writing the disk's source in blocks of this size would have recorded. */
static int checksum_source(struct swap_rig *rig, uint64_t block_bytes)
{
    /* Whole checksummed blocks give the same list, however they are grouped. */
    uint64_t unit_bytes = block_bytes % SPW_IO_UNIT_BYTES ? block_bytes : SPW_IO_UNIT_BYTES;
    uint64_t slot_bytes = rig_slot_bytes(unit_bytes);
    uint64_t slot_count = rig->area_bytes[SPW_TIER_DISK] / slot_bytes;
    uint64_t checksums_per_slot = spw_divide_up(unit_bytes, SPW_IO_UNIT_BYTES);
    char *window = rig->areas[SPW_TIER_HOST][RIG_TARGET].start.memory;

    if (rig->checksummed_block_bytes == unit_bytes)
        return 0;
    uint64_t *checksums = spw_allocate(slot_count * checksums_per_slot, sizeof *checksums);
    if (!checksums)
        return -ENOMEM;
    for (uint64_t slot = 0; slot < slot_count; slot++) {
        pattern_write(window, seed_of(SPW_TIER_DISK, RIG_SOURCE), slot * slot_bytes, unit_bytes);
        spw_checksums_record(window, unit_bytes, checksums + slot * checksums_per_slot);
    }
    free(rig->source_checksums);
    rig->source_checksums = checksums;
    rig->checksummed_block_bytes = unit_bytes;
    return 0;
}

int rig_prepare(struct swap_rig *rig, enum swap_path path, uint64_t block_bytes)
{
    for (enum spw_tier tier = 0; tier < SPW_TIERS; tier++) {
        if (tier != SPW_TIER_HOST && !path_touches(path, tier))
            continue;
        if (!rig->manager->tiers[tier].size_bytes)
            return spw_fail(-ENODEV, "there is no %s tier", spw_tier_names[tier]);
        if (rig_slot_bytes(block_bytes) > rig->area_bytes[tier])
            return spw_fail(-E2BIG, "the %s tier has room for blocks of up to %s; raise %s.size",
                            spw_tier_names[tier], SPW_SIZE(rig->area_bytes[tier]),
                            spw_tier_names[tier]);
    }
    int status = prepare_area(rig, path_source(path), RIG_SOURCE);
    if (!status)
        status = prepare_area(rig, path_target(path), RIG_TARGET);
    if (!status && path_source(path) == SPW_TIER_DISK && rig->manager->settings.disk_checksums)
        status = checksum_source(rig, block_bytes);
    return status;
}

int rig_check(struct swap_rig *rig, enum swap_path path, uint64_t block_bytes, uint64_t first,
              uint64_t count, const uint32_t *origins)
{
    struct spw_endpoint target = rig->areas[path_target(path)][RIG_TARGET].start;
    struct spw_endpoint window = rig->areas[SPW_TIER_HOST][RIG_TARGET].start;
    uint64_t slot_bytes = rig_slot_bytes(block_bytes), end = first + count;
    uint64_t window_slots = rig->area_bytes[SPW_TIER_HOST] / slot_bytes;

    for (uint64_t start = first; start < end; start += window_slots) {
        uint64_t stop = spw_min(start + window_slots, end);
        struct spw_endpoint found = spw_endpoint_at(target, start * slot_bytes);

        if (target.tier != SPW_TIER_HOST) {
            int status = spw_carry(rig->manager->mover, "test data", found, window,
                                   (stop - start) * slot_bytes);
            if (status)
                return status;
            found = window;
        }
        for (uint64_t slot = start; slot < stop; slot++)
            if (!pattern_matches(found.memory + (slot - start) * slot_bytes,
                                 seed_of(path_source(path), RIG_SOURCE), origins[slot] * slot_bytes,
                                 block_bytes))
                return spw_fail(-EBADMSG, "%s left wrong bytes in block %" PRIu64 " of %s",
                                path_names[path], slot, SPW_SIZE(block_bytes));
    }
    return 0;
}
