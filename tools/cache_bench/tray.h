/* What one request to the cache needs: its keys, a buffer for each, and room for the results. */
#ifndef TOOLS_CACHE_BENCH_TRAY_H
#define TOOLS_CACHE_BENCH_TRAY_H

#include "cache_bench/block_key.h"
#include "spillway.h"

struct tray {
    uint64_t block_bytes;
    size_t capacity, count;
    struct block_key *blocks;
    struct spw_key *keys; /* point to those */
    struct spw_buffer *buffers;
    int *statuses;
    uint64_t *sizes_bytes;
    spw_request request; /* 0 while there is none */
};

/* What a block takes on disk, and of a tray's memory. */
static inline uint64_t block_slot_bytes(uint64_t block_bytes)
{
    return spw_round_up(block_bytes, SPW_SECTOR_BYTES);
}

/* `memory` has `capacity` slots, and stays the caller's. Free the tray after a failure too. */
int tray_create(char *memory, uint64_t block_bytes, size_t capacity, struct tray *tray);
void tray_free(struct tray *tray);

/* Each starts a request for the first `count` blocks, with the flags and `after` of `batch`. */
int tray_put(struct tray *tray, spw_cache *cache, struct spw_batch batch);
int tray_get(struct tray *tray, spw_cache *cache, struct spw_batch batch);
int tray_prefetch(struct tray *tray, spw_cache *cache, struct spw_batch batch);

/*
 * Waits for the request. It fails only for a status that a working cache does not give: a miss, a
 * corrupt block, one that is too large and a lack of room are the caller's to count.
 */
int tray_wait(struct tray *tray, spw_cache *cache);

/* Gives each of the first `count` buffers its block's bytes. */
void tray_write_blocks(struct tray *tray);

/* Before a get, so that what an earlier request left in them cannot pass for the blocks. */
void tray_wipe(struct tray *tray);

/* After a get: whether the cache claimed to have this block, and whether every byte is right. */
bool tray_was_served(const struct tray *tray, size_t index);
bool tray_has_block(const struct tray *tray, size_t index);

#endif
