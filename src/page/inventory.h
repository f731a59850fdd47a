/*
 * An inventory knows where every byte of some tensors lies while no schedule says so: in paging on
 * demand, and between two plans. Each tensor is a stock of lots. A lot is a good copy of whole
 * I/O units, and lots may repeat each other. One thread at a time uses it.
 *
 * This is the bookkeeping, and page/shifting.h moves the bytes.
 */
#ifndef SPW_PAGE_INVENTORY_H
#define SPW_PAGE_INVENTORY_H

#include "base/numbers.h"
#include "device/lane.h"
#include "page/estate.h"
#include "page/hauler.h"

/* Rooms in memory are multiples of this, and on disk of a sector. */
#define SPW_ROOM_GRAIN_BYTES 256

/* Part of a tensor, and somewhere for it to be. */
struct spw_site {
    uint64_t offset_bytes, size_bytes;
    struct spw_endpoint start;
    bool is_lent; /* it is the caller's, and on no floor */
};

struct spw_lot {
    struct spw_stock *stock;
    struct spw_site site;
    struct spw_room room;
    struct spw_lot *next;
};

struct spw_stock {
    const char *name; /* outlives it */
    uint64_t size_bytes;
    uint64_t *checksums; /* of its units in the spill file; NULL if there are none to keep */
    struct spw_lot *lots;
    bool is_backed; /* one lot is all of it, as the caller has lent it, and is never forgotten */
    bool is_reused; /* a step has found it in place since the clock's hand last came by */
    struct spw_stock *next_discarded;
};

struct spw_inventory {
    struct spw_estate *estate;
    /* By tier. The caller's is the attic: heap memory, for when a shuffle finds no other room. */
    struct spw_floor floors[SPW_TIERS + 1];
    SPW_ARRAY(void *) attic;
    uint64_t clock_hand; /* where paging evicts next */
    bool is_cramped;     /* paging has found the lower tiers full, and has not finished since */

    struct spw_hauler *hauler;
    struct spw_lot *arriving;    /* what the hauler is on; nothing else changes until it is done */
    struct spw_stock *discarded; /* which a copy may still be using */
    bool has_stray_reads;        /* of the porter */
    struct spw_lane lane;
    bool is_lane_busy; /* work in it may be using the compute tier */
    uint64_t moved_bytes;
};

/* Everything is free at first. Close it also after a failure; all zero can be. */
int spw_inventory_open(struct spw_inventory *inventory, struct spw_estate *estate);

/* All stocks have been discarded. Waits for any copy. */
void spw_inventory_close(struct spw_inventory *inventory);

/* Adds about this much to the disk's floor, or to the attic. Gives -EAGAIN. */
int spw_inventory_grow(struct spw_inventory *inventory, enum spw_tier tier, uint64_t size_bytes,
                       uint64_t deadline_ns, struct spw_stretch *plot);

/* Gives the attic back to the heap. It is empty. */
void spw_inventory_close_attic(struct spw_inventory *inventory);

/* Frees the discarded stocks. No copy is under way. */
void spw_inventory_sweep(struct spw_inventory *inventory);

/* It has no lots yet. */
int spw_stock_create(struct spw_inventory *inventory, const char *name, uint64_t size_bytes,
                     struct spw_stock **stock);

/* Allowed at any time, and sets the pointer to NULL. Its room is free after the next sweep. */
void spw_stock_discard(struct spw_inventory *inventory, struct spw_stock **stock);

/* Notes bytes that lie in free room already, and copies their checksums. */
int spw_stock_note(struct spw_inventory *inventory, struct spw_stock *stock, struct spw_site site);

/* Notes that the caller has all of a const stock there. It has no lots yet. */
int spw_stock_back(struct spw_inventory *inventory, struct spw_stock *stock,
                   struct spw_endpoint start);

/* Makes this site all of the stock, and its only copy. The stock may grow by it. */
int spw_stock_replace(struct spw_inventory *inventory, struct spw_stock *stock,
                      struct spw_site site);

/* Forgets every other copy of the site's bytes, but for one that backs the stock. */
int spw_stock_keep_only(struct spw_inventory *inventory, struct spw_stock *stock,
                        struct spw_site site);

/* The site with the stock's own checksums, if it is in the spill file. */
struct spw_site spw_stock_site(const struct spw_stock *stock, struct spw_site site);

/* Enters a lot whose stock and site are set. It may merge with others, which frees them. */
void spw_lot_enter(struct spw_inventory *inventory, struct spw_lot *lot);
void spw_lot_drop(struct spw_inventory *inventory, struct spw_lot *lot);

/* Cuts the lot down to its part of [start, end) of the stock. The rest become lots of their own. */
int spw_lot_trim(struct spw_inventory *inventory, struct spw_lot *lot, uint64_t start,
                 uint64_t end);

static inline uint64_t spw_site_end(struct spw_site site)
{
    return site.offset_bytes + site.size_bytes;
}

static inline bool spw_site_has(struct spw_site site, uint64_t offset_bytes)
{
    return offset_bytes - site.offset_bytes < site.size_bytes;
}

/* Its part from this offset in the stock on, of at most `most_bytes`. */
struct spw_site spw_site_from(struct spw_site site, uint64_t offset_bytes, uint64_t most_bytes);

/* Whether the two put any byte of a stock at the same place, were they long enough. */
bool spw_sites_agree(struct spw_site a, struct spw_site b);

/* What it takes of its floor. */
struct spw_stretch spw_site_stretch(struct spw_site site);

static inline uint64_t spw_room_grain(enum spw_tier tier)
{
    return tier == SPW_TIER_DISK ? SPW_SECTOR_BYTES : SPW_ROOM_GRAIN_BYTES;
}

static inline struct spw_lot *spw_lot_in(const struct spw_room *room)
{
    return SPW_CONTAINER(room, struct spw_lot, room);
}

#endif
