#include "transfer/staging.h"

#include <stdlib.h>

#include "base/array.h"

_Static_assert(SPW_SMALL_CHUNKS <= 8, "a slot's parts are the bits of a byte");

int spw_staging_init(struct spw_staging *staging, char *memory, struct spw_chunking chunking)
{
    *staging = (struct spw_staging){memory, chunking, spw_allocate(chunking.depth, 1), 0};
    return staging->taken ? 0 : -ENOMEM;
}

void spw_staging_free(struct spw_staging *staging)
{
    free(staging->taken);
}

static uint64_t part_bytes(const struct spw_staging *staging)
{
    return staging->chunking.chunk_bytes / SPW_SMALL_CHUNKS;
}

static unsigned mask_for(const struct spw_staging *staging, uint64_t size_bytes)
{
    return (1U << spw_divide_up(size_bytes, part_bytes(staging))) - 1;
}

/* Chunks end in about the order that they began, so room is mostly just past the latest. */
char *spw_staging_take(struct spw_staging *staging, uint64_t size_bytes)
{
    unsigned mask = mask_for(staging, size_bytes);

    for (unsigned i = 0; i < staging->chunking.depth; i++) {
        unsigned slot = (staging->latest + i) % staging->chunking.depth;

        for (unsigned part = 0; !(mask << part >> SPW_SMALL_CHUNKS); part++) {
            if (staging->taken[slot] & mask << part)
                continue;
            staging->taken[slot] |= (uint8_t)(mask << part);
            staging->latest = slot;
            return staging->memory +
                   ((uint64_t)slot * SPW_SMALL_CHUNKS + part) * part_bytes(staging);
        }
    }
    return NULL;
}

void spw_staging_give(struct spw_staging *staging, const char *room, uint64_t size_bytes)
{
    uint64_t index = (uint64_t)(room - staging->memory) / part_bytes(staging);

    staging->taken[index / SPW_SMALL_CHUNKS] &=
        (uint8_t) ~(mask_for(staging, size_bytes) << index % SPW_SMALL_CHUNKS);
}
