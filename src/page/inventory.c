#include "page/inventory.h"

#include <stdlib.h>
#include <string.h>

struct spw_site spw_site_from(struct spw_site site, uint64_t offset_bytes, uint64_t most_bytes)
{
    return (struct spw_site){offset_bytes, spw_min(spw_site_end(site) - offset_bytes, most_bytes),
                             spw_endpoint_at(site.start, offset_bytes - site.offset_bytes),
                             site.is_lent};
}

bool spw_sites_agree(struct spw_site a, struct spw_site b)
{
    return a.start.tier == b.start.tier && a.is_lent == b.is_lent &&
           spw_address_of(a.start) - a.offset_bytes == spw_address_of(b.start) - b.offset_bytes;
}

struct spw_stretch spw_site_stretch(struct spw_site site)
{
    return (struct spw_stretch){spw_address_of(site.start),
                                spw_align_up(site.size_bytes, spw_room_grain(site.start.tier))};
}

static void take_room(struct spw_inventory *inventory, struct spw_lot *lot)
{
    if (!lot->site.is_lent)
        spw_floor_take(&inventory->floors[lot->site.start.tier], &lot->room,
                       spw_site_stretch(lot->site));
}

static void leave_room(struct spw_inventory *inventory, struct spw_lot *lot)
{
    if (!lot->site.is_lent)
        spw_floor_leave(&inventory->floors[lot->site.start.tier], &lot->room);
}

static void list_lot(struct spw_inventory *inventory, struct spw_lot *lot)
{
    lot->next = lot->stock->lots;
    lot->stock->lots = lot;
    take_room(inventory, lot);
}

void spw_lot_drop(struct spw_inventory *inventory, struct spw_lot *lot)
{
    struct spw_lot **link = &lot->stock->lots;

    while (*link != lot)
        link = &(*link)->next;
    *link = lot->next;
    leave_room(inventory, lot);
    free(lot);
}

void spw_lot_enter(struct spw_inventory *inventory, struct spw_lot *lot)
{
    const struct spw_site own = lot->site;

    for (struct spw_lot *other = lot->stock->lots, *next; other; other = next) {
        bool precedes = spw_site_end(other->site) == own.offset_bytes;

        next = other->next;
        if (!spw_sites_agree(other->site, own) ||
            !(precedes || other->site.offset_bytes == spw_site_end(own)))
            continue;
        uint64_t size_bytes = lot->site.size_bytes + other->site.size_bytes;
        if (precedes)
            lot->site = other->site;
        lot->site.size_bytes = size_bytes;
        spw_lot_drop(inventory, other);
    }
    list_lot(inventory, lot);
}

/* The lot keeps one side of the offset, and a new one takes the other. */
static int split(struct spw_inventory *inventory, struct spw_lot *lot, uint64_t offset_bytes,
                 bool keeps_head)
{
    struct spw_site head = lot->site;

    if (offset_bytes <= head.offset_bytes || offset_bytes >= spw_site_end(head))
        return 0;
    struct spw_lot *other = spw_allocate(1, sizeof *other);
    if (!other)
        return -ENOMEM;

    struct spw_site tail = spw_site_from(head, offset_bytes, UINT64_MAX);
    head.size_bytes -= tail.size_bytes;
    leave_room(inventory, lot);
    lot->site = keeps_head ? head : tail;
    take_room(inventory, lot);
    *other = (struct spw_lot){lot->stock, .site = keeps_head ? tail : head};
    list_lot(inventory, other);
    return 0;
}

int spw_lot_trim(struct spw_inventory *inventory, struct spw_lot *lot, uint64_t start, uint64_t end)
{
    int status = split(inventory, lot, start, false);

    return status ? status : split(inventory, lot, end, true);
}

struct spw_site spw_stock_site(const struct spw_stock *stock, struct spw_site site)
{
    if (site.start.tier == SPW_TIER_DISK && !site.is_lent)
        site.start.checksums =
            stock->checksums ? &stock->checksums[site.offset_bytes / SPW_IO_UNIT_BYTES] : NULL;
    return site;
}

int spw_stock_note(struct spw_inventory *inventory, struct spw_stock *stock, struct spw_site site)
{
    if (site.is_lent && stock->is_backed)
        return 0;
    struct spw_lot *lot = spw_allocate(1, sizeof *lot);
    if (!lot)
        return -ENOMEM;

    *lot = (struct spw_lot){stock, .site = spw_stock_site(stock, site)};
    if (site.start.checksums && lot->site.start.checksums && !site.is_lent)
        memcpy(lot->site.start.checksums, site.start.checksums,
               spw_divide_up(site.size_bytes, SPW_IO_UNIT_BYTES) * sizeof(uint64_t));
    spw_lot_enter(inventory, lot);
    return 0;
}

int spw_stock_back(struct spw_inventory *inventory, struct spw_stock *stock,
                   struct spw_endpoint start)
{
    int status =
        spw_stock_note(inventory, stock, (struct spw_site){0, stock->size_bytes, start, true});

    stock->is_backed = !status;
    return status;
}

static int allocate_checksums(const struct spw_inventory *inventory, uint64_t size_bytes,
                              uint64_t **checksums)
{
    const struct spw_manager *manager = inventory->estate->manager;

    *checksums = NULL;
    if (!manager->settings.disk_checksums || !manager->tiers[SPW_TIER_DISK].size_bytes)
        return 0;
    *checksums = spw_allocate(spw_divide_up(size_bytes, SPW_IO_UNIT_BYTES), sizeof(uint64_t));
    return *checksums ? 0 : -ENOMEM;
}

static void drop_lots(struct spw_inventory *inventory, struct spw_stock *stock)
{
    for (struct spw_lot *lot; (lot = stock->lots); free(lot)) {
        stock->lots = lot->next;
        leave_room(inventory, lot);
    }
}

int spw_stock_replace(struct spw_inventory *inventory, struct spw_stock *stock,
                      struct spw_site site)
{
    struct spw_lot *lot = spw_allocate(1, sizeof *lot);
    uint64_t *checksums = stock->checksums;

    if (!lot || (site.size_bytes > stock->size_bytes &&
                 allocate_checksums(inventory, site.size_bytes, &checksums))) {
        free(lot);
        return -ENOMEM;
    }
    drop_lots(inventory, stock);
    if (checksums != stock->checksums)
        free(stock->checksums);
    stock->checksums = checksums;
    stock->size_bytes = site.size_bytes;
    *lot = (struct spw_lot){stock, .site = site};
    list_lot(inventory, lot);
    return 0;
}

int spw_stock_keep_only(struct spw_inventory *inventory, struct spw_stock *stock,
                        struct spw_site site)
{
    /* Trimming lists its remnants first, so this never comes to them. */
    for (struct spw_lot *lot = stock->lots, *next; lot; lot = next) {
        next = lot->next;
        if (spw_sites_agree(lot->site, site) || spw_site_end(lot->site) <= site.offset_bytes ||
            lot->site.offset_bytes >= spw_site_end(site) || (lot->site.is_lent && stock->is_backed))
            continue;
        if (spw_lot_trim(inventory, lot, site.offset_bytes, spw_site_end(site)))
            return -ENOMEM;
        spw_lot_drop(inventory, lot);
    }
    return 0;
}

int spw_stock_create(struct spw_inventory *inventory, const char *name, uint64_t size_bytes,
                     struct spw_stock **stock)
{
    struct spw_stock *created = spw_allocate(1, sizeof *created);

    if (!created || allocate_checksums(inventory, size_bytes, &created->checksums)) {
        free(created);
        return -ENOMEM;
    }
    created->name = name;
    created->size_bytes = size_bytes;
    *stock = created;
    return 0;
}

void spw_stock_discard(struct spw_inventory *inventory, struct spw_stock **stock)
{
    if (!*stock)
        return;
    if (inventory->arriving && inventory->arriving->stock == *stock) {
        spw_hauler_cut_short(inventory->hauler);
        inventory->arriving->stock = NULL;
    }
    (*stock)->next_discarded = inventory->discarded;
    inventory->discarded = *stock;
    *stock = NULL;
}

void spw_inventory_sweep(struct spw_inventory *inventory)
{
    for (struct spw_stock *stock; (stock = inventory->discarded); free(stock)) {
        inventory->discarded = stock->next_discarded;
        drop_lots(inventory, stock);
        free(stock->checksums);
    }
}

static int build_attic(struct spw_inventory *inventory, uint64_t size_bytes,
                       struct spw_stretch *plot)
{
    size_bytes = spw_align_up(size_bytes, SPW_SECTOR_BYTES);

    void *memory = spw_allocate(size_bytes + SPW_SECTOR_BYTES, 1);
    if (!memory || SPW_ARRAY_PUSH(&inventory->attic, memory)) {
        free(memory);
        return -ENOMEM;
    }
    *plot = (struct spw_stretch){spw_align_up((uintptr_t)memory, SPW_SECTOR_BYTES), size_bytes};
    return 0;
}

void spw_inventory_close_attic(struct spw_inventory *inventory)
{
    spw_floor_free(&inventory->floors[SPW_TIER_CALLER]);
    while (inventory->attic.count)
        free(inventory->attic.items[--inventory->attic.count]);
}

int spw_inventory_grow(struct spw_inventory *inventory, enum spw_tier tier, uint64_t size_bytes,
                       uint64_t deadline_ns, struct spw_stretch *plot)
{
    if (tier == SPW_TIER_DISK)
        return spw_estate_annex(inventory->estate, size_bytes, deadline_ns,
                                &inventory->floors[tier], plot);

    int status = build_attic(inventory, size_bytes, plot);
    return status ? status : spw_floor_add_plot(&inventory->floors[tier], *plot);
}

int spw_inventory_open(struct spw_inventory *inventory, struct spw_estate *estate)
{
    *inventory = (struct spw_inventory){.estate = estate};

    int status = spw_hauler_open(estate->manager->mover, &inventory->hauler);
    for (enum spw_tier tier = 0; !status && tier < SPW_TIERS; tier++)
        status = spw_estate_survey(estate, tier, &inventory->floors[tier]);
    return status;
}

void spw_inventory_close(struct spw_inventory *inventory)
{
    spw_hauler_close(inventory->hauler);
    if (inventory->has_stray_reads)
        spw_porter_drain(inventory->estate->manager->porter);
    free(inventory->arriving);
    spw_inventory_sweep(inventory);
    spw_inventory_close_attic(inventory);
    free(inventory->attic.items);
    for (int tier = 0; tier < SPW_TIERS; tier++)
        spw_floor_free(&inventory->floors[tier]);
    *inventory = (struct spw_inventory){0};
}
