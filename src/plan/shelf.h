/*
 * The shelf: the host memory in which parts rest between the device and the disk. Nothing computes
 * from it, so a part may lie in several berths, and no room is lost to fragments. Each free
 * berth knows when it is likely to become vacant.
 */
#ifndef SPW_PLAN_SHELF_H
#define SPW_PLAN_SHELF_H

#include "base/tree.h"

struct spw_berth {
    struct spw_node node; /* while it is free: keyed by `vacant_ns`, or by size if it is a crumb */
    struct spw_berth *below, *above;
    struct spw_berth *next; /* the taker's */
    uint64_t offset, size_bytes, vacant_ns;
    bool is_free, is_crumb;
};

struct spw_shelf {
    struct spw_berth *lowest;
    struct spw_tree free, crumbs; /* a crumb was too small to be worth splitting a part for */
    bool is_tight;
    uint64_t height_bytes; /* the highest end of anything that was taken */
};

/*
 * If it `is_tight`, parts are split as finely as it takes to reuse memory. All zero can be freed.
 */
int spw_shelf_init(struct spw_shelf *shelf, uint64_t size_bytes, bool is_tight);
void spw_shelf_free(struct spw_shelf *shelf);

/*
 * Takes `size_bytes`, or as many whole units of them as one berth gives: the last to be vacant
 * by `wanted_ns`, or else the first. Gives NULL as `berth` if nothing is left.
 */
int spw_shelf_take(struct spw_shelf *shelf, uint64_t size_bytes, uint64_t wanted_ns,
                   struct spw_berth **berth);

void spw_shelf_give(struct spw_shelf *shelf, struct spw_berth *berth, uint64_t vacant_ns);

#endif
