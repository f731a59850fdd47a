/* All that a cache knows of one block: 64 bytes, and its key if that is longer than 8. */
#ifndef SPW_CACHE_BLOCK_H
#define SPW_CACHE_BLOCK_H

#include "base/extent.h"
#include "base/numbers.h"
#include "rank/ranking.h"

/* 0 is none. */
typedef uint32_t spw_block_id;

/* Requests and leases are limited to half of what a block can count. */
enum { SPW_COUNTER_BITS = 23 };

/* Each block that is present and in memory is on one list of its tier. */
enum spw_standing {
    SPW_UNLISTED,
    SPW_DUE,     /* it waits to be written to disk */
    SPW_SINKING, /* it waits to move from the device to the host */
    SPW_PINNED,
    SPW_WARM,
    SPW_COLD, /* its memory goes to the next block that needs some */
    SPW_STANDINGS
};

enum spw_disk_state {
    SPW_NOT_ON_DISK,
    SPW_BEING_WRITTEN, /* from here on it has space there */
    SPW_WRITTEN,
    /* Only with a store, as commits take it up. */
    SPW_TO_RECORD,
    SPW_RECORDED,
    SPW_BEING_REMOVED
};

struct spw_pieces {
    uint32_t count;
    struct spw_extent extents[];
};

struct spw_block {
    /* These never change, so they can be read without the lock. */
    uint64_t size_bytes : 41, key_bytes : 10, space : 3, slot : 10;
    union {
        char bytes[sizeof(char *)];
        char *pointer;
    } key;

    uint64_t checksum;
    union {
        uint64_t offset;
        struct spw_pieces *pieces; /* if it is scattered */
    } disk;
    char *memory; /* or NULL */
    spw_block_id older, newer;
    spw_block_id next; /* in its bucket, or else among the removed or the unused */
    spw_rank rank;     /* 0 unless it is present, which is to say found under its key */

    uint64_t leases : SPW_COUNTER_BITS; /* keep it from eviction */
    uint64_t pins : SPW_COUNTER_BITS;   /* keep its memory */
    uint64_t standing : 3, disk_state : 3;
    bool has_checksum : 1, is_scattered : 1, is_on_device : 1, is_being_read : 1;
    bool is_cold : 1, is_sinking : 1;
    bool is_due : 1;        /* flushes of its epoch wait for it... */
    bool has_odd_epoch : 1; /* ...and only two epochs are open at once */
    bool is_unwritable : 1; /* its latest write failed or was skipped */
    bool is_shadow : 1;     /* it stays in the store until what replaced it has been written */
    bool has_shadow : 1;
    bool is_leased_on_disk : 1;
};

_Static_assert(sizeof(struct spw_block) <= 64, "a million blocks must stay cheap");

static inline struct spw_key spw_block_key(const struct spw_block *block)
{
    bool is_inline = block->key_bytes <= sizeof block->key.bytes;

    return (struct spw_key){is_inline ? block->key.bytes : block->key.pointer, block->key_bytes};
}

static inline bool spw_is_on_disk(const struct spw_block *block)
{
    return block->disk_state >= SPW_WRITTEN;
}

static inline enum spw_tier spw_block_tier(const struct spw_block *block)
{
    if (!block->memory)
        return SPW_TIER_DISK;
    return block->is_on_device ? SPW_TIER_DEVICE : SPW_TIER_HOST;
}

/* Even an empty block has a sector, whose offset names it in a store. */
static inline uint64_t spw_disk_bytes(uint64_t size_bytes)
{
    return spw_align_up(spw_max(size_bytes, 1), SPW_SECTOR_BYTES);
}

/* Smaller blocks are gathered into larger writes, so their memory need not be aligned. */
#define SPW_PACKED_BYTES (64 * SPW_KIB)

static inline uint64_t spw_memory_alignment(uint64_t size_bytes)
{
    return size_bytes < SPW_PACKED_BYTES ? 256 : SPW_SECTOR_BYTES;
}

static inline uint64_t spw_memory_bytes(uint64_t size_bytes)
{
    return spw_align_up(spw_max(size_bytes, 1), spw_memory_alignment(size_bytes));
}

#endif
