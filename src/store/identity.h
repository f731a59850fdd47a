/* What ties a block's bytes to its namespace and key. All of it is part of the stored format. */
#ifndef SPW_STORE_IDENTITY_H
#define SPW_STORE_IDENTITY_H

#include <stddef.h>
#include <stdint.h>

#include "spillway.h"

#define SPW_MAX_CACHED_BYTES (UINT64_C(1) << 40)

enum { SPW_SPACE_TEXT_BYTES = 484 };

/* All zero is none. Equal names have equal bytes. */
struct spw_space_name {
    uint64_t rank;
    char text[SPW_SPACE_TEXT_BYTES]; /* model, revision, dtype and layout, each ended by a NUL */
    uint32_t unused;
};

int spw_name_space(const struct spw_namespace *space, struct spw_space_name *name);

uint64_t spw_space_seed(const struct spw_space_name *name);
uint64_t spw_key_seed(uint64_t space_seed, const void *key, size_t key_bytes);

/* A block's checksum is the XXH3-64 of its bytes, with its key's seed. */
struct spw_digest;

/* NULL, with the message set, if memory runs out. */
struct spw_digest *spw_digest_create(void);
void spw_digest_destroy(struct spw_digest *digest);

void spw_digest_begin(struct spw_digest *digest, uint64_t key_seed);
void spw_digest_add(struct spw_digest *digest, const void *data, uint64_t size_bytes);
uint64_t spw_digest_end(const struct spw_digest *digest);

#endif
