/* Rare meetings of events, each in its smallest form. test_model.c looks for more. */
/* doubles: support/faulty_disk */
#include "base/thread.h"
#include "cache/cache_rig.h"
#include "support/faulty_disk.h"

#define BLOCK_BYTES (256 * SPW_KIB)
#define ON_DISK "disk.path=. disk.size=16M"
#define STORE "cache.path=@ cache.disk_size=4M"
#define ALL_TIERS "device.kind=emulated device.size=2M host.size=8M " ON_DISK

static void put_on_device(spw_cache *cache, uint64_t key, uint64_t size_bytes)
{
    struct test_batch *batch = batch_create(key, 1, size_bytes);

    batch_fill(batch, 0);
    batch->batch.flags = SPW_BATCH_ON_DEVICE;
    assert_ok(batch_run(cache, batch, spw_cache_put));
    batch_destroy(batch);
}

static void a_block_that_fills_the_disk_can_be_replaced(void **state)
{
    struct cache_rig *rig = cache_rig_open(ON_DISK " cache.disk_size=256K");

    assert_ok(cache_put(rig->cache, 0, 1, BLOCK_BYTES));
    assert_ok(cache_put(rig->cache, 0, 2, BLOCK_BYTES));
    assert_ok(cache_get(rig->cache, 0, 2, BLOCK_BYTES));
    cache_rig_close(rig);
}

static void a_prefetch_to_a_leased_device_gives_up_though_the_host_is_full(void **state)
{
    struct cache_rig *rig =
        cache_rig_open(ALL_TIERS " cache.device_size=384K cache.host_size=256K");

    put_on_device(rig->cache, 1, BLOCK_BYTES);
    cache_lease(rig->cache, 1, NULL);
    assert_ok(cache_put(rig->cache, 0, 0, BLOCK_BYTES));
    assert_ok(spw_cache_flush(rig->cache, PATIENCE_NS));
    assert_int_equal(cache_prefetch(rig->cache, 0, SPW_BATCH_ON_DEVICE), -EAGAIN);
    cache_rig_close(rig);
}

static void a_close_that_cannot_write_a_block_does_not_bring_back_the_one_before(void **state)
{
    struct cache_rig *rig = cache_rig_open("host.size=2M " STORE " cache.write_budget=256K");

    assert_ok(cache_put(rig->cache, 0, 1, BLOCK_BYTES));
    assert_ok(spw_cache_flush(rig->cache, PATIENCE_NS));
    assert_ok(cache_put(rig->cache, 0, 2, BLOCK_BYTES));
    assert_fails(spw_cache_close(rig->cache), -EDQUOT, "cache.write_budget");
    rig->cache = NULL;
    cache_rig_reopen(rig, "");
    assert_false(cache_has(rig->cache, 0));
    cache_rig_close(rig);
}

static void a_block_that_was_only_put_again_is_the_newest_after_a_close(void **state)
{
    struct cache_rig *rig = cache_rig_open(STORE " cache.policy=lru cache.max_blocks=2");

    cache_put_each(rig->cache, 0, 2, 100);
    cache_rig_reopen(rig, "");
    cache_put_each(rig->cache, 0, 1, 100);
    cache_rig_reopen(rig, "");
    cache_put_each(rig->cache, 2, 1, 100);
    assert_true(cache_has(rig->cache, 0));
    cache_rig_close(rig);
}

static void a_prefetch_waits_for_a_block_that_is_being_written(void **state)
{
    struct cache_rig *rig = cache_rig_open(ALL_TIERS " " STORE);
    struct test_batch *batch = batch_create(0, 1, 1);

    disk_stall(true);
    assert_ok(cache_put(rig->cache, 0, 0, BLOCK_BYTES));
    batch->batch.flags = SPW_BATCH_ON_DEVICE;
    assert_ok(spw_cache_prefetch(rig->cache, &batch->batch, &batch->request));
    disk_stall(false);
    assert_ok(batch_wait(rig->cache, batch));
    assert_int_equal(cache_tier_of(rig->cache, 0), SPW_TIER_DEVICE);
    batch_destroy(batch);
    cache_rig_close(rig);
}

static void a_block_that_only_the_host_can_hold_gets_room_among_fragments(void **state)
{
    struct cache_rig *rig =
        cache_rig_open("host.size=2M cache.host_size=1M cache.disk_size=128K " ON_DISK);

    cache_put_each(rig->cache, 0, 12, 64 * SPW_KIB);
    for (uint64_t key = 0; key < 10; key += 2)
        cache_delete(rig->cache, key);
    assert_ok(cache_put(rig->cache, 12, 0, 2 * BLOCK_BYTES));
    assert_ok(cache_get(rig->cache, 12, 0, 2 * BLOCK_BYTES));
    cache_rig_close(rig);
}

static void a_put_that_leases_make_impossible_evicts_nothing(void **state)
{
    static const char *const settings[] = {"disk.path=. disk.size=2M", "host.size=2M"};

    for (size_t i = 0; i < SPW_COUNT(settings); i++) {
        struct cache_rig *rig = cache_rig_open("%s", settings[i]);

        cache_put_each(rig->cache, 0, 8, BLOCK_BYTES);
        spw_lease lease = cache_lease(rig->cache, 0, NULL);
        assert_fails(cache_put(rig->cache, 8, 0, 8 * BLOCK_BYTES), -EAGAIN, "leases");
        assert_int_equal(cache_count(rig->cache, 0, 8), 8);
        assert_ok(spw_cache_release(rig->cache, lease, NULL));
        assert_ok(cache_put(rig->cache, 8, 0, 8 * BLOCK_BYTES));
        cache_rig_close(rig);
    }
}

static struct cache_rig *open_slow_store(void)
{
    disk_faults.max_delay_us = 20000;
    struct cache_rig *rig = cache_rig_open("host.size=2M " STORE);
    disk_faults.max_delay_us = 0;
    return rig;
}

/* A search of all that is under way for each of them would take minutes. */
static void a_close_cancels_many_requests_in_one_pass(void **state)
{
    struct cache_rig *rig = open_slow_store();
    struct test_batch *batch = batch_create(0, 1, 1);

    assert_ok(cache_put(rig->cache, 0, 0, 1));
    cache_rig_reopen(rig, "");
    disk_stall(true);
    for (int i = 0; i < (SANITIZED ? 1000 : 100000); i++)
        assert_ok(spw_cache_prefetch(rig->cache, &batch->batch, &batch->request));
    disk_stall(false);

    uint64_t deadline_ns = spw_deadline(PATIENCE_NS);
    cache_rig_close(rig);
    assert_true(spw_now_ns() < deadline_ns);
    batch_destroy(batch);
}

struct overwriter {
    spw_cache *cache;
    atomic_bool is_stopped;
    atomic_int status;
};

static void *overwrite(void *argument)
{
    struct overwriter *overwriter = argument;

    for (uint64_t version = 1; !overwriter->is_stopped && !overwriter->status; version++)
        overwriter->status = cache_put(overwriter->cache, 0, version, 100);
    return NULL;
}

static void a_flush_ends_though_a_key_is_replaced_faster_than_it_is_written(void **state)
{
    struct cache_rig *rig = open_slow_store();
    struct overwriter overwriter = {.cache = rig->cache};
    pthread_t thread;
    int status = 0;

    assert_int_equal(pthread_create(&thread, NULL, overwrite, &overwriter), 0);
    cache_await_number(rig->cache, "puts", 1);
    for (int i = 0; i < 3 && !status; i++)
        status = spw_cache_flush(rig->cache, PATIENCE_NS);
    overwriter.is_stopped = true;
    pthread_join(thread, NULL);
    assert_ok(status);
    assert_ok(overwriter.status);
    cache_rig_close(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_that_fills_the_disk_can_be_replaced),
        cmocka_unit_test(a_prefetch_to_a_leased_device_gives_up_though_the_host_is_full),
        cmocka_unit_test(a_close_that_cannot_write_a_block_does_not_bring_back_the_one_before),
        cmocka_unit_test(a_block_that_was_only_put_again_is_the_newest_after_a_close),
        cmocka_unit_test(a_prefetch_waits_for_a_block_that_is_being_written),
        cmocka_unit_test(a_block_that_only_the_host_can_hold_gets_room_among_fragments),
        cmocka_unit_test(a_put_that_leases_make_impossible_evicts_nothing),
        cmocka_unit_test(a_close_cancels_many_requests_in_one_pass),
        cmocka_unit_test(a_flush_ends_though_a_key_is_replaced_faster_than_it_is_written),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
