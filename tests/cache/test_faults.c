/* A drive that fails, and recovers. */
/* doubles: support/faulty_disk */
#include <fcntl.h>
#include <unistd.h>

#include "cache/each_setup.h"
#include "cache/invariants.h"
#include "support/faulty_disk.h"

#define BLOCK_BYTES (96 * SPW_KIB)

static atomic_int sync_error;
static atomic_bool syncs_stall;

/* Unless NULL, the next sync puts the whole store back to this, and is the only one that fails. */
static char *_Atomic durable_bytes;

__typeof__(fdatasync) __real_fdatasync;

int __wrap_fdatasync(int fd)
{
    while (syncs_stall)
        usleep(200);

    char *durable = atomic_exchange(&durable_bytes, NULL);
    int error = durable ? EIO : sync_error;

    if (durable && pwrite(fd, durable, SETUP_DISK_BYTES, 0) != SETUP_DISK_BYTES)
        abort();
    free(durable);
    if (!error)
        return __real_fdatasync(fd);
    errno = error;
    return -1;
}

static void mend(void)
{
    disk_stall(false);
    disk_faults.read_error = disk_faults.write_error = sync_error = 0;
    disk_faults.garbles = disk_faults.stutters = syncs_stall = false;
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
    disk_faults.read_error = EFAULT;
    assert_fails(fixture_get(0, 0, BLOCK_BYTES), -EFAULT, "set cache.zero_copy to never");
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
    assert_fails(spw_cache_flush(fixture.cache, PATIENCE_NS), -EIO, "cannot sync the store");
    assert_int_equal(fixture_number("commit_failing"), 1);
    assert_int_equal(fixture_get_all(0, 4, 0, BLOCK_BYTES), 3);
    mend();
    fixture_flush();
    assert_int_equal(fixture_number("commit_failing"), 0);
    fixture_reopen("");
    assert_int_equal(fixture_get_all(0, 4, 0, BLOCK_BYTES), 3);
    fixture_assert_no_leak();
}

/* Flushes keys 0 and 1, and stalls the next sync, which is to lose all that is written meanwhile.
 */
static void prepare_to_lose_writes(void)
{
    char *durable = aligned_alloc(SPW_SECTOR_BYTES, SETUP_DISK_BYTES);
    int fd = open(fixture.rig->store_path, O_RDONLY);

    fixture_put_all(0, 2, 0, BLOCK_BYTES);
    fixture_flush();
    assert_int_equal(read(fd, durable, SETUP_DISK_BYTES), SETUP_DISK_BYTES);
    close(fd);
    syncs_stall = true;
    durable_bytes = durable;
}

static void begin_commit(void)
{
    assert_int_equal(spw_cache_flush(fixture.cache, 0), -ETIMEDOUT);
}

static void what_a_sync_has_lost_is_written_again_or_else_dropped(void **state)
{
    uint64_t kept_count = fixture.traits & HAS_HOST ? 6 : 2;

    prepare_to_lose_writes();

    uint64_t commit_count = fixture_number("commits");
    fixture_put_all(2, 2, 0, BLOCK_BYTES);
    cache_await_number(fixture.cache, "disk.blocks", 4);
    begin_commit();
    fixture_put_all(4, 2, 0, BLOCK_BYTES);
    cache_await_number(fixture.cache, "disk.blocks", 6);
    syncs_stall = false;
    cache_await_number(fixture.cache, "commits", commit_count + 1);
    assert_null(cache_broken_invariant(fixture.cache));

    /* Nobody was waiting for the commit that failed, so the next flush tells of the loss. */
    if (kept_count < 6)
        assert_fails(spw_cache_flush(fixture.cache, PATIENCE_NS), -EIO, "cannot sync the store");
    fixture_flush();
    fixture_reopen("");
    assert_int_equal(fixture_get_all(0, 6, 0, BLOCK_BYTES), kept_count);
    fixture_assert_no_leak();
}

static void a_put_fails_if_a_sync_does_while_it_is_written(void **state)
{
    struct test_batch *batch = fixture_batch(0, 1, 2 * BLOCK_BYTES);

    prepare_to_lose_writes();

    uint64_t commit_count = fixture_number("commits");
    cache_delete(fixture.cache, 1);
    begin_commit();
    disk_stall(true);
    batch_fill(batch, 1);
    assert_ok(spw_cache_put(fixture.cache, &batch->batch, &batch->request));
    syncs_stall = false;
    cache_await_number(fixture.cache, "commits", commit_count + 1);
    disk_stall(false);
    assert_fails(batch_wait(fixture.cache, batch), -EIO, "cannot sync the store");
    assert_ok(fixture_get(0, 0, BLOCK_BYTES));
    batch_destroy(batch);
    fixture_assert_no_leak();
}

static void a_lost_block_does_not_stand_in_for_one_that_replaced_it(void **state)
{
    prepare_to_lose_writes();

    uint64_t commit_count = fixture_number("commits");
    assert_ok(fixture_put(2, 0, BLOCK_BYTES));
    cache_await_number(fixture.cache, "disk.blocks", 3);
    disk_faults.write_error = EIO;
    assert_ok(fixture_put(2, 1, BLOCK_BYTES));
    syncs_stall = false;
    assert_int_equal(spw_cache_flush(fixture.cache, PATIENCE_NS), -EIO);
    assert_true(fixture_number("commits") > commit_count);
    assert_int_equal(spw_cache_flush(fixture.cache, PATIENCE_NS), -EIO);
    assert_null(cache_broken_invariant(fixture.cache));
    assert_int_equal(fixture_number("disk.used_bytes"), 2 * BLOCK_BYTES);
    mend();
    fixture_reopen("");
    assert_ok(fixture_get(2, 1, BLOCK_BYTES));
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
    for (uint64_t key = count; key < count + 8 && !strstr(spw_last_error(), "no room"); key++)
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
        cmocka_unit_test(a_lost_block_does_not_stand_in_for_one_that_replaced_it),
    };
    const struct CMUnitTest stored[] = {
        cmocka_unit_test(a_failed_sync_fails_the_flush_and_a_later_one_mends_the_store),
        cmocka_unit_test(what_a_sync_has_lost_is_written_again_or_else_dropped),
    };
    const struct CMUnitTest straight[] = {
        cmocka_unit_test(a_put_fails_if_a_sync_does_while_it_is_written),
        cmocka_unit_test(while_syncs_fail_a_full_store_refuses_puts_and_keeps_its_blocks),
    };

    fixture_mend = mend;
    return run_on_setups(tests, SPW_COUNT(tests), HAS_DISK, 0) +
           run_on_setups(without_memory, SPW_COUNT(without_memory), 0, HAS_HOST | HAS_DEVICE) +
           run_on_setups(with_host, SPW_COUNT(with_host), HAS_HOST | HAS_DISK, 0) +
           run_on_setups(behind, SPW_COUNT(behind), HAS_HOST | HAS_STORE, 0) +
           run_on_setups(stored, SPW_COUNT(stored), HAS_STORE, 0) +
           run_on_setups(straight, SPW_COUNT(straight), HAS_STORE, HAS_HOST);
}
