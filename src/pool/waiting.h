/* What a full pool does: it reclaims, then waits in line, and at last reports. */
#ifndef SPW_POOL_WAITING_H
#define SPW_POOL_WAITING_H

#include "pool/pool.h"

/* Needs the pool's lock, and may drop it for a while. */
int spw_pool_wait_for_room(struct spw_pool *pool, const struct spw_need *need, uint64_t *address);

#endif
