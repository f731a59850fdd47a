/*
 * The file of a persistent cache, and the index in it that says which blocks its space holds. The
 * cache moves the blocks themselves. Calls block, and one thread at a time makes them.
 *
 * The cache adds a block only once its bytes are written, and reuses its space only once its
 * removal is committed. That order is what makes each block whole or absent after a power cut.
 */
#ifndef SPW_STORE_STORE_H
#define SPW_STORE_STORE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/extent.h"
#include "base/fallback.h"
#include "spillway.h"
#include "store/identity.h"

enum { SPW_STORE_NAMESPACES = 8, SPW_MAX_EXTENTS = 64 };

struct spw_store;

struct spw_record {
    const void *key;
    uint32_t key_bytes;
    uint32_t space; /* its namespace's slot */
    uint64_t size_bytes, checksum;
    uint64_t last_use; /* orders the blocks by age */
    /* Whole sectors, from the start of the space for blocks: at least one, and none to spare. */
    const struct spw_extent *extents;
    uint32_t extent_count;
};

struct spw_store_facts {
    int fd; /* for direct I/O, if the file system has that */
    unsigned version;
    uint64_t file_bytes;
    struct spw_extent blocks; /* the space for blocks, in the file */
    uint64_t index_bytes;     /* see spw_record_bytes() */
    struct spw_space_name spaces[SPW_STORE_NAMESPACES];
    uint64_t opened_ns[SPW_STORE_NAMESPACES]; /* when each was last opened, since 1970 */
    uint32_t space;                           /* the slot of the namespace that it was opened for */
    /* Known once it is loaded. */
    bool was_closed;
    uint64_t damaged_pages, lost_records;
};

struct spw_store_request {
    const char *path;
    uint64_t size_bytes;                /* of the whole file, or 0 for what it has or a default */
    const struct spw_space_name *space; /* or NULL only to read a store that exists */
};

/* Locks it, and creates it if need be. Fails as spw_cache_open() does. `fallbacks` outlive it. */
int spw_store_open(const struct spw_store_request *request, struct spw_fallbacks *fallbacks,
                   struct spw_store **store);

/* With `is_clean`, all is committed and it notes that, as far as it can. No I/O may be unfinished.
 */
void spw_store_close(struct spw_store *store, bool is_clean);

const struct spw_store_facts *spw_store_facts(const struct spw_store *store);

/*
 * Once, after opening: visits every block, least recently used first, and reads none. No two share
 * a key in one namespace or a sector, and together they fit `index_bytes`. Where all slots were
 * taken, the blocks of the namespace opened longest ago are left out. It stops at a status that is
 * not 0.
 */
int spw_store_load(struct spw_store *store,
                   int (*visit)(void *context, const struct spw_record *record), void *context);

/* What a block takes of `index_bytes`. The cache keeps the sum for all that it records within it.
 */
uint64_t spw_record_bytes(uint32_t key_bytes, uint32_t extent_count);

/*
 * Begins a commit of so many additions, which take so much together, and removals. It first makes
 * all finished writes durable. If it sets `is_anew`, the index starts empty: add every block that
 * is to stay, and remove none. It does so after opening, after any failure, when it is full, and
 * if the caller has set it already.
 */
int spw_store_begin(struct spw_store *store, uint64_t added_bytes, uint64_t removal_count,
                    bool *is_anew);

/*
 * Additions come first. One takes the place of any record with the same namespace and key. Remove
 * that one all the same, in the same commit, or it may come back if the index is damaged.
 */
int spw_store_add(struct spw_store *store, const struct spw_record *record);

/* Removes the record whose first extent starts there, unless another has taken its place. */
int spw_store_remove(struct spw_store *store, uint64_t first_offset);

/* A crash before this returns 0 leaves the last commit, with any leading part of this one. */
int spw_store_commit(struct spw_store *store);

#endif
