/*
 * A courier moves and checksums the bytes of blocks, for one thread that waits meanwhile and holds
 * no lock. Whatever direct I/O cannot reach passes through its window. A failure sets the message.
 */
#ifndef SPW_CACHE_COURIER_H
#define SPW_CACHE_COURIER_H

#include <semaphore.h>

#include "cache/convoy.h"
#include "store/identity.h"

#define SPW_WINDOW_BYTES SPW_MIB

enum { SPW_COURIER_WAGONS = 16 };

struct spw_courier {
    char *window;
    /* If it is set, this has carried the block, and reading or writing only checks it. */
    const struct spw_convoy *flown;

    struct spw_key key; /* for messages */
    struct spw_digest *digest;
    bool blames_drive;      /* for the latest failure */
    uint64_t disk_requests; /* the owner may reset it */

    struct spw_convoy convoy;
    struct spw_wagon wagons[SPW_COURIER_WAGONS];
    sem_t arrived;
};

/* `window` is NULL if it never waits for the disk. Closing is allowed after a failure. */
int spw_courier_open(struct spw_courier *courier, const struct spw_road *road, char *window);
void spw_courier_close(struct spw_courier *courier);

/* Begins on another block. Calls that hash then add to its checksum. */
void spw_courier_begin(struct spw_courier *courier, struct spw_key key, uint64_t seed);

/* The bytes are on the host. */
void spw_courier_hash(struct spw_courier *courier, struct spw_trail from, uint64_t size_bytes);

/* From memory to memory. To hash, one side must be on the host. */
int spw_courier_copy(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                     uint64_t size_bytes, bool hashes);

/* It always hashes. What it sends once the read is urgent goes before prefetches and writes. */
int spw_courier_read(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                     uint64_t size_bytes, const atomic_bool *is_urgent);

int spw_courier_write(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                      uint64_t size_bytes, bool hashes);

struct spw_key_text {
    char text[160];
};

/* The start of a key, with what cannot be printed escaped. */
struct spw_key_text spw_key_text(struct spw_key key);

#endif
