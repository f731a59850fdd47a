/* Finds a new schedule its room on disk, so that weights that are there already can stay. */
#ifndef SPW_REPLAN_READDRESS_H
#define SPW_REPLAN_READDRESS_H

#include "page/inventory.h"
#include "plan/schedule.h"

/*
 * Afterwards the offsets of the disk's shared segment are those of the spill file, and the other
 * segments start at `*frames_address`. `stocks` is by tensor, and may have NULLs. Nothing moves.
 * Gives -EAGAIN if the disk has no room. After a failure the schedule is as it was.
 */
int spw_readdress(struct spw_schedule *schedule, uint32_t frame_count,
                  struct spw_inventory *inventory, struct spw_stock *const *stocks,
                  uint64_t deadline_ns, uint64_t *frames_address);

#endif
