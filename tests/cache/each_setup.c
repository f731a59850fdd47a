#include "cache/each_setup.h"

#define DEVICE "device.kind=emulated device.size=4M "
#define HOST "host.size=8M host.pages=4k cache.host_size=4M "
#define STAGING "host.size=8M host.pages=4k cache.host_size=0 "
#define DISK "disk.path=. disk.size=12M disk.queue_depth=4 disk.chunk_size=256K"
#define STORE "cache.path=@ cache.disk_size=12M disk.queue_depth=4 disk.chunk_size=256K"

static const struct setup {
    const char *name, *settings;
    unsigned traits;
} setups[] = {
    {"host", HOST, HAS_HOST},
    {"disk", DISK, HAS_DISK},
    {"host and disk", HOST DISK, HAS_HOST | HAS_DISK},
    {"store", STORE, HAS_DISK | HAS_STORE},
    {"host and store", HOST STORE, HAS_HOST | HAS_DISK | HAS_STORE},
    {"device", DEVICE STAGING, HAS_DEVICE},
    {"device and host", DEVICE HOST, HAS_DEVICE | HAS_HOST},
    {"device and disk", DEVICE STAGING DISK, HAS_DEVICE | HAS_DISK},
    {"device, host and store", DEVICE HOST STORE, HAS_DEVICE | HAS_HOST | HAS_DISK | HAS_STORE},
};

static const struct setup *setup;
struct fixture fixture;
void (*fixture_mend)(void);

/* Under lru, tests can tell which block goes next. */
static int open_fixture(void **state)
{
    struct cache_rig *rig = cache_rig_open("%s cache.policy=lru", setup->settings);

    fixture = (struct fixture){rig, rig->cache, setup->traits,
                               setup->traits & HAS_DEVICE ? SPW_BATCH_ON_DEVICE : 0};
    return 0;
}

static int close_fixture(void **state)
{
    if (fixture_mend)
        fixture_mend();
    cache_rig_close(fixture.rig);
    return 0;
}

/* Sanitizers are slow, so they get each tier and each step between two, but not each pairing. */
static bool is_passed_over(unsigned traits)
{
    return SANITIZED && (traits == HAS_DISK || traits == HAS_DEVICE ||
                         traits == (HAS_DEVICE | HAS_HOST | HAS_DISK | HAS_STORE));
}

int run_on_setups(const struct CMUnitTest *tests, size_t count, unsigned needed, unsigned barred)
{
    struct CMUnitTest fitted[32];
    int failed_count = 0;

    assert_true(count <= SPW_COUNT(fitted));
    for (size_t i = 0; i < count; i++)
        fitted[i] = (struct CMUnitTest){tests[i].name, tests[i].test_func, open_fixture,
                                        close_fixture, tests[i].initial_state};
    for (setup = setups; setup < setups + SPW_COUNT(setups); setup++) {
        if ((setup->traits & needed) != needed || setup->traits & barred ||
            is_passed_over(setup->traits))
            continue;
        print_message("On %s:\n", setup->name);
        failed_count += _cmocka_run_group_tests(setup->name, fitted, count, NULL, NULL);
    }
    return failed_count;
}

void fixture_reopen(const char *more)
{
    cache_rig_reopen(fixture.rig, more);
    fixture.cache = fixture.rig->cache;
}

struct test_batch *fixture_batch(uint64_t first_key, uint64_t count, uint64_t size_bytes)
{
    struct test_batch *batch = batch_create(first_key, count, size_bytes);

    batch->batch.flags = fixture.flags;
    return batch;
}

static int put_batch(uint64_t first_key, uint64_t count, uint64_t version, uint64_t size_bytes)
{
    struct test_batch *batch = fixture_batch(first_key, count, size_bytes);

    batch_fill(batch, version);

    int status = batch_run(fixture.cache, batch, spw_cache_put);
    batch_destroy(batch);
    return status;
}

int fixture_put(uint64_t key, uint64_t version, uint64_t size_bytes)
{
    return put_batch(key, 1, version, size_bytes);
}

void fixture_put_all(uint64_t first_key, uint64_t count, uint64_t version, uint64_t size_bytes)
{
    assert_ok(put_batch(first_key, count, version, size_bytes));
}

int fixture_get(uint64_t key, uint64_t version, uint64_t size_bytes)
{
    struct test_batch *batch = fixture_batch(key, 1, size_bytes);
    int status = batch_run(fixture.cache, batch, spw_cache_get);

    batch_check(batch, version);
    batch_destroy(batch);
    return status;
}

uint64_t fixture_get_all(uint64_t first_key, uint64_t count, uint64_t version, uint64_t size_bytes)
{
    struct test_batch *batch = fixture_batch(first_key, count, size_bytes);
    int status = batch_run(fixture.cache, batch, spw_cache_get);

    assert_ok(status == -ENOENT ? 0 : status);

    uint64_t hit_count = batch_check(batch, version);
    batch_destroy(batch);
    return hit_count;
}

uint64_t fixture_number(const char *name)
{
    return cache_number(fixture.cache, name);
}

void fixture_flush(void)
{
    assert_ok(spw_cache_flush(fixture.cache, PATIENCE_NS));
}

/* Two blocks that each fill a tier of memory push out all else. */
void fixture_push_to_disk(void)
{
    const uint64_t filler = UINT64_C(1) << 40;

    if (fixture.traits & HAS_DEVICE)
        assert_ok(fixture_put(filler, 0, SETUP_MEMORY_BYTES));
    fixture_flush();
    if (fixture.traits & HAS_HOST)
        assert_ok(cache_put(fixture.cache, filler + 1, 0, SETUP_MEMORY_BYTES));
    fixture_flush();
    cache_delete(fixture.cache, filler);
    cache_delete(fixture.cache, filler + 1);
    fixture_flush();
    assert_int_equal(fixture_number("host.blocks") + fixture_number("device.blocks"), 0);
}

uint64_t fixture_largest_bytes(void)
{
    return fixture.traits & HAS_DISK ? fixture_number("disk.size_bytes") : SETUP_MEMORY_BYTES;
}

void fixture_assert_no_leak(void)
{
    static const char *const names[] = {
        "blocks",      "payload_bytes", "leases",          "requests",        "device.blocks",
        "host.blocks", "disk.blocks",   "disk.used_bytes", "host.used_bytes", "device.used_bytes"};

    fixture_flush();
    assert_ok(spw_cache_clear(fixture.cache));
    fixture_flush();
    assert_ok(spw_manager_drain(fixture.rig->manager, PATIENCE_NS));
    for (size_t i = 0; i < SPW_COUNT(names); i++)
        if (fixture_number(names[i]))
            fail_now("cache.%s is %llu", names[i], (unsigned long long)fixture_number(names[i]));
    assert_int_equal(fixture_number("disk.free_bytes"), fixture_number("disk.size_bytes"));
}
