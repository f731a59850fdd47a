/* Turns moves into copies: decides for each part whether it goes to the host or the disk. */
#ifndef SPW_PLAN_ROUTES_H
#define SPW_PLAN_ROUTES_H

#include "plan/moves.h"

struct spw_routing {
    uint64_t shelf_bytes; /* of the host, for each frame */
    bool is_tight;        /* the shelf is kept as low as it can be */
    /* What comes from or goes to the disk rests on the shelf, and does not just pass staging. */
    bool is_buffered;
    bool spares_disk; /* what needs no write is evicted first */
};

/*
 * Adds the operations, and the frame segments below the compute tier, to a schedule that has its
 * homes. Returns 1 if the shelf is too small and there is no disk.
 */
int spw_route(const struct spw_seating *seating, const struct spw_moves *moves,
              struct spw_routing routing, struct spw_schedule *schedule);

#endif
