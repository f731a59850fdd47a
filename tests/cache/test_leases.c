/* A lease holds a block where it is. */
#include "cache/each_setup.h"

#define BLOCK_BYTES (256 * SPW_KIB)

static bool has_memory(void)
{
    return fixture.traits & (HAS_DEVICE | HAS_HOST);
}

static void release(spw_lease lease)
{
    assert_ok(spw_cache_release(fixture.cache, lease, NULL));
}

static void churn(void)
{
    fixture_put_all(1000, (fixture_largest_bytes() + 2 * SETUP_MEMORY_BYTES) / BLOCK_BYTES, 0,
                    BLOCK_BYTES);
    fixture_flush();
}

static void a_lease_gives_the_place_of_a_block_and_keeps_it_there(void **state)
{
    struct spw_lease_info info, again;

    assert_ok(fixture_put(1, 0, 1));
    assert_ok(fixture_put(0, 0, 777));
    spw_lease lease = cache_lease(fixture.cache, 0, &info);
    assert_int_equal(info.size_bytes, 777);
    assert_int_equal(info.tier, fixture.traits & HAS_DEVICE ? SPW_TIER_DEVICE
                                : has_memory()              ? SPW_TIER_HOST
                                                            : SPW_TIER_DISK);
    assert_int_equal(!!info.data, has_memory());
    assert_int_equal((uintptr_t)info.data % 256, 0);

    release(cache_lease(fixture.cache, 0, NULL)); /* one of two leases does not end the other */
    churn();
    assert_false(cache_has(fixture.cache, 1));
    release(cache_lease(fixture.cache, 0, &again));
    assert_ptr_equal(again.data, info.data);
    assert_true(!info.data || payload_matches(info.data, 777, 0, 0));
    assert_ok(fixture_get(0, 0, 777));
    release(lease);
    fixture_assert_no_leak();
}

static void leases_keep_the_bytes_of_blocks_that_are_replaced_deleted_or_cleared(void **state)
{
    struct spw_lease_info infos[3];
    spw_lease leases[3];

    fixture_put_all(0, 3, 0, 70000);
    for (uint64_t key = 0; key < 3; key++)
        leases[key] = cache_lease(fixture.cache, key, &infos[key]);
    assert_ok(fixture_put(0, 1, 70000));
    assert_ok(fixture_get(0, 1, 70000));
    cache_delete(fixture.cache, 1);
    assert_int_equal(fixture_get(1, 0, 70000), -ENOENT);
    assert_ok(spw_cache_clear(fixture.cache));
    assert_int_equal(fixture_number("blocks"), 0);

    fixture_put_all(0, 70, 2, 70000);
    for (uint64_t key = 0; key < 3; key++) {
        assert_true(!has_memory() || payload_matches(infos[key].data, 70000, key, 0));
        release(leases[key]);
    }
    fixture_assert_no_leak();
}

/* Gives how many were put and leased before one found no room. */
static uint64_t lease_all_room(spw_lease *leases, uint64_t most_count)
{
    for (uint64_t key = 0; key < most_count; key++) {
        int status = fixture_put(key, 0, BLOCK_BYTES);

        if (status) {
            assert_fails(status, -EAGAIN, "leases");
            return key;
        }
        leases[key] = cache_lease(fixture.cache, key, NULL);
    }
    fail_now("the cache holds more than it has room for");
}

static void with_everything_leased_a_put_fails_at_once_and_leaks_no_pins(void **state)
{
    spw_lease leases[100];
    uint64_t count = lease_all_room(leases, SPW_COUNT(leases));
    struct test_batch *batch = fixture_batch(count, 20, BLOCK_BYTES);

    assert_true(count >= fixture_largest_bytes() / BLOCK_BYTES);
    assert_int_equal(batch_run(fixture.cache, batch, spw_cache_put), -EAGAIN);
    for (size_t i = 0; i < 20; i++)
        assert_int_equal(batch->statuses[i], -EAGAIN);
    assert_int_equal(fixture_get_all(0, count + 20, 0, BLOCK_BYTES), count);

    release(leases[--count]);
    assert_ok(fixture_put(500, 0, BLOCK_BYTES));
    while (count)
        release(leases[--count]);
    batch_destroy(batch);
    fixture_assert_no_leak();
}

static void with_max_blocks_leased_only_a_replacement_is_taken(void **state)
{
    fixture_reopen("cache.max_blocks=2");
    fixture_put_all(0, 2, 0, 100);
    spw_lease leases[] = {cache_lease(fixture.cache, 0, NULL), cache_lease(fixture.cache, 1, NULL)};

    assert_fails(fixture_put(2, 0, 100), -EAGAIN, "cache.max_blocks");
    assert_ok(fixture_put(1, 1, 100));
    assert_ok(fixture_put(2, 0, 100));
    assert_ok(fixture_get(0, 0, 100));
    release(leases[0]);
    release(leases[1]);
    fixture_assert_no_leak();
}

static void a_block_on_disk_is_leased_without_a_read_and_a_prefetch_brings_it(void **state)
{
    struct spw_lease_info info;

    assert_ok(fixture_put(0, 0, 70000));
    fixture_push_to_disk();
    spw_lease lease = cache_lease(fixture.cache, 0, &info);
    assert_int_equal(info.tier, SPW_TIER_DISK);
    assert_null(info.data);
    churn();
    assert_int_equal(fixture_number("reads"), 0);

    assert_ok(cache_prefetch(fixture.cache, 0, 0));
    spw_lease second = cache_lease(fixture.cache, 0, &info);
    assert_int_equal(info.tier, SPW_TIER_HOST);
    release(lease);
    assert_true(payload_matches(info.data, 70000, 0, 0));
    release(second);
    fixture_assert_no_leak();
}

static void with_all_memory_leased_blocks_go_to_and_from_disk(void **state)
{
    assert_ok(cache_put(fixture.cache, 0, 0, SETUP_MEMORY_BYTES));
    spw_lease lease = cache_lease(fixture.cache, 0, NULL);

    assert_ok(cache_put(fixture.cache, 1, 0, 70000));
    assert_ok(cache_get(fixture.cache, 1, 0, 70000));
    assert_fails(cache_prefetch(fixture.cache, 1, 0), -EAGAIN, "stays where it is");
    assert_int_equal(cache_tier_of(fixture.cache, 1), SPW_TIER_DISK);
    release(lease);
    assert_ok(cache_prefetch(fixture.cache, 1, 0));
    assert_int_equal(cache_tier_of(fixture.cache, 1), SPW_TIER_HOST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lease_gives_the_place_of_a_block_and_keeps_it_there),
        cmocka_unit_test(leases_keep_the_bytes_of_blocks_that_are_replaced_deleted_or_cleared),
        cmocka_unit_test(with_everything_leased_a_put_fails_at_once_and_leaks_no_pins),
        cmocka_unit_test(with_max_blocks_leased_only_a_replacement_is_taken),
    };
    const struct CMUnitTest on_both[] = {
        cmocka_unit_test(a_block_on_disk_is_leased_without_a_read_and_a_prefetch_brings_it),
        cmocka_unit_test(with_all_memory_leased_blocks_go_to_and_from_disk),
    };

    return run_on_setups(tests, SPW_COUNT(tests), 0, 0) +
           run_on_setups(on_both, SPW_COUNT(on_both), HAS_HOST | HAS_DISK, 0);
}
