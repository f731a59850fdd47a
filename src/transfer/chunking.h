/* How transfers are cut up, and the memory that this takes. */
#ifndef SPW_TRANSFER_CHUNKING_H
#define SPW_TRANSFER_CHUNKING_H

#include "base/numbers.h"
#include "spillway.h"

/* Chunks to keep in flight in each direction of the disk. Staging takes a slot for each. */
struct spw_chunking {
    uint64_t chunk_bytes;
    unsigned depth;
};

/* A queue is measured in bytes, so up to this many small transfers take the place of a chunk. */
enum { SPW_SMALL_CHUNKS = 8 };

/* No link needs more than some thousand. */
static inline unsigned spw_most_requests(uint64_t depth)
{
    return (unsigned)spw_max(depth, spw_min(SPW_SMALL_CHUNKS * depth, 2048));
}

static inline uint64_t spw_staging_bytes(struct spw_chunking chunking)
{
    return 2 * chunking.chunk_bytes * chunking.depth;
}

/* Slots for lent files lie outside the budgets, so that they work with any host tier, or none. */
#define SPW_LEAST_BOUNCE_BYTES (4 * SPW_MIB)
#define SPW_MOST_BOUNCE_BYTES (16 * SPW_MIB)

/* Each chunk of a lent file has a slot of its own. */
struct spw_lent_chunking {
    uint64_t chunk_bytes, slot_bytes;
    unsigned depth;
};

/* The most that one direction has. */
static inline unsigned spw_lent_depth(unsigned depth)
{
    return (unsigned)spw_min(depth, SPW_MOST_BOUNCE_BYTES / SPW_IO_UNIT_BYTES);
}

/* For slots that hold whole chunks, in about a sixteenth of the host tier's size. */
struct spw_lent_chunking spw_fit_bounce(struct spw_chunking wanted, uint64_t host_bytes);

/* Scales `wanted` down until staging takes a modest part of the host tier, or is the least. */
struct spw_chunking spw_fit_staging(struct spw_chunking wanted, uint64_t host_bytes);

#endif
