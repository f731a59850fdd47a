/* The regions that a pool has taken from its tier, and who is told of them. Not thread-safe. */
#ifndef SPW_POOL_REGIONS_H
#define SPW_POOL_REGIONS_H

#include "base/array.h"
#include "manager/tier.h"
#include "pool/labels.h"

struct spw_region {
    struct spw_reservation reservation;
    struct spw_range *span;
};

struct spw_visitor {
    int (*visit)(void *context, enum spw_region_event event, void *start, uint64_t size_bytes);
    void *context;
};

struct spw_regions {
    struct spw_tier_owner *owner; /* NULL if there is no memory behind them */
    struct spw_ranges *ranges;    /* each region is a span there, by its addresses */
    struct spw_label_map *labels;
    uint64_t most_bytes;
    uint64_t region_bytes; /* or SPW_AUTO */
    bool is_watched;       /* by the sanitizer */

    SPW_ARRAY(struct spw_region) taken;
    SPW_ARRAY(struct spw_visitor) visitors;
    uint64_t size_bytes, peak_bytes;
};

/* How much more they may take. */
static inline uint64_t spw_regions_spare_bytes(const struct spw_regions *regions)
{
    return regions->most_bytes - regions->size_bytes;
}

/* What to ask of the tier for one more, which holds this block. */
struct spw_region_request spw_regions_request(const struct spw_regions *regions,
                                              uint64_t block_bytes, uint64_t alignment_bytes);

/* The largest block that they could ever hold. */
uint64_t spw_regions_largest_block(const struct spw_regions *regions, uint64_t alignment_bytes);

/* Takes one that holds this block. Gives -EAGAIN, with no message, if there is no room now. */
int spw_regions_grow(struct spw_regions *regions, uint64_t block_bytes, uint64_t alignment_bytes);

/* Makes a region of the reservation, or else releases that. */
int spw_regions_add(struct spw_regions *regions, struct spw_reservation reservation);

void spw_regions_give_back_idle(struct spw_regions *regions);

int spw_regions_add_visitor(struct spw_regions *regions, struct spw_visitor visitor);

/* Tells the visitors that every region leaves, and forgets them. */
void spw_regions_dismiss_visitors(struct spw_regions *regions);

/* Gives all back, in use or not. */
void spw_regions_free(struct spw_regions *regions);

#endif
