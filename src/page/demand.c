#include "page/demand.h"

#include "base/error.h"
#include "base/units.h"
#include "page/shifting.h"

/* Choosing seats moves nothing. A demand has one once its seat's size is not 0. */
struct seating {
    struct spw_inventory *inventory;
    enum spw_tier tier;
    struct spw_stretch grounds;
    struct spw_demand *demands;
    size_t count;
};

static uint64_t paged_bytes(const struct spw_demand *demand)
{
    return spw_max(demand->size_bytes, demand->stock->size_bytes);
}

static uint64_t seat_bytes(const struct spw_demand *demand)
{
    return spw_align_up(paged_bytes(demand), SPW_ROOM_GRAIN_BYTES);
}

/* The disk reads straight into host memory that starts at a sector. */
static uint64_t best_alignment(const struct seating *seating, const struct spw_demand *demand)
{
    return seating->tier == SPW_TIER_HOST && paged_bytes(demand) >= SPW_IO_UNIT_BYTES
               ? SPW_SECTOR_BYTES
               : demand->alignment_bytes;
}

static const struct spw_demand *seated_in(const struct seating *seating, struct spw_stretch seat)
{
    for (size_t i = 0; i < seating->count; i++)
        if (seating->demands[i].seat.size_bytes &&
            spw_stretches_meet(seating->demands[i].seat, seat))
            return &seating->demands[i];
    return NULL;
}

static bool try_seat(const struct seating *seating, struct spw_demand *demand, uint64_t address)
{
    struct spw_stretch seat = {address, seat_bytes(demand)};
    uint64_t offset = address - seating->grounds.address;

    if (offset > seating->grounds.size_bytes ||
        seat.size_bytes > seating->grounds.size_bytes - offset ||
        address % demand->alignment_bytes || seated_in(seating, seat))
        return false;
    demand->seat = seat;
    return true;
}

/* Around any part that is in the tier already, be it from a call that timed out. */
static void keep_seat(const struct seating *seating, struct spw_demand *demand)
{
    for (const struct spw_lot *lot = demand->stock->lots; lot; lot = lot->next)
        if (lot->site.start.tier == seating->tier &&
            try_seat(seating, demand, spw_address_of(lot->site.start) - lot->site.offset_bytes)) {
            demand->stock->is_reused = true;
            return;
        }
}

/* The first seat from `address` on that is clear of the others, whatever lies there. */
static bool seat_from(const struct seating *seating, struct spw_demand *demand, uint64_t address)
{
    for (const struct spw_demand *other;; address = spw_stretch_end(other->seat)) {
        address = spw_align_up(address, best_alignment(seating, demand));
        other = seated_in(seating, (struct spw_stretch){address, seat_bytes(demand)});
        if (!other)
            return try_seat(seating, demand, address);
    }
}

static bool seat_in_free_room(const struct seating *seating, struct spw_demand *demand,
                              struct spw_stretch avoided)
{
    struct spw_stretch room =
        spw_floor_find(&seating->inventory->floors[seating->tier], seat_bytes(demand),
                       best_alignment(seating, demand), avoided);

    if (room.size_bytes < seat_bytes(demand) || !seat_from(seating, demand, room.address))
        return false;
    if (spw_stretch_end(demand->seat) > spw_stretch_end(room))
        demand->seat = (struct spw_stretch){0};
    return demand->seat.size_bytes;
}

static const struct spw_room *first_reused_in(const struct seating *seating,
                                              struct spw_stretch seat)
{
    const struct spw_floor *floor = &seating->inventory->floors[seating->tier];
    const struct spw_room *room = spw_floor_first_in(floor, seat.address, spw_stretch_end(seat));

    while (room && !spw_lot_in(room)->stock->is_reused)
        room = spw_floor_first_in(floor, spw_stretch_end(spw_room_stretch(room)),
                                  spw_stretch_end(seat));
    return room;
}

/* As in the CLOCK policy, what has been reused is passed over once. */
static bool seat_by_clock(const struct seating *seating, struct spw_demand *demand, uint64_t hand)
{
    for (uint64_t address = seating->grounds.address + hand;;) {
        if (!seat_from(seating, demand, address) &&
            !seat_from(seating, demand, seating->grounds.address))
            return false;

        const struct spw_room *spared = first_reused_in(seating, demand->seat);
        if (!spared)
            return true;
        spw_lot_in(spared)->stock->is_reused = false;
        address = spw_stretch_end(spw_room_stretch(spared));
        demand->seat = (struct spw_stretch){0};
    }
}

/* `hand` is where evicting has got to. */
static bool choose_seats(const struct seating *seating, uint64_t *hand)
{
    struct spw_stretch latest = {0};

    for (size_t i = 0; i < seating->count; i++)
        seating->demands[i].seat = (struct spw_stretch){0};
    for (size_t i = 0; i < seating->count; i++)
        keep_seat(seating, &seating->demands[i]);
    for (size_t i = 0; i < seating->count; i++) {
        struct spw_demand *demand = &seating->demands[i];

        if (demand->seat.size_bytes)
            continue;
        if (!seat_in_free_room(seating, demand, latest)) {
            if (!seat_by_clock(seating, demand, *hand))
                return false;
            *hand = spw_stretch_end(demand->seat) - seating->grounds.address;
        }
        latest = demand->seat;
    }
    return true;
}

/* The most aligned come first, which wastes the least. Gives the room that they take. */
static uint64_t line_up(const struct seating *seating)
{
    uint64_t address = seating->grounds.address;

    for (uint64_t alignment = SPW_SECTOR_BYTES; alignment; alignment /= 2) {
        for (size_t i = 0; i < seating->count; i++) {
            struct spw_demand *demand = &seating->demands[i];

            if (demand->alignment_bytes != alignment)
                continue;
            demand->seat =
                (struct spw_stretch){spw_align_up(address, alignment), seat_bytes(demand)};
            address = spw_stretch_end(demand->seat);
        }
    }
    return address - seating->grounds.address;
}

static int pack_seats(const struct seating *seating)
{
    uint64_t size_bytes = line_up(seating);

    if (size_bytes <= seating->grounds.size_bytes)
        return 0;
    return spw_fail(-E2BIG, "its tensors take %s at once, and the program has %s of the %s tier",
                    SPW_SIZE(size_bytes), SPW_SIZE(seating->grounds.size_bytes),
                    spw_tier_names[seating->tier]);
}

static struct spw_site site_of(const struct seating *seating, const struct spw_demand *demand)
{
    return (struct spw_site){0, paged_bytes(demand),
                             .start = spw_endpoint_of(seating->tier, demand->seat.address)};
}

static int clear_seats(const struct seating *seating, enum spw_clearing clearing,
                       uint64_t deadline_ns)
{
    uint64_t start = seating->grounds.address, end = start;
    int status = 0;

    for (size_t i = 0; i < seating->count; i++)
        end = spw_max(end, spw_stretch_end(seating->demands[i].seat));
    for (size_t i = 0; !status && i < seating->count; i++)
        status = spw_clear_site(seating->inventory, seating->demands[i].stock,
                                site_of(seating, &seating->demands[i]),
                                (struct spw_stretch){start, end - start}, clearing, deadline_ns);
    return status;
}

/* With the lower tiers full, the seats are packed, and the rest of the tier takes what is there. */
static int make_room(const struct seating *seating, uint64_t *hand, uint64_t deadline_ns)
{
    struct spw_inventory *inventory = seating->inventory;
    int status = inventory->is_cramped || !choose_seats(seating, hand) ? pack_seats(seating) : 0;
    if (status)
        return status;

    if (!inventory->is_cramped) {
        status = clear_seats(seating, SPW_EVICT, deadline_ns);
        if (status != -E2BIG || (status = pack_seats(seating)))
            return status;
        inventory->is_cramped = true;
    }
    return clear_seats(seating, SPW_SQUEEZE, deadline_ns);
}

static int meet(const struct seating *seating, uint64_t deadline_ns)
{
    struct spw_inventory *inventory = seating->inventory;
    const struct spw_demand *demands = seating->demands;
    uint64_t hand = inventory->clock_hand;
    int status = spw_inventory_settle(inventory, deadline_ns);

    /* Clearing may drop copies that are spare, so it must be over before any is made. */
    if (!status)
        status = make_room(seating, &hand, deadline_ns);
    for (size_t i = 0; !status && i < seating->count; i++)
        status =
            spw_fill_site(inventory, demands[i].stock, site_of(seating, &demands[i]), deadline_ns);
    for (size_t i = 0; !status && i < seating->count; i++)
        if (demands[i].writes || demands[i].size_bytes > demands[i].stock->size_bytes)
            status = spw_stock_replace(inventory, demands[i].stock, site_of(seating, &demands[i]));
    inventory->is_cramped &= status != 0;
    if (status)
        return status;
    inventory->clock_hand = hand;
    inventory->is_lane_busy = true;
    return 0;
}

/* A checksum may cover the bytes that go, so the stock has to come in whole first. */
static int cut_to_size(struct seating seating, struct spw_demand *demand, uint64_t deadline_ns)
{
    seating.demands = demand;
    seating.count = 1;

    int status = meet(&seating, deadline_ns);
    if (status)
        return status;
    return spw_stock_replace(seating.inventory, demand->stock,
                             spw_site_from(site_of(&seating, demand), 0, demand->size_bytes));
}

static struct seating seating_of(struct spw_inventory *inventory, enum spw_tier tier,
                                 struct spw_demand *demands, size_t count)
{
    return (struct seating){
        inventory, tier, spw_reserved_stretch(&inventory->estate->grounds[tier]), demands, count};
}

uint64_t spw_demanded_bytes(struct spw_inventory *inventory, enum spw_tier tier,
                            struct spw_demand *demands, size_t count)
{
    const struct seating seating = seating_of(inventory, tier, demands, count);

    return line_up(&seating);
}

int spw_page_in(struct spw_inventory *inventory, enum spw_tier tier, struct spw_demand *demands,
                size_t count, uint64_t deadline_ns)
{
    const struct seating seating = seating_of(inventory, tier, demands, count);
    bool is_too_large = line_up(&seating) > seating.grounds.size_bytes;
    int status = 0;

    for (size_t i = 0; !status && is_too_large && i < count; i++)
        if (demands[i].stock->size_bytes > demands[i].size_bytes)
            status = cut_to_size(seating, &demands[i], deadline_ns);
    return status ? status : meet(&seating, deadline_ns);
}
