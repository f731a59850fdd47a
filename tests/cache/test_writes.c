/* What reaches the drive: from which memory, in how many writes, and how often. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "cache/each_setup.h"
#include "disk/engine.h"
#include "disk/hardware.h"

#define BLOCK_BYTES (128 * SPW_KIB)

static void (*real_submit)(struct spw_engine *engine, struct spw_attempt *attempt);
static atomic_uintptr_t watched_start, watched_end;
static atomic_ulong watched_bytes, write_count, written_bytes;

static void submit(struct spw_engine *engine, struct spw_attempt *attempt)
{
    if (watched_start <= (uintptr_t)attempt->memory && (uintptr_t)attempt->memory < watched_end)
        watched_bytes += attempt->size_bytes;
    if (attempt->writes && attempt->size_bytes) {
        write_count++;
        written_bytes += attempt->size_bytes;
    }
    real_submit(engine, attempt);
}

static int spy_on(int status, struct spw_engine **engine)
{
    if (!status) {
        real_submit = (*engine)->submit;
        (*engine)->submit = submit;
    }
    return status;
}

__typeof__(spw_uring_start) __real_spw_uring_start;
__typeof__(spw_threads_start) __real_spw_threads_start;

int __wrap_spw_uring_start(const struct spw_engine_request *request,
                           struct spw_fallbacks *fallbacks, struct spw_engine **engine)
{
    return spy_on(__real_spw_uring_start(request, fallbacks, engine), engine);
}

int __wrap_spw_threads_start(const struct spw_engine_request *request, struct spw_engine **engine)
{
    return spy_on(__real_spw_threads_start(request, engine), engine);
}

static void start_counting(void)
{
    watched_bytes = write_count = written_bytes = 0;
}

static void aligned_buffers_go_to_and_from_disk_uncopied(void **state)
{
    struct test_batch *batch = batch_create(0, 1, 4 * BLOCK_BYTES);
    struct spw_buffer pieces[] = {{batch->memory + 2 * BLOCK_BYTES, BLOCK_BYTES},
                                  {batch->memory, BLOCK_BYTES + 100}};

    watched_start = (uintptr_t)batch->memory;
    watched_end = watched_start + 4 * BLOCK_BYTES;
    batch->batch.buffers = pieces;
    batch->batch.buffer_counts = (uint64_t[]){2};
    start_counting();
    assert_ok(batch_run(fixture.cache, batch, spw_cache_put));
    assert_int_equal(watched_bytes, 2 * BLOCK_BYTES);
    assert_ok(batch_run(fixture.cache, batch, spw_cache_get));
    assert_int_equal(watched_bytes, 4 * BLOCK_BYTES);
    watched_end = 0;
    batch_destroy(batch);
}

static bool is_virtio;

bool __wrap_spw_hardware_is_virtio(const struct spw_hardware *hardware)
{
    return is_virtio;
}

static void assert_drive_touches(const char *setting, uint64_t expected_bytes)
{
    struct test_batch *batch = batch_create(0, 1, BLOCK_BYTES);

    assert_ok(spw_cache_clear(fixture.cache));
    fixture_reopen(setting);
    watched_start = (uintptr_t)batch->memory;
    watched_end = watched_start + BLOCK_BYTES;
    start_counting();
    assert_ok(batch_run(fixture.cache, batch, spw_cache_put));
    assert_ok(batch_run(fixture.cache, batch, spw_cache_get));
    assert_int_equal(written_bytes, BLOCK_BYTES);
    assert_int_equal(watched_bytes, expected_bytes);
    watched_end = 0;
    batch_destroy(batch);
}

static void without_zero_copy_the_drive_touches_no_buffer(void **state)
{
    is_virtio = true;
    assert_drive_touches("cache.zero_copy=always", 2 * BLOCK_BYTES);
    assert_drive_touches("cache.zero_copy=auto", 0);
    is_virtio = false;
    assert_drive_touches("cache.zero_copy=auto", 2 * BLOCK_BYTES);
    assert_drive_touches("cache.zero_copy=never", 0);
}

static void a_clean_block_is_never_written_twice(void **state)
{
    uint64_t count = 2 * SETUP_MEMORY_BYTES / BLOCK_BYTES + 8;

    start_counting();
    fixture_put_all(0, count, 0, BLOCK_BYTES);
    for (int round = 0; round < 2; round++)
        for (uint64_t key = 0; key < count; key += 8)
            assert_int_equal(fixture_get_all(key, 8, 0, BLOCK_BYTES), 8);
    fixture_flush();
    assert_true(fixture_number("read_bytes") > 0);
    assert_int_equal(fixture_number("written_bytes"), written_bytes);
    assert_int_equal(fixture_number("disk.blocks") * BLOCK_BYTES, written_bytes);
}

static void without_a_store_nothing_is_written_while_memory_lasts(void **state)
{
    start_counting();
    fixture_put_all(0, SETUP_MEMORY_BYTES / BLOCK_BYTES / 2, 0, BLOCK_BYTES);
    fixture_flush();
    assert_int_equal(write_count, 0);
}

static void a_put_of_the_same_bytes_writes_nothing(void **state)
{
    static const uint64_t sizes[] = {0, 1000, BLOCK_BYTES + 1};

    for (size_t key = 0; key < SPW_COUNT(sizes); key++)
        assert_ok(cache_put(fixture.cache, key, 0, sizes[key]));
    fixture_flush();
    start_counting();
    for (size_t key = 0; key < SPW_COUNT(sizes); key++)
        assert_ok(cache_put(fixture.cache, key, 0, sizes[key]));
    fixture_flush();
    assert_int_equal(write_count, 0);
    assert_int_equal(fixture_number("duplicate_puts"), SPW_COUNT(sizes));
    assert_int_equal(fixture_number("puts"), 2 * SPW_COUNT(sizes));
    fixture_assert_no_leak();
}

static void small_blocks_are_packed_into_large_writes_also_once_the_cache_is_full(void **state)
{
    enum { COUNT = 256 };
    uint64_t key = 0, seed = 1;

    for (int phase = 0; phase < 2; phase++) {
        start_counting();
        for (uint64_t end = key + (SETUP_DISK_BYTES + SETUP_MEMORY_BYTES) / 8192; key < end;
             key += COUNT) {
            fixture_put_all(key, COUNT, 0, 8000);
            /* Hits keep blocks from being evicted in the order that they were written. */
            fixture_get_all(random_below(&seed, key + 1), 16, 0, 8000);
        }
        fixture_flush();
        if (written_bytes / write_count < 8 * 8192)
            fail_now("writes have only %lu bytes each", written_bytes / write_count);
    }
    assert_true(fixture_number("evictions") > 0);
}

static void small_blocks_that_come_one_by_one_are_written_together(void **state)
{
    start_counting();
    cache_put_each(fixture.cache, 0, 200, 4096);
    fixture_flush();
    assert_int_equal(written_bytes, 200 * 4096);
    /* Each commit may have hurried one along. */
    assert_true(write_count <= 200 / 8 + fixture_number("commits"));
}

static void a_write_budget_holds_and_skipped_stores_are_counted(void **state)
{
    fixture_reopen("cache.write_budget=1M");
    start_counting();
    for (uint64_t key = 0; key < 80; key++) {
        int status = fixture_put(key, 0, BLOCK_BYTES);

        if (key >= 8 && !(fixture.traits & (HAS_HOST | HAS_DEVICE)))
            assert_fails(status, -EDQUOT, "cache.write_budget of 1 MiB");
        else
            assert_ok(status);
    }
    int status = spw_cache_flush(fixture.cache, PATIENCE_NS);
    assert_int_equal(status, fixture.traits & HAS_STORE && fixture.traits & HAS_HOST ? -EDQUOT : 0);
    assert_int_equal(written_bytes, SPW_MIB);
    assert_true(fixture_number("skipped_writes") >= 40);
    assert_int_equal(fixture_number("disk.blocks"), 8);
    assert_int_equal(fixture_get_all(0, 8, 0, BLOCK_BYTES), 8);
    assert_ok(spw_cache_clear(fixture.cache));
    fixture_assert_no_leak();
}

static void duplicates_spend_no_budget_and_a_refused_put_keeps_the_old_bytes(void **state)
{
    fixture_reopen("cache.write_budget=256K");
    assert_ok(fixture_put(0, 0, BLOCK_BYTES));
    for (int round = 0; round < 3; round++)
        assert_ok(fixture_put(0, 0, BLOCK_BYTES));
    assert_ok(fixture_put(1, 0, BLOCK_BYTES));
    assert_int_equal(fixture_put(0, 1, BLOCK_BYTES), -EDQUOT);
    assert_ok(fixture_get(0, 0, BLOCK_BYTES));
}

static void the_budget_is_renewed_each_period(void **state)
{
    uint64_t deadline_ns = spw_deadline(PATIENCE_NS);
    int status;

    fixture_reopen("cache.write_budget=128K cache.write_period=2ms");
    for (uint64_t key = 0; key < 3; key++) {
        while ((status = fixture_put(key, 0, BLOCK_BYTES)) == -EDQUOT && spw_now_ns() < deadline_ns)
            usleep(500);
        assert_ok(status);
    }
}

static size_t cached_pages(int fd, size_t size_bytes)
{
    unsigned char *states = malloc(size_bytes / 4096);
    void *mapping = mmap(NULL, size_bytes, PROT_READ, MAP_SHARED, fd, 0);
    size_t count = 0;

    memset(states, 0, size_bytes / 4096);
    assert_int_equal(mincore(mapping, size_bytes, states), 0);
    for (size_t i = 0; i < size_bytes / 4096; i++)
        count += states[i] & 1;
    munmap(mapping, size_bytes);
    free(states);
    return count;
}

static void ten_times_the_capacity_grows_neither_the_store_nor_the_page_cache(void **state)
{
    struct cache_rig *rig = cache_rig_open("cache.path=@ cache.disk_size=2M");
    int fd = open(rig->store_path, O_RDONLY);
    struct stat found;

    for (uint64_t key = 0; key < 80; key++) {
        assert_ok(cache_put(rig->cache, key, 0, 2 * BLOCK_BYTES + key));
        assert_ok(cache_get(rig->cache, key, 0, 2 * BLOCK_BYTES + key));
    }
    assert_ok(spw_cache_flush(rig->cache, PATIENCE_NS));
    assert_int_equal(fstat(fd, &found), 0);
    assert_int_equal(found.st_size, 2 * SPW_MIB);
    /* A file system may count its own map of the file. */
    assert_true((uint64_t)found.st_blocks * 512 <= 2 * SPW_MIB + 64 * SPW_KIB);
    if (!*manager_text(rig->manager, "fallback.cache.direct"))
        assert_int_equal(cached_pages(fd, 2 * SPW_MIB), 0);
    close(fd);
    cache_rig_close(rig);
}

static void without_a_store_ten_times_the_capacity_stays_within_it_and_nothing_remains(void **state)
{
    char directory[PATH_MAX];

    snprintf(directory, sizeof directory, "%s/spillway-scratch-XXXXXX", test_directory());
    assert_non_null(mkdtemp(directory));

    struct cache_rig *rig =
        cache_rig_open("disk.path=%s disk.size=8M cache.disk_size=2M", directory);
    cache_put_each(rig->cache, 0, 80, 2 * BLOCK_BYTES);
    assert_int_equal(manager_number(rig->manager, "disk.peak_bytes"), 2 * SPW_MIB);
    cache_rig_reopen(rig, "");
    assert_int_equal(cache_number(rig->cache, "blocks"), 0);
    cache_rig_close(rig);
    assert_int_equal(rmdir(directory), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clean_block_is_never_written_twice),
        cmocka_unit_test(a_put_of_the_same_bytes_writes_nothing),
        cmocka_unit_test(small_blocks_are_packed_into_large_writes_also_once_the_cache_is_full),
        cmocka_unit_test(a_write_budget_holds_and_skipped_stores_are_counted),
    };
    const struct CMUnitTest without_memory[] = {
        cmocka_unit_test(aligned_buffers_go_to_and_from_disk_uncopied),
        cmocka_unit_test(without_zero_copy_the_drive_touches_no_buffer),
        cmocka_unit_test(duplicates_spend_no_budget_and_a_refused_put_keeps_the_old_bytes),
        cmocka_unit_test(the_budget_is_renewed_each_period),
    };
    const struct CMUnitTest lazy[] = {
        cmocka_unit_test(without_a_store_nothing_is_written_while_memory_lasts),
    };
    const struct CMUnitTest behind[] = {
        cmocka_unit_test(small_blocks_that_come_one_by_one_are_written_together),
    };
    const struct CMUnitTest files[] = {
        cmocka_unit_test(ten_times_the_capacity_grows_neither_the_store_nor_the_page_cache),
        cmocka_unit_test(
            without_a_store_ten_times_the_capacity_stays_within_it_and_nothing_remains),
    };

    return run_on_setups(tests, SPW_COUNT(tests), HAS_DISK, HAS_DEVICE) +
           run_on_setups(without_memory, SPW_COUNT(without_memory), 0, HAS_HOST | HAS_DEVICE) +
           run_on_setups(lazy, SPW_COUNT(lazy), HAS_HOST | HAS_DISK, HAS_STORE) +
           run_on_setups(behind, SPW_COUNT(behind), HAS_HOST | HAS_STORE, HAS_DEVICE) +
           cmocka_run_group_tests(files, NULL, NULL);
}
