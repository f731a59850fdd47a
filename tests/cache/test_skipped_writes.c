/* doubles: support/faulty_disk */
/* A put of the bytes that a key has is not written, unless the key changes before its turn. */
#include <unistd.h>

#include "cache/cache.h"
#include "cache/cache_rig.h"
#include "support/faulty_disk.h"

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

static unsigned write_count(spw_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    unsigned count = cache->writes.load.count;
    pthread_mutex_unlock(&cache->lock);
    return count;
}

static void test_a_write_that_may_yet_be_needed_keeps_its_budget(void **state)
{
    const uint64_t size_bytes = 128 * SPW_KIB;
    struct cache_rig *rig = cache_rig_open("disk.path=. disk.size=4M cache.write_budget=384K");
    struct test_batch *both = batch_create(7, 2, size_bytes);
    struct test_batch *other = batch_create(8, 1, size_bytes);

    assert_ok(cache_put(rig->cache, 7, 1, size_bytes));
    both->keys[1] = both->keys[0];
    payload_fill(both->buffers[0].data, size_bytes, 7, 2);
    payload_fill(both->buffers[1].data, size_bytes, 7, 1);
    batch_fill(other, 0);

    disk_stall(true);
    assert_ok(spw_cache_put(rig->cache, &both->batch, &both->request));
    while (write_count(rig->cache) > 1) /* until the second is skipped */
        usleep(200);
    assert_ok(spw_cache_put(rig->cache, &other->batch, &other->request));
    disk_stall(false);

    assert_ok(batch_wait(rig->cache, both));
    assert_int_equal(batch_wait(rig->cache, other), -EDQUOT);
    assert_int_equal(cache_number(rig->cache, "written_bytes"), 3 * size_bytes);
    batch_destroy(both);
    batch_destroy(other);
    cache_rig_close(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_last_put_of_a_batch_wins_in_a_pack),
        cmocka_unit_test(test_the_last_put_of_a_batch_wins_alone),
        cmocka_unit_test(test_a_write_that_may_yet_be_needed_keeps_its_budget),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
