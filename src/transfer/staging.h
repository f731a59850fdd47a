/* One direction's staging slots. Small chunks share a slot, in eighths. Not thread-safe. */
#ifndef SPW_TRANSFER_STAGING_H
#define SPW_TRANSFER_STAGING_H

#include "transfer/chunking.h"

/* All zero has no slots. */
struct spw_staging {
    char *memory;
    struct spw_chunking chunking;
    uint8_t *taken; /* by slot: a bit for each eighth */
    unsigned latest;
};

int spw_staging_init(struct spw_staging *staging, char *memory, struct spw_chunking chunking);
void spw_staging_free(struct spw_staging *staging);

/* Sector-aligned room for up to a chunk, in whole sectors, or NULL if there is none now. */
char *spw_staging_take(struct spw_staging *staging, uint64_t size_bytes);
void spw_staging_give(struct spw_staging *staging, const char *room, uint64_t size_bytes);

#endif
