/* Who makes room for whom: eviction, sizes that differ, and moving between tiers. */
#include "cache/each_setup.h"

#define BLOCK_BYTES (256 * SPW_KIB)

static void put_one_by_one(uint64_t first_key, uint64_t count)
{
    for (uint64_t key = first_key; key < first_key + count; key++)
        assert_ok(fixture_put(key, 0, BLOCK_BYTES));
}

static void a_full_cache_evicts_and_keeps_nearly_all_that_fits(void **state)
{
    uint64_t fit_count = fixture_largest_bytes() / BLOCK_BYTES, count = 2 * fit_count + 8;

    put_one_by_one(0, count);
    fixture_flush();
    assert_true(fixture_number("blocks") >= fit_count * 7 / 8);
    assert_int_equal(fixture_number("blocks") + fixture_number("evictions"), count);
    assert_false(cache_has(fixture.cache, 0));
    assert_int_equal(fixture_get_all(count - fit_count / 2, fit_count / 2, 0, BLOCK_BYTES),
                     fit_count / 2);
    assert_true(fixture_number("host.size_bytes") <= SETUP_MEMORY_BYTES);
    fixture_assert_no_leak();
}

static void a_batch_larger_than_the_cache_ends(void **state)
{
    uint64_t count = fixture_largest_bytes() / 40000 * 3 / 2;

    fixture_put_all(0, count, 0, 40000);
    assert_true(fixture_get_all(0, count, 0, 40000) >= count / 2);
    fixture_assert_no_leak();
}

static void put_chain(uint64_t count, uint64_t keys_per_batch, uint64_t size_bytes)
{
    for (uint64_t first = 0; first < count; first += keys_per_batch) {
        struct test_batch *part = fixture_batch(first, keys_per_batch, size_bytes);
        struct test_key storage;

        batch_fill(part, 0);
        part->batch.flags |= SPW_BATCH_CHAIN;
        if (first)
            part->batch.after = cache_key(first - 1, &storage);
        assert_ok(batch_run(fixture.cache, part, spw_cache_put));
        batch_destroy(part);
    }
}

static void a_chain_longer_than_the_cache_keeps_its_start(void **state)
{
    uint64_t fit_count = fixture_largest_bytes() / BLOCK_BYTES, kept_count = fit_count * 5 / 8;
    const uint64_t batch_sizes[] = {2 * fit_count, 4};

    fixture_reopen("cache.policy=auto");
    for (size_t i = 0; i < SPW_COUNT(batch_sizes); i++) {
        put_chain(2 * fit_count, batch_sizes[i], BLOCK_BYTES);
        fixture_flush();
        assert_int_equal(fixture_get_all(0, kept_count, 0, BLOCK_BYTES), kept_count);
        fixture_assert_no_leak();
    }
}

static void an_emptied_cache_serves_one_block_of_its_whole_size(void **state)
{
    uint64_t size_bytes = fixture_largest_bytes();

    fixture_put_all(0, size_bytes / 20000, 0, 20000);
    assert_ok(spw_cache_clear(fixture.cache));
    assert_ok(fixture_put(0, 1, size_bytes));
    assert_ok(fixture_get(0, 1, size_bytes));
    fixture_assert_no_leak();
}

static void a_block_of_over_half_the_cache_can_be_replaced(void **state)
{
    /* It fits in memory too, from where it is written behind. */
    fixture_reopen(fixture.traits & HAS_DISK && !(fixture.traits & HAS_STORE) ? "cache.disk_size=4M"
                                                                              : "");
    uint64_t size_bytes = spw_min(fixture_largest_bytes() / 8 * 5, SETUP_MEMORY_BYTES);

    if (fixture.traits & HAS_STORE) {
        assert_ok(fixture_put(1, 0, fixture_largest_bytes() - size_bytes / 5 * 8));
        fixture_flush();
        cache_lease(fixture.cache, 1, NULL);
    }
    for (uint64_t version = 0; version < 3; version++) {
        assert_ok(fixture_put(0, version, size_bytes));
        fixture_flush();
        assert_ok(fixture_get(0, version, size_bytes));
    }
}

static void a_fragmented_cache_takes_large_blocks_and_keeps_most_small_ones(void **state)
{
    uint64_t count = fixture_largest_bytes() / 8192 * 7 / 8;

    fixture_put_all(0, count, 0, 8192);
    fixture_flush();
    for (uint64_t key = 0; key < count; key += 2)
        cache_delete(fixture.cache, key);

    uint64_t large_count = fixture_largest_bytes() / 4 / BLOCK_BYTES;
    put_one_by_one(count, large_count);
    fixture_flush();
    assert_int_equal(fixture_get_all(count, large_count, 0, BLOCK_BYTES), large_count);
    assert_true(fixture_get_all(0, count, 0, 8192) >= count / 4);
    fixture_assert_no_leak();
}

static void mixed_sizes_keep_the_cache_well_filled(void **state)
{
    uint64_t seed = 3, sizes[400];

    for (size_t key = 0; key < SPW_COUNT(sizes); key++) {
        sizes[key] = random_below(&seed, 2048 << random_below(&seed, 9));
        assert_ok(fixture_put(key, 0, sizes[key]));
    }
    fixture_flush();
    assert_true(fixture_number("evictions") > 0);
    assert_true(fixture_number("payload_bytes") >= fixture_largest_bytes() / 2);
    for (size_t key = 0; key < SPW_COUNT(sizes); key++) {
        int status = fixture_get(key, 0, sizes[key]);

        assert_ok(status == -ENOENT ? 0 : status);
    }
    fixture_assert_no_leak();
}

static void max_blocks_holds_and_only_gets_and_puts_count_as_uses(void **state)
{
    struct test_batch *oldest = fixture_batch(2, 1, 0);
    size_t count;

    fixture_reopen("cache.max_blocks=4");
    fixture_put_all(0, 4, 0, 100);
    assert_ok(fixture_get(0, 0, 100));
    assert_ok(fixture_put(1, 0, 100));
    assert_true(cache_has(fixture.cache, 2));
    assert_ok(spw_cache_match(fixture.cache, oldest->keys, 1, &count));
    assert_ok(fixture_put(4, 0, 100));
    assert_false(cache_has(fixture.cache, 2));
    assert_int_equal(fixture_get_all(0, 5, 0, 100), 4);

    fixture_put_all(10, 100, 0, 100);
    assert_int_equal(fixture_number("blocks"), 4);
    assert_int_equal(fixture_get_all(106, 4, 0, 100), 4);
    batch_destroy(oldest);
    fixture_assert_no_leak();
}

static enum spw_tier top_tier(void)
{
    return fixture.traits & HAS_DEVICE ? SPW_TIER_DEVICE : SPW_TIER_HOST;
}

static void blocks_move_down_under_pressure_and_up_on_use(void **state)
{
    uint64_t count = SETUP_MEMORY_BYTES / BLOCK_BYTES + 4;

    put_one_by_one(0, count);
    fixture_flush();
    assert_ok(spw_manager_drain(fixture.rig->manager, PATIENCE_NS));
    assert_int_equal(fixture_number("blocks"), count);
    assert_int_equal(cache_tier_of(fixture.cache, count - 1), top_tier());
    assert_true(cache_tier_of(fixture.cache, 0) > top_tier());

    assert_ok(fixture_get(0, 0, BLOCK_BYTES));
    assert_int_equal(cache_tier_of(fixture.cache, 0), top_tier());
    assert_int_equal(fixture_get_all(0, count, 0, BLOCK_BYTES), count);
}

static void a_prefetch_moves_blocks_up_so_that_gets_read_nothing(void **state)
{
    struct test_batch *batch = fixture_batch(0, 9, 0);

    fixture_put_all(0, 8, 0, 100000);
    fixture_push_to_disk();
    batch->batch.buffers = NULL;
    assert_int_equal(batch_run(fixture.cache, batch, spw_cache_prefetch), -ENOENT);
    for (uint64_t key = 0; key < 8; key++) {
        assert_int_equal(batch->statuses[key], 0);
        assert_int_equal(batch->sizes_bytes[key], 100000);
    }
    assert_int_equal(fixture_number("hits") + fixture_number("misses"), 0);

    uint64_t read_bytes = fixture_number("read_bytes");
    assert_int_equal(fixture_get_all(0, 8, 0, 100000), 8);
    assert_int_equal(fixture_number("disk.hits"), fixture.traits & (HAS_HOST | HAS_DEVICE) ? 0 : 8);
    assert_int_equal(fixture_number("read_bytes"), 800000);
    assert_int_equal(read_bytes, fixture.traits & (HAS_HOST | HAS_DEVICE) ? 800000 : 0);
    batch_destroy(batch);
    fixture_assert_no_leak();
}

static void a_prefetch_of_more_than_memory_holds_ends_and_loses_nothing(void **state)
{
    struct test_batch *batch = fixture_batch(0, 32, 0);

    fixture_put_all(0, 32, 0, BLOCK_BYTES);
    assert_ok(batch_run(fixture.cache, batch, spw_cache_prefetch));
    assert_int_equal(fixture_get_all(0, 32, 0, BLOCK_BYTES), 32);
    batch_destroy(batch);
    fixture_assert_no_leak();
}

static void blocks_go_no_higher_than_their_buffers_unless_a_prefetch_says(void **state)
{
    assert_ok(cache_put(fixture.cache, 0, 0, 5000));
    assert_ok(cache_get(fixture.cache, 0, 0, 5000));
    assert_ok(cache_prefetch(fixture.cache, 0, 0));
    assert_int_equal(cache_tier_of(fixture.cache, 0), SPW_TIER_HOST);

    fixture_flush();
    assert_ok(cache_prefetch(fixture.cache, 0, SPW_BATCH_ON_DEVICE));
    assert_int_equal(cache_tier_of(fixture.cache, 0), SPW_TIER_DEVICE);
    assert_ok(cache_get(fixture.cache, 0, 0, 5000));
    assert_int_equal(fixture_number("device.hits"), 1);
    assert_int_equal(fixture_number("host.used_bytes"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_cache_evicts_and_keeps_nearly_all_that_fits),
        cmocka_unit_test(a_batch_larger_than_the_cache_ends),
        cmocka_unit_test(a_chain_longer_than_the_cache_keeps_its_start),
        cmocka_unit_test(an_emptied_cache_serves_one_block_of_its_whole_size),
        cmocka_unit_test(a_block_of_over_half_the_cache_can_be_replaced),
        cmocka_unit_test(a_fragmented_cache_takes_large_blocks_and_keeps_most_small_ones),
        cmocka_unit_test(mixed_sizes_keep_the_cache_well_filled),
        cmocka_unit_test(max_blocks_holds_and_only_gets_and_puts_count_as_uses),
    };
    const struct CMUnitTest on_disk[] = {
        cmocka_unit_test(a_prefetch_moves_blocks_up_so_that_gets_read_nothing),
        cmocka_unit_test(a_prefetch_of_more_than_memory_holds_ends_and_loses_nothing),
    };
    const struct CMUnitTest moving[] = {
        cmocka_unit_test(blocks_move_down_under_pressure_and_up_on_use),
    };
    const struct CMUnitTest on_both[] = {
        cmocka_unit_test(blocks_move_down_under_pressure_and_up_on_use),
        cmocka_unit_test(blocks_go_no_higher_than_their_buffers_unless_a_prefetch_says),
    };

    return run_on_setups(tests, SPW_COUNT(tests), 0, HAS_DEVICE) +
           run_on_setups(tests, SPW_COUNT(tests), HAS_DEVICE | HAS_HOST, HAS_DISK) +
           run_on_setups(on_disk, SPW_COUNT(on_disk), HAS_DISK, HAS_STORE) +
           run_on_setups(moving, SPW_COUNT(moving), HAS_HOST | HAS_DISK, HAS_DEVICE) +
           run_on_setups(moving, SPW_COUNT(moving), HAS_DEVICE | HAS_DISK, HAS_HOST) +
           run_on_setups(on_both, SPW_COUNT(on_both), HAS_DEVICE | HAS_HOST, 0);
}
