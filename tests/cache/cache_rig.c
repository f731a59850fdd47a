#include "cache/cache_rig.h"

#include <stdio.h>
#include <unistd.h>

#include "base/thread.h"

static void *allocate(size_t count, size_t size_bytes)
{
    /* Not calloc(), which tests make fail. */
    size_t total_bytes = spw_align_up(count * size_bytes + 1, 4096);
    void *memory = aligned_alloc(4096, total_bytes);

    if (!memory)
        abort();
    return memset(memory, 0, total_bytes);
}

static void name_store(struct cache_rig *rig)
{
    snprintf(rig->store_path, sizeof rig->store_path, "%s/spillway-store-XXXXXX", test_directory());

    int fd = mkstemp(rig->store_path);
    assert_true(fd >= 0);
    close(fd);
    unlink(rig->store_path);
}

struct cache_rig *cache_rig_open(const char *format, ...)
{
    struct cache_rig *rig = allocate(1, sizeof *rig);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(rig->settings, sizeof rig->settings, format, arguments);
    va_end(arguments);
    if (strstr(rig->settings, "cache.path=@"))
        name_store(rig);
    rig->space = (struct spw_namespace){sizeof rig->space, "model", "revision", "bf16", "paged", 0};
    rig->manager = open_manager("device.kind=none host.size=0 %s", rig->settings);
    cache_rig_reopen(rig, "");
    return rig;
}

void cache_rig_close(struct cache_rig *rig)
{
    int status = spw_cache_close(rig->cache);

    if (rig->store_path[0])
        unlink(rig->store_path);
    assert_ok(status);
    spw_manager_close(rig->manager);
    free(rig);
}

int cache_rig_try_open(struct cache_rig *rig, const char *more, spw_cache **cache)
{
    spw_options *options = make_options("%s %s", rig->settings, more);

    if (rig->store_path[0])
        assert_ok(spw_options_set(options, "cache.path", rig->store_path));

    int status = spw_cache_open(rig->manager, &rig->space, options, cache);
    spw_options_destroy(options);
    return status;
}

void cache_rig_reopen(struct cache_rig *rig, const char *more)
{
    assert_ok(spw_cache_close(rig->cache));
    rig->cache = NULL;
    assert_ok(cache_rig_try_open(rig, more, &rig->cache));
}

uint64_t cache_number(spw_cache *cache, const char *name)
{
    char full_name[128];
    spw_stats *stats;
    uint64_t number;

    snprintf(full_name, sizeof full_name, "cache.%s", name);
    assert_ok(spw_cache_stats(cache, &stats));
    assert_ok(spw_stats_number(stats, full_name, &number));
    spw_stats_destroy(stats);
    return number;
}

void cache_await_number(spw_cache *cache, const char *name, uint64_t least)
{
    for (uint64_t deadline_ns = spw_now_ns() + PATIENCE_NS; cache_number(cache, name) < least;) {
        if (spw_now_ns() > deadline_ns)
            fail_now("cache.%s stays below %llu", name, (unsigned long long)least);
        usleep(200);
    }
}

struct spw_key cache_key(uint64_t number, struct test_key *storage)
{
    *storage = (struct test_key){{number, ~number}};
    return (struct spw_key){storage, number % 2 ? sizeof *storage : sizeof number};
}

static uint64_t first_word(uint64_t key, uint64_t version)
{
    return spw_mix(spw_mix(key + 1) + version);
}

#define WORD_STEP UINT64_C(0x9e3779b97f4a7c15)

/* Checking each word of a payload would be most of a sanitized run, and finds nothing. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined", "thread")))

UNCHECKED void payload_fill(void *data, uint64_t size_bytes, uint64_t key, uint64_t version)
{
    uint64_t word = first_word(key, version), at = 0;

    for (; at + sizeof word <= size_bytes; at += sizeof word, word += WORD_STEP)
        __builtin_memcpy((char *)data + at, &word, sizeof word);
    if (at < size_bytes)
        memcpy((char *)data + at, &word, size_bytes - at);
}

UNCHECKED bool payload_matches(const void *data, uint64_t size_bytes, uint64_t key,
                               uint64_t version)
{
    uint64_t word = first_word(key, version), at = 0;

    for (uint64_t found; at + sizeof word <= size_bytes; at += sizeof word, word += WORD_STEP) {
        __builtin_memcpy(&found, (const char *)data + at, sizeof found);
        if (found != word)
            return false;
    }
    return at == size_bytes || !memcmp((const char *)data + at, &word, size_bytes - at);
}

struct test_batch *batch_create(uint64_t first_key, uint64_t count, uint64_t size_bytes)
{
    struct test_batch *batch = allocate(1, sizeof *batch);
    uint64_t stride_bytes = spw_align_up(size_bytes, 4096);

    batch->first_key = first_key;
    batch->key_storage = allocate(count, sizeof *batch->key_storage);
    batch->keys = allocate(count, sizeof *batch->keys);
    batch->buffers = allocate(count, sizeof *batch->buffers);
    batch->memory = allocate(count, stride_bytes);
    batch->statuses = allocate(count, sizeof *batch->statuses);
    batch->sizes_bytes = allocate(count, sizeof *batch->sizes_bytes);
    for (uint64_t i = 0; i < count; i++) {
        batch->keys[i] = cache_key(first_key + i, &batch->key_storage[i]);
        batch->buffers[i] = (struct spw_buffer){batch->memory + i * stride_bytes, size_bytes};
    }
    batch->batch =
        (struct spw_batch){sizeof batch->batch, batch->keys, count, .buffers = batch->buffers};
    return batch;
}

void batch_destroy(struct test_batch *batch)
{
    free(batch->key_storage);
    free(batch->keys);
    free(batch->buffers);
    free(batch->memory);
    free(batch->statuses);
    free(batch->sizes_bytes);
    free(batch);
}

void batch_fill(struct test_batch *batch, uint64_t version)
{
    for (uint64_t i = 0; i < batch->batch.key_count; i++)
        payload_fill(batch->buffers[i].data, batch->buffers[i].size_bytes, batch->first_key + i,
                     version);
}

int batch_wait(spw_cache *cache, struct test_batch *batch)
{
    int status =
        spw_cache_wait(cache, batch->request, PATIENCE_NS, batch->statuses, batch->sizes_bytes);

    if (status == -ETIMEDOUT)
        fail_now("a request hangs: %s", spw_last_error());
    return status;
}

int batch_run(spw_cache *cache, struct test_batch *batch,
              int (*start)(spw_cache *, const struct spw_batch *, spw_request *))
{
    assert_ok(start(cache, &batch->batch, &batch->request));
    return batch_wait(cache, batch);
}

uint64_t batch_check(const struct test_batch *batch, uint64_t version)
{
    uint64_t hit_count = 0;

    for (uint64_t i = 0; i < batch->batch.key_count; i++) {
        const struct spw_buffer *buffer = &batch->buffers[i];

        if (batch->statuses[i])
            continue;
        assert_int_equal(batch->sizes_bytes[i], buffer->size_bytes);
        if (!payload_matches(buffer->data, buffer->size_bytes, batch->first_key + i, version))
            fail_now("key %llu has wrong bytes", (unsigned long long)(batch->first_key + i));
        hit_count++;
    }
    return hit_count;
}

int cache_put(spw_cache *cache, uint64_t key, uint64_t version, uint64_t size_bytes)
{
    struct test_batch *batch = batch_create(key, 1, size_bytes);

    batch_fill(batch, version);

    int status = batch_run(cache, batch, spw_cache_put);
    batch_destroy(batch);
    return status;
}

int cache_get(spw_cache *cache, uint64_t key, uint64_t version, uint64_t size_bytes)
{
    struct test_batch *batch = batch_create(key, 1, size_bytes);
    int status = batch_run(cache, batch, spw_cache_get);

    batch_check(batch, version);
    batch_destroy(batch);
    return status;
}

int cache_prefetch(spw_cache *cache, uint64_t key, uint32_t flags)
{
    struct test_batch *batch = batch_create(key, 1, 0);

    batch->batch.buffers = NULL;
    batch->batch.flags = flags;

    int status = batch_run(cache, batch, spw_cache_prefetch);
    batch_destroy(batch);
    return status;
}

void cache_put_each(spw_cache *cache, uint64_t first_key, uint64_t count, uint64_t size_bytes)
{
    for (uint64_t key = first_key; key < first_key + count; key++)
        assert_ok(cache_put(cache, key, 0, size_bytes));
}

bool cache_has(spw_cache *cache, uint64_t key)
{
    struct test_key storage;
    struct spw_key bytes = cache_key(key, &storage);
    uint64_t size_bytes;

    assert_ok(spw_cache_sizes(cache, &bytes, 1, &size_bytes));
    return size_bytes != SPW_ABSENT;
}

uint64_t cache_count(spw_cache *cache, uint64_t first_key, uint64_t count)
{
    uint64_t present_count = 0;

    for (uint64_t key = first_key; key < first_key + count; key++)
        present_count += cache_has(cache, key);
    return present_count;
}

void cache_delete(spw_cache *cache, uint64_t key)
{
    struct test_key storage;
    struct spw_key bytes = cache_key(key, &storage);

    assert_ok(spw_cache_delete(cache, &bytes, 1));
}

spw_lease cache_lease(spw_cache *cache, uint64_t key, struct spw_lease_info *info)
{
    struct test_key storage;
    struct spw_key bytes = cache_key(key, &storage);
    spw_lease lease;

    if (info)
        info->struct_size = sizeof *info;
    assert_ok(spw_cache_lease(cache, &bytes, info, &lease));
    return lease;
}

enum spw_tier cache_tier_of(spw_cache *cache, uint64_t key)
{
    struct spw_lease_info info;

    assert_ok(spw_cache_release(cache, cache_lease(cache, key, &info), NULL));
    return (enum spw_tier)info.tier;
}
