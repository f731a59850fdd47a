/* Reads every block of a store, and accounts for every sector. */
#ifndef TOOLS_STORE_VERIFY_H
#define TOOLS_STORE_VERIFY_H

#include "store/contents.h"

enum { MOST_NAMED_BLOCKS = 20 };

struct damaged_block {
    const struct stored_block *block;
    int read_error; /* an errno, or 0 if its checksum differs */
};

struct store_verdict {
    bool is_sound;
    uint64_t free_bytes; /* the sum of the gaps between blocks */
    uint64_t damaged_count;
    struct damaged_block damaged[MOST_NAMED_BLOCKS]; /* the first of them */
    uint64_t time_ns;
};

/* The contents list their blocks, and their store is still open. Damage is not a failure. */
int store_verify(const struct store_contents *contents, struct store_verdict *verdict);

#endif
