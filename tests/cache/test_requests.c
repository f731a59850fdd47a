/* How requests end, and what goes on while a stalled drive holds some of them. */
/* doubles: support/faulty_disk */
#include <poll.h>

#include "base/thread.h"
#include "cache/each_setup.h"
#include "support/faulty_disk.h"

#define BLOCK_BYTES (96 * SPW_KIB)

static void end_stall(void)
{
    disk_stall(false);
}

static struct test_batch *start(uint64_t first_key, uint64_t count, __typeof__(spw_cache_get) *call)
{
    struct test_batch *batch = fixture_batch(first_key, count, BLOCK_BYTES);

    if (call == spw_cache_put)
        batch_fill(batch, 0);
    assert_ok(call(fixture.cache, &batch->batch, &batch->request));
    return batch;
}

static void finish_get(struct test_batch *batch)
{
    assert_ok(batch_wait(fixture.cache, batch));
    assert_int_equal(batch_check(batch, 0), batch->batch.key_count);
    batch_destroy(batch);
}

static void stall_with_blocks_on_disk(uint64_t count)
{
    fixture_put_all(0, count, 0, BLOCK_BYTES);
    fixture_push_to_disk();
    disk_stall(true);
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms) == 1;
}

static void the_descriptor_is_readable_while_an_ended_request_is_unnamed(void **state)
{
    stall_with_blocks_on_disk(1);

    struct test_batch *slow = start(0, 1, spw_cache_get), *first = start(8, 1, spw_cache_get);
    struct test_batch *second = start(9, 1, spw_cache_get);
    spw_request named;
    int fd;

    assert_ok(spw_cache_descriptor(fixture.cache, &fd));
    assert_true(is_readable(fd, 0));
    assert_ok(spw_cache_next(fixture.cache, 0, &named));
    assert_int_equal(named, first->request);
    assert_true(is_readable(fd, 0));
    assert_int_equal(batch_wait(fixture.cache, second), -ENOENT);
    assert_false(is_readable(fd, 0));
    assert_fails(spw_cache_next(fixture.cache, 0, &named), -ETIMEDOUT, "no request");
    assert_int_equal(spw_cache_wait(fixture.cache, first->request, 0, NULL, NULL), -ENOENT);

    disk_stall(false);
    assert_true(is_readable(fd, PATIENCE_NS / SPW_NS_PER_MS));
    assert_ok(spw_cache_next(fixture.cache, 0, &named));
    assert_int_equal(named, slow->request);
    assert_false(is_readable(fd, 0));
    finish_get(slow);
    batch_destroy(first);
    batch_destroy(second);
}

static void next_names_each_request_once(void **state)
{
    struct test_batch *batches[20];
    spw_request named;

    for (size_t i = 0; i < SPW_COUNT(batches); i++)
        batches[i] = start(i, 1, spw_cache_put);
    for (size_t count = 0; count < SPW_COUNT(batches); count++) {
        size_t i = 0;

        assert_ok(spw_cache_next(fixture.cache, PATIENCE_NS, &named));
        while (batches[i]->request != named)
            assert_true(++i < SPW_COUNT(batches));
        assert_int_equal(batches[i]->statuses[0]++, 0);
    }
    assert_int_equal(spw_cache_next(fixture.cache, 1000, &named), -ETIMEDOUT);
    for (size_t i = 0; i < SPW_COUNT(batches); i++) {
        assert_ok(spw_cache_wait(fixture.cache, batches[i]->request, 0, NULL, NULL));
        batch_destroy(batches[i]);
    }
}

static void look_ups_and_hits_in_memory_go_on_while_the_disk_is_stalled(void **state)
{
    stall_with_blocks_on_disk(20);

    struct test_batch *slow = start(0, 20, spw_cache_get);
    size_t count;

    assert_int_equal(cache_count(fixture.cache, 0, 21), 20);
    assert_ok(spw_cache_match(fixture.cache, slow->keys, 20, &count));
    assert_int_equal(count, 20);
    assert_int_equal(cache_tier_of(fixture.cache, 0), SPW_TIER_DISK);
    assert_int_equal(fixture_get(20, 0, 1), -ENOENT);
    if (fixture.traits & (HAS_HOST | HAS_DEVICE)) {
        fixture_put_all(20, 10, 0, BLOCK_BYTES);
        assert_int_equal(fixture_get_all(20, 10, 0, BLOCK_BYTES), 10);
    }
    assert_int_equal(spw_cache_wait(fixture.cache, slow->request, 0, NULL, NULL), -ETIMEDOUT);
    disk_stall(false);
    finish_get(slow);
}

static void gets_that_were_started_keep_their_bytes(void **state)
{
    stall_with_blocks_on_disk(10);

    struct test_batch *gets = start(0, 10, spw_cache_get), *more = start(0, 10, spw_cache_get);
    cache_delete(fixture.cache, 0);
    assert_ok(spw_cache_clear(fixture.cache));

    struct test_batch *puts = start(100, 150, spw_cache_put); /* they need every sector */
    disk_stall(false);
    finish_get(gets);
    finish_get(more);
    assert_ok(batch_wait(fixture.cache, puts));
    assert_int_equal(cache_count(fixture.cache, 0, 10), 0);
    batch_destroy(puts);
    fixture_assert_no_leak();
}

static void concurrent_gets_of_one_key_share_one_read(void **state)
{
    struct test_batch *gets[8];

    stall_with_blocks_on_disk(1);
    for (size_t i = 0; i < SPW_COUNT(gets); i++)
        gets[i] = start(0, 1, spw_cache_get);

    struct test_batch *prefetch = start(0, 1, spw_cache_prefetch);
    disk_stall(false);
    for (size_t i = 0; i < SPW_COUNT(gets); i++)
        finish_get(gets[i]);
    assert_ok(batch_wait(fixture.cache, prefetch));
    assert_int_equal(fixture_number("read_bytes"), BLOCK_BYTES);
    assert_int_equal(fixture_number("shared_reads"), 7);
    assert_int_equal(fixture_number("disk.hits"), 8);
    batch_destroy(prefetch);
}

/* Gives how many keys were cancelled. The others must have succeeded. */
static uint64_t cancel_and_end_stall(struct test_batch *batch)
{
    uint64_t count = 0;

    assert_ok(spw_cache_cancel(fixture.cache, batch->request));
    assert_ok(spw_cache_cancel(fixture.cache, batch->request));
    disk_stall(false);
    assert_fails(batch_wait(fixture.cache, batch), -ECANCELED, "cancelled");
    for (uint64_t i = 0; i < batch->batch.key_count; i++) {
        assert_true(!batch->statuses[i] || batch->statuses[i] == -ECANCELED);
        count += batch->statuses[i] != 0;
    }
    return count;
}

static void cancelling_a_get_spares_those_that_share_its_reads(void **state)
{
    /* Twice the mover's queue of 1 MiB flies. Blocks for the device take one of four readers. */
    uint64_t started_count = fixture.flags ? 4 : spw_divide_up(2 * SPW_MIB, BLOCK_BYTES);

    stall_with_blocks_on_disk(26);

    struct test_batch *cancelled = start(0, 26, spw_cache_get), *kept = start(0, 26, spw_cache_get);
    cache_delete(fixture.cache, 25);
    assert_in_range(26 - cancel_and_end_stall(cancelled), fixture.flags ? 0 : started_count,
                    started_count);
    batch_check(cancelled, 0);
    batch_destroy(cancelled);
    finish_get(kept);
    fixture_assert_no_leak();
}

static void cancelled_puts_take_no_effect(void **state)
{
    disk_stall(true);

    struct test_batch *batch = start(0, 100, spw_cache_put);
    uint64_t cancelled_count = cancel_and_end_stall(batch);

    for (uint64_t key = 0; key < 100; key++)
        assert_int_equal(cache_has(fixture.cache, key), !batch->statuses[key]);
    assert_int_equal(fixture_get_all(0, 100, 0, BLOCK_BYTES), 100 - cancelled_count);
    batch_destroy(batch);
    fixture_assert_no_leak();
}

static void cancelled_prefetches_leave_their_blocks_on_disk(void **state)
{
    stall_with_blocks_on_disk(20);

    struct test_batch *batch = start(0, 20, spw_cache_prefetch);
    uint64_t cancelled_count = cancel_and_end_stall(batch);

    assert_int_equal(fixture_number("host.blocks") + fixture_number("device.blocks"),
                     20 - cancelled_count);
    assert_int_equal(fixture_get_all(0, 20, 0, BLOCK_BYTES), 20);
    batch_destroy(batch);
    fixture_assert_no_leak();
}

static void a_stall_times_out_names_the_drive_and_keeps_the_buffer_until_it_ends(void **state)
{
    stall_with_blocks_on_disk(1);

    struct test_batch *get = start(0, 1, spw_cache_get), *put = start(1, 1, spw_cache_put);
    uint64_t deadline_ns = spw_deadline(PATIENCE_NS);
    spw_request named;

    do {
        assert_true(spw_now_ns() < deadline_ns);
        assert_fails(spw_cache_wait(fixture.cache, get->request, 10 * SPW_NS_PER_MS, NULL, NULL),
                     -ETIMEDOUT, "timed out");
    } while (!strstr(spw_last_error(), "unanswered"));
    assert_contains(spw_last_error(), test_directory());
    assert_fails(spw_cache_flush(fixture.cache, 1000), -ETIMEDOUT, test_directory());
    assert_fails(spw_cache_next(fixture.cache, 1000, &named), -ETIMEDOUT, test_directory());
    assert_int_equal(spw_manager_drain(fixture.rig->manager, 1000), -ETIMEDOUT);

    /* The kernel may still write to the buffer, so cancelling must not end the request. */
    assert_ok(spw_cache_cancel(fixture.cache, get->request));
    assert_int_equal(spw_cache_wait(fixture.cache, get->request, 0, NULL, NULL), -ETIMEDOUT);
    disk_stall(false);
    fixture_flush();
    assert_ok(spw_cache_wait(fixture.cache, put->request, 0, NULL, NULL));
    finish_get(get);
    batch_destroy(put);
}

static void closing_ends_requests_and_leases_even_after_the_manager(void **state)
{
    stall_with_blocks_on_disk(20);

    struct test_batch *batches[] = {start(0, 20, spw_cache_get), start(0, 20, spw_cache_prefetch),
                                    start(0, 20, spw_cache_get), start(20, 60, spw_cache_put)};

    cache_lease(fixture.cache, 0, NULL);
    spw_manager_close(fixture.rig->manager);
    fixture.rig->manager = NULL;
    disk_stall(false);
    assert_ok(spw_cache_close(fixture.cache));
    for (size_t i = 0; i < SPW_COUNT(batches); i++)
        batch_destroy(batches[i]);

    fixture.rig->cache = NULL;
    fixture.rig->manager = open_manager("device.kind=none host.size=0 %s", fixture.rig->settings);
    fixture_reopen("");
    assert_int_equal(fixture_get_all(0, 80, 0, BLOCK_BYTES), fixture.traits & HAS_STORE ? 80 : 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_descriptor_is_readable_while_an_ended_request_is_unnamed),
        cmocka_unit_test(next_names_each_request_once),
        cmocka_unit_test(look_ups_and_hits_in_memory_go_on_while_the_disk_is_stalled),
        cmocka_unit_test(gets_that_were_started_keep_their_bytes),
        cmocka_unit_test(concurrent_gets_of_one_key_share_one_read),
        cmocka_unit_test(cancelling_a_get_spares_those_that_share_its_reads),
        cmocka_unit_test(cancelled_puts_take_no_effect),
        cmocka_unit_test(closing_ends_requests_and_leases_even_after_the_manager),
    };
    const struct CMUnitTest with_host[] = {
        cmocka_unit_test(cancelled_prefetches_leave_their_blocks_on_disk),
    };
    const struct CMUnitTest without_memory[] = {
        cmocka_unit_test(a_stall_times_out_names_the_drive_and_keeps_the_buffer_until_it_ends),
    };

    fixture_mend = end_stall;
    return run_on_setups(tests, SPW_COUNT(tests), HAS_DISK, 0) +
           run_on_setups(with_host, SPW_COUNT(with_host), HAS_HOST | HAS_DISK, 0) +
           run_on_setups(without_memory, SPW_COUNT(without_memory), 0, HAS_HOST | HAS_DEVICE);
}
