#include "page/shifting.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/units.h"

static int finish_arrival(struct spw_inventory *inventory, uint64_t deadline_ns)
{
    struct spw_lot *lot = inventory->arriving;
    int status = lot ? spw_hauler_finish(inventory->hauler, deadline_ns) : 0;

    if (!lot || status == -ETIMEDOUT)
        return status;
    inventory->arriving = NULL;
    if (status || !lot->stock) {
        status = lot->stock ? status : 0;
        free(lot);
        return status;
    }
    inventory->moved_bytes += lot->site.size_bytes;
    spw_lot_enter(inventory, lot);
    return 0;
}

int spw_inventory_settle(struct spw_inventory *inventory, uint64_t deadline_ns)
{
    int status = inventory->has_stray_reads
                     ? spw_porter_await(inventory->estate->manager->porter, deadline_ns)
                     : 0;
    if (status)
        return status;

    inventory->has_stray_reads = false;
    status = finish_arrival(inventory, deadline_ns);
    if (!inventory->arriving)
        spw_inventory_sweep(inventory);
    return status;
}

int spw_inventory_await_lane(struct spw_inventory *inventory, uint64_t deadline_ns)
{
    int status = inventory->is_lane_busy ? spw_lane_drain(inventory->lane, deadline_ns) : 0;

    inventory->is_lane_busy = status;
    return status;
}

static int copy(struct spw_inventory *inventory, struct spw_stock *stock, struct spw_site from,
                struct spw_site to, uint64_t deadline_ns)
{
    int status = spw_inventory_await_lane(inventory, deadline_ns);
    if (status)
        return status;
    struct spw_lot *lot = inventory->arriving = spw_allocate(1, sizeof *lot);
    if (!lot)
        return -ENOMEM;

    *lot = (struct spw_lot){stock, .site = spw_stock_site(stock, to)};
    spw_hauler_begin(inventory->hauler,
                     (struct spw_haul){stock->name, from.start, lot->site.start, to.size_bytes});
    return finish_arrival(inventory, deadline_ns);
}

enum choice { ANY, AGREEING, DIFFERING };

/* As spw_stock_find(), among the lots that do or do not agree with a site. */
static bool find_among(const struct spw_stock *stock, enum choice choice, struct spw_site site,
                       uint64_t offset_bytes, struct spw_site *found)
{
    static const int handiness[] = {
        [SPW_TIER_HOST] = 3, [SPW_TIER_CALLER] = 2, [SPW_TIER_DEVICE] = 1, [SPW_TIER_DISK] = 0};
    const struct spw_lot *best = NULL;
    uint64_t next_offset = stock->size_bytes;

    for (const struct spw_lot *lot = stock->lots; lot; lot = lot->next) {
        if (choice != ANY && spw_sites_agree(lot->site, site) != (choice == AGREEING))
            continue;
        if (lot->site.offset_bytes > offset_bytes)
            next_offset = spw_min(next_offset, lot->site.offset_bytes);
        else if (spw_site_has(lot->site, offset_bytes) &&
                 (!best || handiness[lot->site.start.tier] > handiness[best->site.start.tier]))
            best = lot;
    }
    *found = best ? spw_site_from(best->site, offset_bytes, UINT64_MAX)
                  : (struct spw_site){offset_bytes, .size_bytes = next_offset - offset_bytes};
    return best;
}

bool spw_stock_find(const struct spw_stock *stock, uint64_t offset_bytes, struct spw_site *found)
{
    return find_among(stock, ANY, (struct spw_site){0}, offset_bytes, found);
}

int spw_fill_site(struct spw_inventory *inventory, struct spw_stock *stock, struct spw_site site,
                  uint64_t deadline_ns)
{
    uint64_t end = spw_min(spw_site_end(site), stock->size_bytes);
    struct spw_site stretch, source;
    int status = 0;

    for (uint64_t offset = site.offset_bytes; !status && offset < end;
         offset += stretch.size_bytes) {
        if (find_among(stock, AGREEING, site, offset, &stretch))
            continue;
        bool is_stocked = spw_stock_find(stock, offset, &source);
        stretch = spw_site_from(site, offset, spw_min(stretch.size_bytes, source.size_bytes));
        if (is_stocked)
            status = copy(inventory, stock, source, stretch, deadline_ns);
    }
    return status;
}

/* What is being cleared, and how. */
struct clearance {
    struct spw_inventory *inventory;
    struct spw_site site;
    struct spw_stretch avoided; /* in its tier; it is part of this */
    enum spw_clearing clearing;
    uint64_t deadline_ns;
};

/* Finds room in a tier for `refuge`, or for its first units. */
static bool find_room(const struct clearance *clearance, enum spw_tier tier,
                      struct spw_site *refuge)
{
    struct spw_stretch avoided = clearance->avoided;
    uint64_t size_bytes = spw_align_up(refuge->size_bytes, spw_room_grain(tier));
    uint64_t alignment = size_bytes < SPW_IO_UNIT_BYTES ? spw_room_grain(tier) : SPW_SECTOR_BYTES;

    if (tier != clearance->site.start.tier)
        avoided = (struct spw_stretch){0};
    struct spw_stretch room =
        spw_floor_find(&clearance->inventory->floors[tier], size_bytes, alignment, avoided);
    if (room.size_bytes < spw_min(size_bytes, SPW_IO_UNIT_BYTES))
        return false;
    if (room.size_bytes < size_bytes)
        refuge->size_bytes = spw_round_down(room.size_bytes, SPW_IO_UNIT_BYTES);
    refuge->start = spw_endpoint_of(tier, room.address);
    return true;
}

static int grow_room(const struct clearance *clearance, enum spw_tier tier, struct spw_site *refuge)
{
    struct spw_stretch plot;
    int status = 0;

    while (!status && !find_room(clearance, tier, refuge))
        status = spw_inventory_grow(clearance->inventory, tier, refuge->size_bytes,
                                    clearance->deadline_ns, &plot);
    return status;
}

/* Tensors that were loaded keep their copies below, until those are in the way. */
static int shed_lower_copies(struct spw_inventory *inventory, enum spw_tier tier,
                             const struct spw_stock *spared)
{
    const struct spw_room *room;
    int status = 0;

    for (uint64_t address = 0;
         !status && (room = spw_floor_first_in(&inventory->floors[tier], address, UINT64_MAX));
         address = spw_stretch_end(spw_room_stretch(room)))
        if (spw_lot_in(room)->stock != spared)
            status =
                spw_stock_keep_only(inventory, spw_lot_in(room)->stock, spw_lot_in(room)->site);
    return status;
}

static int find_lower_room(const struct clearance *clearance, struct spw_site *refuge)
{
    if (clearance->site.start.tier == SPW_TIER_DEVICE &&
        find_room(clearance, SPW_TIER_HOST, refuge))
        return 0;
    return grow_room(clearance, SPW_TIER_DISK, refuge);
}

static int find_refuge(const struct clearance *clearance, const struct spw_stock *stock,
                       struct spw_site *refuge)
{
    struct spw_inventory *inventory = clearance->inventory;

    if (clearance->clearing == SPW_SHUFFLE)
        return find_room(clearance, SPW_TIER_HOST, refuge) ||
                       find_room(clearance, SPW_TIER_DEVICE, refuge) ||
                       find_room(clearance, SPW_TIER_DISK, refuge)
                   ? 0
                   : grow_room(clearance, SPW_TIER_CALLER, refuge);

    if (clearance->clearing == SPW_SQUEEZE &&
        find_room(clearance, clearance->site.start.tier, refuge))
        return 0;

    int status = find_lower_room(clearance, refuge);
    if (status == -EAGAIN &&
        !(status = shed_lower_copies(inventory, clearance->site.start.tier, stock)))
        status = find_lower_room(clearance, refuge);
    if (status != -EAGAIN)
        return status;
    return spw_fail(
        -E2BIG,
        "'%s' has to make room, but the program's %s of host and %s of disk are full; "
        "release tensors sooner, or raise host.size, disk.size or the program's budgets",
        stock->name, SPW_SIZE(inventory->estate->held_bytes[SPW_TIER_HOST]),
        SPW_SIZE(inventory->estate->held_bytes[SPW_TIER_DISK]));
}

/* Drops the lot, once every byte of it has another copy. */
static int vacate(const struct clearance *clearance, struct spw_lot *lot)
{
    const struct spw_site own = lot->site;
    struct spw_site stretch;
    int status = 0;

    for (uint64_t offset = own.offset_bytes; !status && offset < spw_site_end(own);
         offset += stretch.size_bytes) {
        if (find_among(lot->stock, DIFFERING, own, offset, &stretch))
            continue;
        stretch = spw_site_from(own, offset, stretch.size_bytes);
        status = find_refuge(clearance, lot->stock, &stretch);
        if (!status)
            status = copy(clearance->inventory, lot->stock, spw_site_from(own, offset, UINT64_MAX),
                          stretch, clearance->deadline_ns);
    }
    if (!status)
        spw_lot_drop(clearance->inventory, lot);
    return status;
}

static int trim_to(struct spw_inventory *inventory, struct spw_lot *lot, struct spw_stretch stretch)
{
    uint64_t address = spw_address_of(lot->site.start);
    uint64_t start = spw_round_down(spw_excess(stretch.address, address), SPW_IO_UNIT_BYTES);
    uint64_t end = spw_round_up(spw_stretch_end(stretch) - address, SPW_IO_UNIT_BYTES);

    return spw_lot_trim(inventory, lot, lot->site.offset_bytes + start,
                        lot->site.offset_bytes + end);
}

int spw_clear_site(struct spw_inventory *inventory, const struct spw_stock *stock,
                   struct spw_site site, struct spw_stretch avoided, enum spw_clearing clearing,
                   uint64_t deadline_ns)
{
    const struct clearance clearance = {inventory, site, avoided, clearing, deadline_ns};
    const struct spw_floor *floor = &inventory->floors[site.start.tier];
    struct spw_stretch stretch = spw_site_stretch(site);
    uint64_t address = stretch.address;
    const struct spw_room *room;
    int status = 0;

    while (!status && !site.is_lent &&
           (room = spw_floor_first_in(floor, address, spw_stretch_end(stretch)))) {
        struct spw_lot *lot = spw_lot_in(room);

        if (lot->stock == stock && spw_sites_agree(lot->site, site)) {
            address = spw_stretch_end(spw_room_stretch(room));
            continue;
        }
        if (clearing != SPW_EVICT)
            status = trim_to(inventory, lot, stretch);
        if (!status)
            status = vacate(&clearance, lot);
    }
    return status;
}
