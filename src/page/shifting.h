/*
 * Moving an inventory's bytes. A lot is forgotten only when its bytes are safely elsewhere, so no
 * failure loses any. After a failure or a timeout, settle and call again: nothing is done twice.
 */
#ifndef SPW_PAGE_SHIFTING_H
#define SPW_PAGE_SHIFTING_H

#include "page/inventory.h"

/* Sees out what an earlier call has left under way. It comes before any of the calls below. */
int spw_inventory_settle(struct spw_inventory *inventory, uint64_t deadline_ns);

/* Waits for the work in the inventory's lane. The calls below do so before they copy. */
int spw_inventory_await_lane(struct spw_inventory *inventory, uint64_t deadline_ns);

enum spw_clearing {
    SPW_EVICT,   /* whole lots go to a lower tier; -E2BIG if those are full */
    SPW_SQUEEZE, /* only the units that are in the way go, and stay in the tier if they can */
    SPW_SHUFFLE  /* likewise, but to any room at all */
};

/*
 * Empties the site, but for any bytes of `stock` that are where it has them. Nothing goes to
 * `avoided`, which the site is part of.
 */
int spw_clear_site(struct spw_inventory *inventory, const struct spw_stock *stock,
                   struct spw_site site, struct spw_stretch avoided, enum spw_clearing clearing,
                   uint64_t deadline_ns);

/* Copies to a site that is clear all that the stock has of its bytes. */
int spw_fill_site(struct spw_inventory *inventory, struct spw_stock *stock, struct spw_site site,
                  uint64_t deadline_ns);

/*
 * The handiest copy of the bytes from this offset on, for as far as they lie end to end. False if
 * the stock lacks the first; the site then only says how many it lacks.
 */
bool spw_stock_find(const struct spw_stock *stock, uint64_t offset_bytes, struct spw_site *found);

#endif
