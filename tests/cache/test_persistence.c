/* What a store keeps across a clean close, for whom, and which files it refuses. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cache/each_setup.h"

#define BLOCK_BYTES (68 * SPW_KIB)

static void close_cache(void)
{
    assert_ok(spw_cache_close(fixture.cache));
    fixture.cache = fixture.rig->cache = NULL;
}

static void after_a_clean_close_everything_is_there_and_opening_reads_no_block(void **state)
{
    for (uint64_t key = 0; key < 12; key++)
        assert_ok(fixture_put(key, 0, key * key * 1000));
    fixture_flush();
    assert_ok(fixture_put(3, 1, 500));
    cache_delete(fixture.cache, 4);

    uint64_t size_bytes = fixture_number("payload_bytes");
    uint64_t read_bytes = manager_number(fixture.rig->manager, "disk_read.bytes");
    fixture_reopen("cache.disk_size=auto");
    assert_int_equal(fixture_number("disk.blocks"), 11);
    assert_int_equal(fixture_number("payload_bytes"), size_bytes);
    assert_int_equal(manager_number(fixture.rig->manager, "disk_read.bytes"), read_bytes);
    for (uint64_t key = 0; key < 12; key++)
        assert_int_equal(fixture_get(key, key == 3, key == 3 ? 500 : key * key * 1000),
                         key == 4 ? -ENOENT : 0);
    assert_ok(spw_cache_clear(fixture.cache));
    fixture_reopen("");
    assert_int_equal(fixture_number("blocks"), 0);
    fixture_assert_no_leak();
}

static void assert_oldest_after_reopening(uint64_t key, uint64_t count)
{
    char setting[32];

    snprintf(setting, sizeof setting, "cache.max_blocks=%d", (int)count - 1);
    fixture_reopen(setting);
    assert_int_equal(fixture_number("blocks"), count - 1);
    assert_false(cache_has(fixture.cache, key));
    fixture_flush();
}

static void blocks_keep_their_ages_across_a_clean_close(void **state)
{
    fixture_put_all(0, 7, 0, 100);
    fixture_flush();
    assert_ok(fixture_get(0, 0, 100));
    assert_oldest_after_reopening(1, 7);
    assert_ok(cache_put(fixture.cache, 2, 0, 100));
    assert_oldest_after_reopening(3, 6);
    fixture_reopen("");
    assert_oldest_after_reopening(4, 5);
}

static void another_model_revision_dtype_layout_or_rank_never_hits(void **state)
{
    const size_t size = sizeof(struct spw_namespace);
    const struct spw_namespace spaces[] = {
        {size, "a", "b", "c", "d", 0}, {size, "x", "b", "c", "d", 0},
        {size, "a", "x", "c", "d", 0}, {size, "a", "b", "x", "d", 0},
        {size, "a", "b", "c", "x", 0}, {size, "a", "b", "c", "d", UINT64_C(1) << 32},
        {size, "ab", "", "c", "d", 0}, {size, "a", NULL, "b", "cd", 0},
    };

    for (size_t i = 0; i < SPW_COUNT(spaces); i++) {
        fixture.rig->space = spaces[i];
        fixture_reopen("");
        assert_int_equal(fixture_get(0, 0, 100), -ENOENT);
        cache_delete(fixture.cache, 0);
        assert_ok(fixture_put(0, i, 100));
    }
    for (size_t i = 0; i < SPW_COUNT(spaces); i++) {
        fixture.rig->space = spaces[i];
        fixture_reopen("");
        assert_ok(fixture_get(0, i, 100));
    }
}

static void reopen_as_rank(uint64_t rank)
{
    fixture.rig->space.rank = rank;
    fixture_reopen("");
}

static void a_ninth_namespace_displaces_the_one_used_longest_ago(void **state)
{
    for (uint64_t rank = 0; rank < 8; rank++) {
        reopen_as_rank(rank);
        assert_ok(fixture_put(0, rank, 100));
    }
    reopen_as_rank(0);
    assert_ok(fixture_get(0, 0, 100));
    reopen_as_rank(8);
    assert_int_equal(fixture_get(0, 8, 100), -ENOENT);
    assert_int_equal(fixture_number("disk.used_bytes"), 7 * 4096);
    assert_ok(fixture_put(0, 8, 100));
    reopen_as_rank(0);
    assert_ok(fixture_get(0, 0, 100));
    reopen_as_rank(1);
    assert_int_equal(fixture_get(0, 1, 100), -ENOENT);
}

static void other_namespaces_make_room_and_are_cleared_too(void **state)
{
    uint64_t size_bytes = fixture_largest_bytes() / 8 * 5;

    assert_ok(fixture_put(0, 0, size_bytes));
    reopen_as_rank(1);
    assert_ok(fixture_put(0, 1, size_bytes));
    reopen_as_rank(0);
    assert_false(cache_has(fixture.cache, 0));
    assert_ok(spw_cache_clear(fixture.cache));
    reopen_as_rank(1);
    assert_false(cache_has(fixture.cache, 0));
}

static void opening_a_live_store_says_busy_and_deletes_nothing(void **state)
{
    spw_cache *other;

    assert_ok(fixture_put(0, 0, 100));
    fixture_flush();
    assert_fails(cache_rig_try_open(fixture.rig, "", &other), -EBUSY, "is busy");
    fixture_reopen("");
    assert_ok(fixture_get(0, 0, 100));
}

static char *read_store(void)
{
    char *bytes = malloc(SETUP_DISK_BYTES);
    int fd = open(fixture.rig->store_path, O_RDONLY);

    assert_int_equal(read(fd, bytes, SETUP_DISK_BYTES), SETUP_DISK_BYTES);
    close(fd);
    return bytes;
}

static void overwrite(uint64_t offset, const void *bytes, size_t size_bytes)
{
    int fd = open(fixture.rig->store_path, O_WRONLY);

    assert_int_equal(pwrite(fd, bytes, size_bytes, offset), size_bytes);
    close(fd);
}

static void a_foreign_newer_or_ruined_file_is_refused_untouched(void **state)
{
    const struct {
        uint64_t offset;
        char byte;
        int status;
    } changes[] = {{0, 'S', -EMEDIUMTYPE}, {16, 2, -EPROTONOSUPPORT}, {24, 1, -EBADMSG}};
    spw_cache *other;

    assert_ok(fixture_put(0, 0, 100));
    close_cache();

    char *expected = read_store();
    for (size_t i = 0; i < SPW_COUNT(changes); i++) {
        char *byte = &expected[changes[i].offset], old = *byte;

        *byte = changes[i].byte;
        overwrite(0, expected, SPW_SECTOR_BYTES);
        assert_fails(cache_rig_try_open(fixture.rig, "", &other), changes[i].status,
                     fixture.rig->store_path);

        char *found = read_store();
        assert_int_equal(memcmp(found, expected, SETUP_DISK_BYTES), 0);
        free(found);
        *byte = old;
    }
    overwrite(0, expected, SPW_SECTOR_BYTES);
    free(expected);
    assert_fails(cache_rig_try_open(fixture.rig, "cache.disk_size=0", &other), -EINVAL, "is 0");
    fixture_reopen("");
    assert_ok(fixture_get(0, 0, 100));
}

static uint64_t offset_of(const char *store, uint64_t key)
{
    for (uint64_t offset = 0; offset + BLOCK_BYTES <= SETUP_DISK_BYTES; offset += SPW_SECTOR_BYTES)
        if (payload_matches(store + offset, BLOCK_BYTES, key, 0))
            return offset;
    fail_now("the store does not hold the block");
}

static void a_flipped_bit_or_two_swapped_blocks_are_an_error_once_and_then_a_miss(void **state)
{
    fixture_put_all(0, 5, 0, BLOCK_BYTES);
    close_cache();

    char *store = read_store();
    overwrite(offset_of(store, 0), store + offset_of(store, 1), BLOCK_BYTES);
    overwrite(offset_of(store, 1), store + offset_of(store, 0), BLOCK_BYTES);
    for (uint64_t key = 2; key < 4; key++) {
        uint64_t last = offset_of(store, key) + BLOCK_BYTES - 1;

        overwrite(last, &(char){(char)(store[last] ^ 1)}, 1);
    }
    free(store);

    fixture_reopen("");
    for (uint64_t key = 0; key < 3; key++) {
        assert_fails(fixture_get(key, 0, BLOCK_BYTES), -EBADMSG, fixture.rig->store_path);
        assert_int_equal(fixture_get(key, 0, BLOCK_BYTES), -ENOENT);
    }
    assert_int_equal(fixture.traits & HAS_HOST ? cache_prefetch(fixture.cache, 3, 0)
                                               : fixture_get(3, 0, BLOCK_BYTES),
                     -EBADMSG);
    assert_int_equal(fixture_number("corrupt_blocks"), 4);
    fixture_reopen("");
    assert_int_equal(fixture_get_all(0, 5, 0, BLOCK_BYTES), 1);
    fixture_assert_no_leak();
}

static bool refuses_every_call(spw_request request, spw_lease lease)
{
    spw_cache *cache = fixture.cache, *other;
    struct spw_batch batch = {.struct_size = sizeof batch};
    struct spw_key key = {"k", 1};
    spw_stats *stats;
    uint64_t number;
    size_t count;
    int fd;
    const int statuses[] = {
        spw_cache_open(fixture.rig->manager, &fixture.rig->space, NULL, &other),
        spw_cache_put(cache, &batch, &number),
        spw_cache_get(cache, &batch, &number),
        spw_cache_prefetch(cache, &batch, &number),
        spw_cache_wait(cache, request, SPW_FOREVER, NULL, NULL),
        spw_cache_cancel(cache, request),
        spw_cache_next(cache, SPW_FOREVER, &number),
        spw_cache_descriptor(cache, &fd),
        spw_cache_sizes(cache, &key, 1, &number),
        spw_cache_match(cache, &key, 1, &count),
        spw_cache_delete(cache, &key, 1),
        spw_cache_clear(cache),
        spw_cache_lease(cache, &key, NULL, &number),
        spw_cache_release(cache, lease, NULL),
        spw_cache_flush(cache, SPW_FOREVER),
        spw_cache_stats(cache, &stats),
        spw_cache_close(cache),
    };
    bool refuses = true;

    for (size_t i = 0; i < SPW_COUNT(statuses); i++)
        refuses &= statuses[i] == -ECHILD;
    return refuses;
}

static void a_child_forked_during_io_gets_errors_and_leaves_the_store_alone(void **state)
{
    struct test_batch *batch = fixture_batch(1, 40, BLOCK_BYTES);
    int ends[2], outcome;

    assert_ok(fixture_put(0, 0, BLOCK_BYTES));
    spw_lease lease = cache_lease(fixture.cache, 0, NULL);
    batch_fill(batch, 0);
    assert_int_equal(pipe(ends), 0);
    assert_ok(spw_cache_put(fixture.cache, &batch->batch, &batch->request));

    pid_t child = fork();
    if (!child) {
        close(ends[1]);
        _exit(!refuses_every_call(batch->request, lease) || read(ends[0], &outcome, 1));
    }
    assert_ok(batch_wait(fixture.cache, batch));
    fixture_reopen(""); /* the child still has the file open */
    close(ends[0]);
    close(ends[1]);
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_int_equal(outcome, 0);
    assert_int_equal(fixture_get_all(0, 41, 0, BLOCK_BYTES), 41);
    batch_destroy(batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(after_a_clean_close_everything_is_there_and_opening_reads_no_block),
        cmocka_unit_test(blocks_keep_their_ages_across_a_clean_close),
        cmocka_unit_test(a_flipped_bit_or_two_swapped_blocks_are_an_error_once_and_then_a_miss),
        cmocka_unit_test(a_child_forked_during_io_gets_errors_and_leaves_the_store_alone),
    };
    const struct CMUnitTest alone[] = {
        cmocka_unit_test(another_model_revision_dtype_layout_or_rank_never_hits),
        cmocka_unit_test(a_ninth_namespace_displaces_the_one_used_longest_ago),
        cmocka_unit_test(other_namespaces_make_room_and_are_cleared_too),
        cmocka_unit_test(opening_a_live_store_says_busy_and_deletes_nothing),
        cmocka_unit_test(a_foreign_newer_or_ruined_file_is_refused_untouched),
    };

    return run_on_setups(tests, SPW_COUNT(tests), HAS_STORE, 0) +
           run_on_setups(alone, SPW_COUNT(alone), HAS_STORE, HAS_HOST);
}
