/* A count of a pool's live blocks. It looks at each one, so that allocating need keep no totals. */
#ifndef SPW_POOL_CENSUS_H
#define SPW_POOL_CENSUS_H

#include "pool/pool.h"

enum { SPW_LISTED_BLOCKS = 5 };

struct spw_usage {
    uint64_t blocks, requested_bytes, allocated_bytes;
};

struct spw_listed_block {
    uint64_t address, requested_bytes;
    uint32_t holder;
};

struct spw_census {
    struct spw_usage total, classes[SPW_CLASSES];
    uint64_t holder_bytes[SPW_MAX_HOLDERS]; /* as requested */
    struct spw_tally tally, tallies[SPW_CLASSES];
    struct spw_listed_block largest[SPW_LISTED_BLOCKS]; /* ended by a size of 0, if fewer */
    uint64_t free_bytes;
};

/* Needs the pool's lock. `leaks_only` leaves out the blocks of the library's own holders. */
void spw_census_take(const struct spw_pool *pool, bool leaks_only, struct spw_census *census);

#endif
