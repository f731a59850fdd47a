/*
 * A courier moves and checksums the bytes of blocks, for one thread that waits meanwhile and holds
 * no lock. Whatever direct I/O cannot reach passes through its window. A failure sets the message.
 */
#ifndef SPW_CACHE_COURIER_H
#define SPW_CACHE_COURIER_H

#include <semaphore.h>
#include <stdatomic.h>

#include "base/extent.h"
#include "store/identity.h"
#include "transfer/mover.h"

#define SPW_WINDOW_BYTES SPW_MIB

enum { SPW_COURIER_TRANSFERS = 16 };

/* Where a block's bytes lie, in order. In memory, offsets are addresses. */
struct spw_trail {
    enum spw_tier tier;
    const struct spw_extent *extents;
    uint64_t passed_bytes; /* of the first extent */
    bool is_padded;        /* it is aligned, and owns the rest of its last sector */
};

struct spw_courier {
    /* Set before it is opened. */
    struct spw_mover *mover;
    struct spw_endpoint disk; /* where offsets on disk count from */
    char *window;
    bool copies_aligned; /* callers' buffers pass through the window whatever their alignment */

    struct spw_key key; /* for messages */
    struct spw_digest *digest;
    bool blames_drive; /* for the latest failure */

    struct spw_courier_transfer {
        struct spw_transfer transfer;
        struct spw_courier *courier;
    } transfers[SPW_COURIER_TRANSFERS];
    unsigned sent_count;
    atomic_uint awaited_count;
    sem_t arrived;
    uint64_t disk_requests; /* the owner may reset it */
};

int spw_courier_open(struct spw_courier *courier);
void spw_courier_close(struct spw_courier *courier);

/* Begins on another block. Calls that hash then add to its checksum. */
void spw_courier_begin(struct spw_courier *courier, struct spw_key key, uint64_t seed);

/* The bytes are on the host. */
void spw_courier_hash(struct spw_courier *courier, struct spw_trail from, uint64_t size_bytes);

/* From memory to memory. To hash, one side must be on the host. */
int spw_courier_copy(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                     uint64_t size_bytes, bool hashes);

/* It always hashes. An urgent read goes before prefetches and writes. */
int spw_courier_read(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                     uint64_t size_bytes, bool is_urgent);

int spw_courier_write(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                      uint64_t size_bytes, bool hashes);

struct spw_key_text {
    char text[160];
};

/* The start of a key, with what cannot be printed escaped. */
struct spw_key_text spw_key_text(struct spw_key key);

#endif
