/* In which order blocks get to a drive that cannot keep up. */
/* doubles: support/faulty_disk */
#include "cache/cache_rig.h"
#include "cache/writes.h"
#include "disk/io.h"
#include "support/faulty_disk.h"

/* The mover's queue holds four usual blocks, and the cache has twice that under way. */
#define STORE "cache.path=@ cache.disk_size=16M disk.queue_depth=2 disk.chunk_size=256K "
#define HOST "host.size=8M host.pages=4k "
#define USUAL_BYTES (128 * SPW_KIB)
#define ODD_BYTES (96 * SPW_KIB)

enum { QUEUED_COUNT = 4, UNDER_WAY_COUNT = 8, LATER_COUNT = 16, ODD_KEY = 1000 };

/* How many usual blocks have begun, and how many had when the odd one did. */
static atomic_uint usual_count, odd_turn;

static void note_turn(uint64_t size_bytes)
{
    if (size_bytes == USUAL_BYTES)
        usual_count++;
    else
        odd_turn = usual_count;
}

__typeof__(spw_writes_add) __real_spw_writes_add;

void __wrap_spw_writes_add(struct spw_job *job)
{
    note_turn(job->size_bytes);
    __real_spw_writes_add(job);
}

__typeof__(spw_disk_submit) __real_spw_disk_submit;

void __wrap_spw_disk_submit(struct spw_disk *disk, struct spw_disk_io *io)
{
    if (!io->writes)
        note_turn(io->size_bytes);
    __real_spw_disk_submit(disk, io);
}

static void stall(void)
{
    usual_count = odd_turn = 0;
    disk_stall(true);
}

static struct test_batch *start(spw_cache *cache, __typeof__(spw_cache_put) *call,
                                struct test_batch *batch)
{
    batch_fill(batch, 0);
    assert_ok(call(cache, &batch->batch, &batch->request));
    return batch;
}

static void finish(spw_cache *cache, struct test_batch *batch)
{
    assert_ok(batch_wait(cache, batch));
    batch_destroy(batch);
}

static void assert_written_before_later_puts(const char *memory, uint64_t size_bytes,
                                             uint32_t flags)
{
    struct cache_rig *rig = cache_rig_open(STORE HOST "%s", memory);
    struct test_batch *odd = batch_create(ODD_KEY, 1, size_bytes);
    spw_cache *cache = rig->cache;

    stall();

    struct test_batch *earlier =
        start(cache, spw_cache_put, batch_create(0, UNDER_WAY_COUNT, USUAL_BYTES));
    cache_await_number(cache, "disk.used_bytes", UNDER_WAY_COUNT * USUAL_BYTES);
    odd->batch.flags = flags;
    finish(cache, start(cache, spw_cache_put, odd));
    assert_int_equal(spw_cache_flush(cache, 0), -ETIMEDOUT);

    struct test_batch *later =
        start(cache, spw_cache_put, batch_create(UNDER_WAY_COUNT, LATER_COUNT, USUAL_BYTES));
    if (flags & SPW_BATCH_ON_DEVICE) /* these then wait in the host's memory */
        cache_await_number(cache, "host.blocks", UNDER_WAY_COUNT + LATER_COUNT);
    disk_stall(false);
    assert_ok(spw_cache_flush(cache, PATIENCE_NS));
    finish(cache, earlier);
    finish(cache, later);
    cache_rig_close(rig);
    assert_int_equal(odd_turn, UNDER_WAY_COUNT);
}

static void a_block_is_written_behind_before_later_puts_that_go_straight_to_disk(void **state)
{
    assert_written_before_later_puts("cache.host_size=96K", ODD_BYTES, 0);
}

static void a_small_block_is_too(void **state)
{
    assert_written_before_later_puts("cache.host_size=96K", 100, 0);
}

static void a_block_on_the_device_does_not_wait_for_all_on_the_host(void **state)
{
    assert_written_before_later_puts("device.kind=emulated device.size=2M cache.host_size=4M",
                                     ODD_BYTES, SPW_BATCH_ON_DEVICE);
}

static void a_get_that_shares_the_read_of_a_prefetch_is_not_overtaken(void **state)
{
    struct cache_rig *rig = cache_rig_open(STORE HOST);

    cache_put_each(rig->cache, 0, QUEUED_COUNT + LATER_COUNT, USUAL_BYTES);
    assert_ok(cache_put(rig->cache, ODD_KEY, 0, ODD_BYTES));
    cache_rig_reopen(rig, "");
    stall();

    spw_cache *cache = rig->cache;
    struct test_batch *batches[4];
    batches[0] = start(cache, spw_cache_get, batch_create(0, QUEUED_COUNT, USUAL_BYTES));
    batches[1] = start(cache, spw_cache_prefetch, batch_create(ODD_KEY, 1, ODD_BYTES));
    batches[2] = start(cache, spw_cache_get, batch_create(ODD_KEY, 1, ODD_BYTES));
    batches[3] = start(cache, spw_cache_get, batch_create(QUEUED_COUNT, LATER_COUNT, USUAL_BYTES));
    disk_stall(false);
    for (size_t i = 0; i < SPW_COUNT(batches); i++)
        finish(cache, batches[i]);
    assert_int_equal(cache_number(cache, "shared_reads"), 1);
    cache_rig_close(rig);
    assert_int_equal(odd_turn, QUEUED_COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_is_written_behind_before_later_puts_that_go_straight_to_disk),
        cmocka_unit_test(a_small_block_is_too),
        cmocka_unit_test(a_block_on_the_device_does_not_wait_for_all_on_the_host),
        cmocka_unit_test(a_get_that_shares_the_read_of_a_prefetch_is_not_overtaken),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
