/* A put of the bytes that a key has is not written, unless the key changes before its turn. */
#include "cache/cache_rig.h"

static void put_another_and_then_the_same(uint64_t size_bytes)
{
    struct cache_rig *rig = cache_rig_open("cache.disk_size=4M cache.path=@");
    struct test_batch *batch = batch_create(7, 2, size_bytes);

    assert_ok(cache_put(rig->cache, 7, 1, size_bytes));
    batch->keys[1] = batch->keys[0];
    payload_fill(batch->buffers[0].data, size_bytes, 7, 2);
    payload_fill(batch->buffers[1].data, size_bytes, 7, 1);
    assert_ok(batch_run(rig->cache, batch, spw_cache_put));
    assert_ok(cache_get(rig->cache, 7, 1, size_bytes));
    cache_rig_reopen(rig, "");
    assert_ok(cache_get(rig->cache, 7, 1, size_bytes));
    batch_destroy(batch);
    cache_rig_close(rig);
}

static void test_the_last_put_of_a_batch_wins_in_a_pack(void **state)
{
    put_another_and_then_the_same(5000);
}

static void test_the_last_put_of_a_batch_wins_alone(void **state)
{
    put_another_and_then_the_same(200000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_last_put_of_a_batch_wins_in_a_pack),
        cmocka_unit_test(test_the_last_put_of_a_batch_wins_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
