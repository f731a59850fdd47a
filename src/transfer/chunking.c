#include "transfer/chunking.h"

#include "spillway.h"

/* Below this, depth matters more than the size of a chunk. */
enum { SHALLOW = 8 };

struct spw_lent_chunking spw_fit_bounce(struct spw_chunking wanted, uint64_t host_bytes)
{
    uint64_t share_bytes =
        spw_max(spw_round_down(host_bytes / 16, 2 * SPW_MIB), SPW_LEAST_BOUNCE_BYTES);
    uint64_t most_bytes = spw_min(host_bytes ? share_bytes : UINT64_MAX, SPW_MOST_BOUNCE_BYTES);
    uint64_t largest_bytes = most_bytes / spw_min(wanted.depth, SHALLOW) - SPW_SECTOR_BYTES;
    uint64_t chunk_bytes =
        spw_min(wanted.chunk_bytes, spw_round_down(largest_bytes, SPW_IO_UNIT_BYTES));
    uint64_t slot_bytes = chunk_bytes + SPW_SECTOR_BYTES; /* a chunk meets one sector more */

    return (struct spw_lent_chunking){chunk_bytes, slot_bytes,
                                      (unsigned)spw_min(wanted.depth, most_bytes / slot_bytes)};
}

struct spw_chunking spw_fit_staging(struct spw_chunking wanted, uint64_t host_bytes)
{
    uint64_t most_bytes = spw_max(host_bytes / 4, spw_min(host_bytes / 2, 16 * SPW_MIB));

    while (spw_staging_bytes(wanted) > most_bytes) {
        if (wanted.depth <= SHALLOW && wanted.chunk_bytes > SPW_IO_UNIT_BYTES)
            wanted.chunk_bytes = spw_round_up(wanted.chunk_bytes / 2, SPW_IO_UNIT_BYTES);
        else if (wanted.depth > 1)
            wanted.depth--;
        else
            break;
    }
    return wanted;
}
