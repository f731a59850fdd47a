#include "transfer/chunking.h"

#include "spillway.h"

struct spw_chunking spw_fit_staging(struct spw_chunking wanted, uint64_t host_bytes)
{
    const unsigned shallow = 8; /* below this, depth matters more than the size of a chunk */
    uint64_t most_bytes = spw_max(host_bytes / 4, spw_min(host_bytes / 2, 16 * SPW_MIB));

    while (spw_staging_bytes(wanted) > most_bytes) {
        if (wanted.depth <= shallow && wanted.chunk_bytes > SPW_BLOCK_BYTES)
            wanted.chunk_bytes = spw_round_up(wanted.chunk_bytes / 2, SPW_BLOCK_BYTES);
        else if (wanted.depth > 1)
            wanted.depth--;
        else
            break;
    }
    return wanted;
}
