/* Caches for tests, used through the public API. Keys are numbers, and payloads follow from them.
 */
#ifndef TESTS_CACHE_CACHE_RIG_H
#define TESTS_CACHE_CACHE_RIG_H

#include <limits.h>

#include "support/rig.h"

struct cache_rig {
    spw_manager *manager;
    spw_cache *cache;
    struct spw_namespace space;
    char settings[512];
    char store_path[PATH_MAX]; /* "" if it has no store */
};

/*
 * Settings are as in support/rig.h, and follow "device.kind=none host.size=0". A cache.path of "@"
 * stands for a new store, which cache_rig_close() removes.
 */
struct cache_rig *cache_rig_open(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cache_rig_close(struct cache_rig *rig);

/* Opens a cache in `rig->space`, with the rig's settings followed by `more`. */
int cache_rig_try_open(struct cache_rig *rig, const char *more, spw_cache **cache);

/* Closes the cache, unless it is NULL, and opens it again as above. */
void cache_rig_reopen(struct cache_rig *rig, const char *more);

/* The statistic "cache.NAME". */
uint64_t cache_number(spw_cache *cache, const char *name);

/* Waits for a statistic that threads raise behind the caller. */
void cache_await_number(spw_cache *cache, const char *name, uint64_t least);

/* Odd numbers have keys too long to lie within a block's record, and even ones do not. */
struct test_key {
    uint64_t words[2];
};
struct spw_key cache_key(uint64_t number, struct test_key *storage);

/* The same numbers give the same bytes, and a shorter payload is the start of a longer one. */
void payload_fill(void *data, uint64_t size_bytes, uint64_t key, uint64_t version);
bool payload_matches(const void *data, uint64_t size_bytes, uint64_t key, uint64_t version);

/* Consecutive keys, each with one buffer that is aligned to a sector. */
struct test_batch {
    struct spw_batch batch;
    spw_request request;
    uint64_t first_key;
    struct test_key *key_storage;
    struct spw_key *keys;
    struct spw_buffer *buffers;
    char *memory;
    int *statuses;
    uint64_t *sizes_bytes;
};

struct test_batch *batch_create(uint64_t first_key, uint64_t count, uint64_t size_bytes);
void batch_destroy(struct test_batch *batch);
void batch_fill(struct test_batch *batch, uint64_t version);
int batch_wait(spw_cache *cache, struct test_batch *batch);

/* Starts a put, get or prefetch, and waits for it. */
int batch_run(spw_cache *cache, struct test_batch *batch,
              int (*start)(spw_cache *, const struct spw_batch *, spw_request *));

/* Fails the test if a key that hit has other bytes than `version`. Gives how many hit. */
uint64_t batch_check(const struct test_batch *batch, uint64_t version);

/* These wait, and give the key's status. A get fails the test if it hits with other bytes. */
int cache_put(spw_cache *cache, uint64_t key, uint64_t version, uint64_t size_bytes);
int cache_get(spw_cache *cache, uint64_t key, uint64_t version, uint64_t size_bytes);
int cache_prefetch(spw_cache *cache, uint64_t key, uint32_t flags);

/* Puts version 0 of consecutive keys, one at a time. Each must succeed. */
void cache_put_each(spw_cache *cache, uint64_t first_key, uint64_t count, uint64_t size_bytes);

/* How many of some consecutive keys exist. */
uint64_t cache_count(spw_cache *cache, uint64_t first_key, uint64_t count);
bool cache_has(spw_cache *cache, uint64_t key);
void cache_delete(spw_cache *cache, uint64_t key);

/* The key must be present. `info` may be NULL. */
spw_lease cache_lease(spw_cache *cache, uint64_t key, struct spw_lease_info *info);
enum spw_tier cache_tier_of(spw_cache *cache, uint64_t key);

#endif
