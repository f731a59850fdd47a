/* A drive that fails, and recovers. */
/* doubles: support/faulty_disk */
#include <unistd.h>

#include "cache/each_setup.h"
#include "support/faulty_disk.h"

#define BLOCK_BYTES (96 * SPW_KIB)

static atomic_int sync_error;

__typeof__(fdatasync) __real_fdatasync;

int __wrap_fdatasync(int fd)
{
    int error = sync_error;

    if (!error)
        return __real_fdatasync(fd);
    errno = error;
    return -1;
}

static void mend(void)
{
    disk_stall(false);
    disk_faults.read_error = disk_faults.write_error = sync_error = 0;
    disk_faults.garbles = disk_faults.stutters = false;
}

static void short_and_interrupted_transfers_change_nothing(void **state)
{
    disk_faults.stutters = true;
    fixture_put_all(0, 20, 0, 5000);
    fixture_put_all(20, 8, 0, 300001);
    fixture_push_to_disk();
    assert_int_equal(fixture_get_all(0, 20, 0, 5000) + fixture_get_all(20, 8, 0, 300001), 28);
}

static void of_gets_that_share_a_corrupt_read_one_has_the_error_and_the_rest_miss(void **state)
{
    struct test_batch *batch = fixture_batch(0, 3, BLOCK_BYTES);

    assert_ok(fixture_put(0, 0, BLOCK_BYTES));
    fixture_push_to_disk();
    spw_lease lease = cache_lease(fixture.cache, 0, NULL);
    batch->keys[1] = batch->keys[2] = batch->keys[0];
    disk_faults.garbles = true;
    assert_fails(batch_run(fixture.cache, batch, spw_cache_get), -EBADMSG, "checksum differs");
    assert_contains(spw_last_error(), test_directory());
    assert_memory_equal(batch->statuses, ((int[]){-EBADMSG, -ENOENT, -ENOENT}), 3 * sizeof(int));
    assert_int_equal(fixture_number("corrupt_blocks"), 1);

    mend();
    assert_ok(fixture_put(0, 0, BLOCK_BYTES));
    assert_ok(fixture_get(0, 0, BLOCK_BYTES));
    assert_ok(spw_cache_release(fixture.cache, lease, NULL));
    batch_destroy(batch);
    fixture_assert_no_leak();
}

static void a_block_that_cannot_be_read_is_dropped_only_if_the_drive_is_at_fault(void **state)
{
    fixture_put_all(0, 2, 0, BLOCK_BYTES);
    fixture_push_to_disk();
    disk_faults.read_error = ENOMEM;
    assert_int_equal(fixture_get(0, 0, BLOCK_BYTES), -ENOMEM);
    disk_faults.read_error = EIO;
    assert_fails(fixture_get(1, 0, BLOCK_BYTES), -EIO, test_directory());
    mend();
    assert_ok(fixture_get(0, 0, BLOCK_BYTES));
    assert_int_equal(fixture_get(1, 0, BLOCK_BYTES), -ENOENT);
    fixture_assert_no_leak();
}

static void on_a_full_drive_that_put_fails_old_data_reads_and_later_puts_recover(void **state)
{
    for (uint64_t size_bytes = 1000; size_bytes < SPW_MIB; size_bytes *= 100) {
        struct test_batch *batch = fixture_batch(0, 10, size_bytes);

        fixture_put_all(0, 5, 0, size_bytes);
        disk_faults.write_error = ENOSPC;
        batch_fill(batch, 1);
        assert_fails(batch_run(fixture.cache, batch, spw_cache_put), -ENOSPC, test_directory());
        assert_int_equal(batch_check(batch, 1), 0);
        assert_int_equal(fixture_get_all(0, 10, 0, size_bytes), 5);
        mend();
        fixture_put_all(0, 10, 1, size_bytes);
        assert_int_equal(fixture_get_all(0, 10, 1, size_bytes), 10);
        batch_destroy(batch);
        fixture_assert_no_leak();
    }
    assert_int_equal(fixture_number("failed_writes"), 20);
}

static void while_writes_fail_memory_goes_on_serving_the_latest_blocks(void **state)
{
    disk_faults.write_error = EIO;
    for (uint64_t key = 0; key < 120; key += 4) {
        fixture_put_all(key, 4, 0, BLOCK_BYTES);
        assert_int_equal(fixture_get_all(key, 4, 0, BLOCK_BYTES), 4);
    }
    assert_true(fixture_number("failed_writes") > 0);
    mend();
    fixture_put_all(200, 100, 0, BLOCK_BYTES);
    assert_int_equal(fixture_get_all(200, 100, 0, BLOCK_BYTES), 100);
    fixture_assert_no_leak();
}

static void an_unwritten_block_stays_in_memory_and_the_next_flush_tries_again(void **state)
{
    disk_faults.write_error = EIO;
    assert_ok(fixture_put(0, 0, 100));
    assert_ok(fixture_put(1, 0, BLOCK_BYTES));
    for (int round = 0; round < 2; round++)
        assert_fails(spw_cache_flush(fixture.cache, PATIENCE_NS), -EIO, fixture.rig->store_path);
    assert_ok(fixture_get(1, 0, BLOCK_BYTES));
    mend();
    fixture_flush();
    assert_int_equal(fixture_number("disk.blocks"), 2);
}

static void closing_gives_the_error_of_its_flush_and_brings_no_replaced_block_back(void **state)
{
    assert_ok(fixture_put(0, 0, 100));
    fixture_flush();
    disk_faults.write_error = EIO;
    assert_ok(fixture_put(0, 1, 100));
    fixture.rig->cache = NULL;
    assert_fails(spw_cache_close(fixture.cache), -EIO, fixture.rig->store_path);
    mend();
    fixture_reopen("");
    assert_int_equal(fixture_get(0, 0, 100), -ENOENT);
}

static void a_failed_sync_fails_the_flush_and_a_later_one_mends_the_store(void **state)
{
    fixture_put_all(0, 4, 0, BLOCK_BYTES);
    fixture_flush();
    sync_error = EIO;
    cache_delete(fixture.cache, 0);
    fixture_put_all(4, 4, 0, BLOCK_BYTES);
    assert_fails(spw_cache_flush(fixture.cache, PATIENCE_NS), -EIO, "cannot sync the store");
    assert_int_equal(fixture_number("commit_failing"), 1);
    assert_int_equal(fixture_get_all(0, 8, 0, BLOCK_BYTES), 7);
    mend();
    fixture_flush();
    assert_int_equal(fixture_number("commit_failing"), 0);
    fixture_reopen("");
    assert_int_equal(fixture_get_all(0, 8, 0, BLOCK_BYTES), 7);
    fixture_assert_no_leak();
}

static void while_syncs_fail_a_full_store_refuses_puts_and_keeps_its_blocks(void **state)
{
    uint64_t count = fixture_largest_bytes() / SPW_MIB;

    fixture_put_all(0, count, 0, SPW_MIB);
    fixture_flush();
    sync_error = EIO;
    assert_ok(fixture_put(100, 0, 1));
    assert_int_equal(spw_cache_flush(fixture.cache, PATIENCE_NS), -EIO);

    int status = 0;
    for (uint64_t key = count; key < count + 4; key++)
        status = fixture_put(key, 0, SPW_MIB);
    assert_fails(status, -EIO, "no room can be freed");
    assert_true(cache_count(fixture.cache, 0, count) >= count - 3);
    mend();
    fixture_flush();
    assert_ok(fixture_put(0, 1, SPW_MIB));
    fixture_assert_no_leak();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_and_interrupted_transfers_change_nothing),
        cmocka_unit_test(of_gets_that_share_a_corrupt_read_one_has_the_error_and_the_rest_miss),
        cmocka_unit_test(a_block_that_cannot_be_read_is_dropped_only_if_the_drive_is_at_fault),
    };
    const struct CMUnitTest without_memory[] = {
        cmocka_unit_test(on_a_full_drive_that_put_fails_old_data_reads_and_later_puts_recover),
    };
    const struct CMUnitTest with_host[] = {
        cmocka_unit_test(while_writes_fail_memory_goes_on_serving_the_latest_blocks),
    };
    const struct CMUnitTest behind[] = {
        cmocka_unit_test(an_unwritten_block_stays_in_memory_and_the_next_flush_tries_again),
        cmocka_unit_test(closing_gives_the_error_of_its_flush_and_brings_no_replaced_block_back),
        cmocka_unit_test(a_failed_sync_fails_the_flush_and_a_later_one_mends_the_store),
    };
    const struct CMUnitTest straight[] = {
        cmocka_unit_test(a_failed_sync_fails_the_flush_and_a_later_one_mends_the_store),
        cmocka_unit_test(while_syncs_fail_a_full_store_refuses_puts_and_keeps_its_blocks),
    };

    fixture_mend = mend;
    return run_on_setups(tests, SPW_COUNT(tests), HAS_DISK, 0) +
           run_on_setups(without_memory, SPW_COUNT(without_memory), 0, HAS_HOST | HAS_DEVICE) +
           run_on_setups(with_host, SPW_COUNT(with_host), HAS_HOST | HAS_DISK, 0) +
           run_on_setups(behind, SPW_COUNT(behind), HAS_HOST | HAS_STORE, 0) +
           run_on_setups(straight, SPW_COUNT(straight), HAS_STORE, HAS_HOST);
}
