/* Each allocation fails in turn, on whichever thread makes it. */
/* doubles: support/scarce_heap */
#include "cache/each_setup.h"
#include "support/scarce_heap.h"

#define LARGE_BYTES (68 * SPW_KIB)

static spw_options *options;
static uint64_t version;

static int open_and_close(void *unused)
{
    spw_cache *cache;

    int status = spw_cache_open(fixture.rig->manager, &fixture.rig->space, options, &cache);
    if (status)
        return status;
    assert_int_equal(cache_count(cache, 0, 3), fixture.traits & HAS_STORE ? 3 : 0);
    return spw_cache_close(cache);
}

static void opening_fails_cleanly_and_harms_no_store(void **state)
{
    fixture_put_all(0, 3, 0, 100);
    assert_ok(spw_cache_close(fixture.cache));
    fixture.rig->cache = NULL;
    options = make_options("%s", fixture.rig->settings);
    assert_ok(spw_options_set(options, "cache.path", fixture.rig->store_path));
    assert_true(fail_each_allocation(open_and_close, NULL) > 0);
    spw_options_destroy(options);
    assert_int_equal(manager_number(fixture.rig->manager, "disk.reserved_bytes"), 0);
    fixture_reopen("");
    assert_int_equal(fixture_get_all(0, 3, 0, 100), fixture.traits & HAS_STORE ? 3 : 0);
}

static int run(struct test_batch *batch, __typeof__(spw_cache_put) *start)
{
    int status = start(fixture.cache, &batch->batch, &batch->request);

    return status ? status : batch_wait(fixture.cache, batch);
}

static int put_and_get(struct test_batch *batch)
{
    batch_fill(batch, ++version);

    int status = run(batch, spw_cache_put);
    if (!status)
        status = run(batch, spw_cache_prefetch);
    if (!status)
        status = run(batch, spw_cache_get);
    if (!status)
        assert_int_equal(batch_check(batch, version), batch->batch.key_count);
    return status;
}

static int use_every_call(void *context)
{
    struct test_batch **batches = context;
    spw_stats *stats = NULL;
    spw_lease lease;

    int status = put_and_get(batches[0]);
    if (!status)
        status = put_and_get(batches[1]);
    if (!status)
        status = spw_cache_lease(fixture.cache, batches[0]->keys, NULL, &lease);
    if (!status)
        status = spw_cache_release(fixture.cache, lease, NULL);
    if (!status)
        status = spw_cache_flush(fixture.cache, PATIENCE_NS);
    if (!status)
        status = spw_cache_stats(fixture.cache, &stats);
    spw_stats_destroy(stats);
    return status;
}

static void requests_fail_cleanly_and_leak_no_room(void **state)
{
    struct test_batch *batches[] = {fixture_batch(0, 2, 100), fixture_batch(3, 1, LARGE_BYTES)};

    assert_true(fail_each_allocation(use_every_call, batches) > 0);
    assert_ok(use_every_call(batches));
    batch_destroy(batches[0]);
    batch_destroy(batches[1]);
    fixture_assert_no_leak();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opening_fails_cleanly_and_harms_no_store),
        cmocka_unit_test(requests_fail_cleanly_and_leak_no_room),
    };

    return run_on_setups(tests, SPW_COUNT(tests), 0, HAS_DEVICE);
}
