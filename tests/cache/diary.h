/*
 * Random work on a cache with a store, with a note of each change before it is asked for. The notes
 * say what a crash may leave. They hold no pointer to the heap, so processes can share them.
 */
#ifndef TESTS_CACHE_DIARY_H
#define TESTS_CACHE_DIARY_H

#include "support/rig.h"

enum { DIARY_KEYS = 48, DIARY_FLUSH = DIARY_KEYS, DIARY_MOST_NOTES = 1 << 18 };

struct diary_note {
    uint32_t key;     /* or DIARY_FLUSH, once one has succeeded */
    uint32_t version; /* gives the block's size and bytes; 0 deletes it */
    size_t moment;
};

struct diary {
    uint64_t most_block_bytes; /* up to 512 KiB */
    bool may_evict;
    size_t (*now)(void); /* may be NULL */

    uint64_t seed;
    _Atomic size_t note_count, step_count;
    struct diary_note notes[DIARY_MOST_NOTES];
};

/* Settings are as for open_manager(), and `path` is the store. */
spw_manager *diary_open_manager(const char *settings, const char *path);
spw_cache *diary_open_cache(spw_manager *manager);

uint64_t diary_evictions(spw_cache *cache);

/* Some puts, gets and deletes, and perhaps a flush. */
void diary_step(struct diary *diary, spw_cache *cache);

/*
 * Fails the test unless a cache that was just opened holds what a crash at `moment` may leave, and
 * all other space is free. Gives each key's version, and how many are present.
 */
unsigned diary_audit(const struct diary *diary, spw_cache *cache, size_t moment,
                     uint32_t versions[DIARY_KEYS]);

/* Notes that the store durably holds these. */
void diary_settle(struct diary *diary, const uint32_t versions[DIARY_KEYS]);

#endif
