/* What the index of a store says. */
#ifndef TOOLS_STORE_CONTENTS_H
#define TOOLS_STORE_CONTENTS_H

#include "base/array.h"
#include "store/store.h"

struct store_tally {
    uint64_t blocks, payload_bytes;
    uint64_t used_bytes; /* in whole sectors */
};

struct stored_block {
    uint64_t offset; /* of its first extent */
    uint64_t size_bytes, checksum;
    size_t first_extent, key_start; /* in the arrays of its contents */
    uint32_t extent_count, key_bytes, space;
};

struct store_contents {
    struct spw_store_facts facts;
    struct store_tally total, spaces[SPW_STORE_NAMESPACES];
    uint64_t index_used_bytes;

    bool lists_blocks;
    SPW_ARRAY(struct stored_block) blocks; /* in the order of the disk */
    SPW_ARRAY(struct spw_extent) extents;
    SPW_ARRAY(uint8_t) keys;
};

/* Loads the store. Free the contents after a failure too. */
int store_contents_read(struct spw_store *store, bool lists_blocks,
                        struct store_contents *contents);
void store_contents_free(struct store_contents *contents);

#endif
