/*
 * Paging on demand: has one step's tensors lie whole in the compute tier. It takes free room where
 * there is some, and otherwise evicts in a circle. If the step's own tensors leave no room for each
 * other it packs them end to end, so any step works that is no larger than the tier.
 */
#ifndef SPW_PAGE_DEMAND_H
#define SPW_PAGE_DEMAND_H

#include "page/inventory.h"

struct spw_demand {
    struct spw_stock *stock;
    uint64_t size_bytes; /* not 0; the stock grows to it, and shrinks to it if room is short */
    uint64_t alignment_bytes;
    bool writes;
    struct spw_stretch seat; /* set by the call */
};

/* Each stock comes once. After a failure, calling again goes on from there. */
int spw_page_in(struct spw_inventory *inventory, enum spw_tier tier, struct spw_demand *demands,
                size_t count, uint64_t deadline_ns);

/* The least room in which they can all be met, as their stocks are now. It changes their seats. */
uint64_t spw_demanded_bytes(struct spw_inventory *inventory, enum spw_tier tier,
                            struct spw_demand *demands, size_t count);

#endif
