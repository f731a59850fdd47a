/* Runs tests on each combination of tiers. Each test finds a new, empty cache in `fixture`. */
#ifndef TESTS_CACHE_EACH_SETUP_H
#define TESTS_CACHE_EACH_SETUP_H

#include "base/array.h"
#include "cache/cache_rig.h"

/* What the cache has of each tier that is there. A store's index comes out of its disk space. */
#define SETUP_MEMORY_BYTES (4 * SPW_MIB)
#define SETUP_DISK_BYTES (12 * SPW_MIB)

enum setup_trait { HAS_DEVICE = 1, HAS_HOST = 2, HAS_DISK = 4, HAS_STORE = 8 };

extern struct fixture {
    struct cache_rig *rig;
    spw_cache *cache;
    unsigned traits;
    uint32_t flags; /* of batches: where there is a device, buffers are on it */
} fixture;

/* On every setup that has all traits of `needed` and none of `barred`. Gives how many failed. */
int run_on_setups(const struct CMUnitTest *tests, size_t count, unsigned needed, unsigned barred);

/* Unless NULL, it is called before each cache is closed, to undo what a failed test has left. */
extern void (*fixture_mend)(void);

/* These are as in cache_rig.h, on the fixture. */
void fixture_reopen(const char *more);
struct test_batch *fixture_batch(uint64_t first_key, uint64_t count, uint64_t size_bytes);
int fixture_put(uint64_t key, uint64_t version, uint64_t size_bytes);
int fixture_get(uint64_t key, uint64_t version, uint64_t size_bytes);
uint64_t fixture_number(const char *name);

/* One batch, of which every key must succeed. */
void fixture_put_all(uint64_t first_key, uint64_t count, uint64_t version, uint64_t size_bytes);

/* One batch, of which every key must hit with the right bytes or miss. Gives how many hit. */
uint64_t fixture_get_all(uint64_t first_key, uint64_t count, uint64_t version, uint64_t size_bytes);

void fixture_flush(void);

/* Leaves the blocks that were in memory only on disk, and no other block present. */
void fixture_push_to_disk(void);

/* The most that one block can have. */
uint64_t fixture_largest_bytes(void);

/* Clears the cache, and fails the test unless all its room is then free. */
void fixture_assert_no_leak(void);

#endif
