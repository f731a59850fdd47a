/* What is put is what is got, whatever its size and its buffers, on every combination of tiers. */
#include "cache/each_setup.h"

enum { GUARD = 0xa5, MOST_PIECES = 40 };

static void blocks_of_odd_sizes_come_back(void **state)
{
    static const uint64_t sizes[] = {0, 1, 255, 4095, 4096, 4097, 65535, 65536, 65537, SPW_MIB + 1};

    for (size_t i = 0; i < SPW_COUNT(sizes); i++)
        assert_ok(fixture_put(i, 0, sizes[i]));
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < SPW_COUNT(sizes); i++)
            assert_ok(fixture_get(i, 0, sizes[i]));
        if (fixture.traits & HAS_DISK && !round)
            fixture_push_to_disk();
    }
    fixture_assert_no_leak();
}

struct scattered {
    char *memory;
    uint64_t room_bytes, count;
    struct spw_buffer buffers[MOST_PIECES];
};

static uint64_t random_piece_bytes(uint64_t *seed, uint64_t left_bytes)
{
    uint64_t size_bytes = random_below(seed, left_bytes + 1);

    if (!random_below(seed, 8))
        return 0;
    return random_below(seed, 2) ? size_bytes : spw_round_down(size_bytes, 4096);
}

/* Pieces lie aligned or not, and some are empty. All memory starts as guard bytes. */
static struct scattered scatter(uint64_t *seed, uint64_t size_bytes)
{
    struct scattered made = {.room_bytes = spw_align_up(size_bytes, 4096) + MOST_PIECES * 8192,
                             .count = 1 + random_below(seed, MOST_PIECES)};
    uint64_t at = 0;

    made.memory = memset(aligned_alloc(4096, made.room_bytes), GUARD, made.room_bytes);
    for (uint64_t i = 0; i < made.count; i++) {
        uint64_t part_bytes =
            i + 1 < made.count ? random_piece_bytes(seed, size_bytes) : size_bytes;

        at = spw_align_up(at + 1, 4096) + random_below(seed, 2) * random_below(seed, 4096);
        made.buffers[i] = (struct spw_buffer){part_bytes ? made.memory + at : NULL, part_bytes};
        at += part_bytes;
        size_bytes -= part_bytes;
    }
    return made;
}

/* Swaps the first bytes of the pieces with those of `whole`. */
static void exchange(const struct scattered *pieces, char *whole, uint64_t size_bytes)
{
    for (const struct spw_buffer *buffer = pieces->buffers; size_bytes; buffer++)
        for (uint64_t i = 0; i < buffer->size_bytes && size_bytes; i++, size_bytes--) {
            char byte = ((char *)buffer->data)[i];

            ((char *)buffer->data)[i] = *whole;
            *whole++ = byte;
        }
}

static void run_scattered(uint64_t key, struct scattered *pieces, uint64_t size_bytes,
                          __typeof__(spw_cache_get) *start)
{
    struct test_batch *batch = fixture_batch(key, 1, 0);

    batch->batch.buffers = pieces->buffers;
    batch->batch.buffer_counts = &pieces->count;
    assert_ok(batch_run(fixture.cache, batch, start));
    assert_int_equal(batch->sizes_bytes[0], size_bytes);
    batch_destroy(batch);
}

static void put_scattered(uint64_t *seed, uint64_t key, uint64_t size_bytes)
{
    struct scattered pieces = scatter(seed, size_bytes);
    char *whole = malloc(size_bytes + 1);

    payload_fill(whole, size_bytes, key, 0);
    exchange(&pieces, whole, size_bytes);
    run_scattered(key, &pieces, size_bytes, spw_cache_put);
    free(pieces.memory);
    free(whole);
}

static void get_scattered(uint64_t *seed, uint64_t key, uint64_t size_bytes)
{
    struct scattered pieces = scatter(seed, size_bytes + random_below(seed, 2) * 9000);
    char *whole = memset(malloc(size_bytes + 1), GUARD, size_bytes);

    run_scattered(key, &pieces, size_bytes, spw_cache_get);
    exchange(&pieces, whole, size_bytes);
    assert_true(payload_matches(whole, size_bytes, key, 0));
    assert_int_equal((unsigned char)pieces.memory[0], GUARD);
    assert_int_equal(memcmp(pieces.memory, pieces.memory + 1, pieces.room_bytes - 1), 0);
    free(pieces.memory);
    free(whole);
}

static void scatter_lists_at_any_alignment_touch_no_byte_past_the_block(void **state)
{
    uint64_t seed = 1, sizes[16] = {0, 1, 4095, 4097};

    for (size_t key = 0; key < SPW_COUNT(sizes); key++) {
        if (key >= 4)
            sizes[key] = random_below(&seed, key % 2 ? 200000 : 20000);
        put_scattered(&seed, key, sizes[key]);
        get_scattered(&seed, key, sizes[key]);
    }
    if (fixture.traits & HAS_DISK)
        fixture_push_to_disk();
    for (size_t key = 0; key < SPW_COUNT(sizes); key++)
        get_scattered(&seed, key, sizes[key]);
}

static void each_key_has_its_own_buffers(void **state)
{
    struct test_batch *batch = fixture_batch(0, 3, 0);
    char first[10], third[5000];
    struct spw_buffer buffers[] = {{first, 3}, {first + 3, 7}, {third, sizeof third}};

    payload_fill(first, sizeof first, 0, 0);
    payload_fill(third, sizeof third, 2, 0);
    batch->batch.buffers = buffers;
    batch->batch.buffer_counts = (uint64_t[]){2, 0, 1};
    assert_ok(batch_run(fixture.cache, batch, spw_cache_put));
    assert_ok(fixture_get(0, 0, sizeof first));
    assert_ok(fixture_get(1, 0, 0));
    assert_ok(fixture_get(2, 0, sizeof third));
    batch_destroy(batch);
}

static void each_key_has_its_own_status_and_a_miss_counts_last(void **state)
{
    struct test_batch *batch = fixture_batch(0, 3, 1000);

    assert_ok(fixture_put(1, 0, 1001));
    assert_ok(fixture_put(2, 0, 1000));
    assert_fails(batch_run(fixture.cache, batch, spw_cache_get), -EMSGSIZE, "has 1001 bytes");
    assert_memory_equal(batch->statuses, ((int[]){-ENOENT, -EMSGSIZE, 0}), 3 * sizeof(int));
    assert_memory_equal(batch->sizes_bytes, ((uint64_t[]){SPW_ABSENT, 1001, 1000}), 24);
    assert_int_equal(batch_check(batch, 0), 1);

    cache_delete(fixture.cache, 1);
    assert_fails(batch_run(fixture.cache, batch, spw_cache_get), -ENOENT, "is not in the cache");
    assert_int_equal(fixture_number("hits"), 2);
    assert_int_equal(fixture_number("misses"), 3);
    batch_destroy(batch);
}

static void a_put_replaces_what_the_key_had(void **state)
{
    static const uint64_t sizes[] = {5000, 5000, 0, 300000, 300000, 1};

    for (size_t version = 0; version < SPW_COUNT(sizes); version++) {
        assert_ok(fixture_put(7, version, sizes[version]));
        assert_ok(fixture_get(7, version, sizes[version]));
        assert_int_equal(fixture_number("blocks"), 1);
        assert_int_equal(fixture_number("payload_bytes"), sizes[version]);
    }
    fixture_assert_no_leak();
}

static void the_last_put_of_a_key_in_a_batch_wins(void **state)
{
    for (uint64_t size_bytes = 1000; size_bytes < SPW_MIB; size_bytes *= 100) {
        struct test_batch *batch = fixture_batch(0, 3, size_bytes);

        /* The last is what the key has already, which must not be taken for nothing to do. */
        assert_ok(fixture_put(0, 2, size_bytes));
        for (uint64_t i = 0; i < 3; i++) {
            batch->keys[i] = batch->keys[0];
            payload_fill(batch->buffers[i].data, size_bytes, 0, i);
        }
        assert_ok(batch_run(fixture.cache, batch, spw_cache_put));
        assert_ok(fixture_get(0, 2, size_bytes));
        batch_destroy(batch);
    }
    fixture_assert_no_leak();
}

static void keys_are_any_bytes_and_are_copied(void **state)
{
    static const uint64_t lengths[] = {1, 2, 8, 9, SPW_MAX_KEY_BYTES - 1, SPW_MAX_KEY_BYTES};
    struct test_batch *batch = fixture_batch(0, SPW_COUNT(lengths), 100);
    char zeros[SPW_MAX_KEY_BYTES] = {0};

    for (size_t i = 0; i < SPW_COUNT(lengths); i++)
        batch->keys[i] = (struct spw_key){zeros, lengths[i]};
    batch_fill(batch, 0);
    assert_ok(spw_cache_put(fixture.cache, &batch->batch, &batch->request));
    memset(zeros, 1, sizeof zeros);
    assert_ok(batch_wait(fixture.cache, batch));
    assert_int_equal(batch_run(fixture.cache, batch, spw_cache_get), -ENOENT);

    memset(zeros, 0, sizeof zeros);
    if (fixture.traits & HAS_STORE)
        fixture_reopen("");
    batch_fill(batch, 1);
    assert_ok(batch_run(fixture.cache, batch, spw_cache_get));
    assert_int_equal(batch_check(batch, 0), SPW_COUNT(lengths));
    batch_destroy(batch);
}

static void exists_match_delete_and_clear_see_the_same_keys(void **state)
{
    struct test_batch *batch = fixture_batch(0, 5, 0);
    size_t count;

    fixture_put_all(0, 4, 0, 3000);
    cache_delete(fixture.cache, 2);
    assert_ok(spw_cache_sizes(fixture.cache, batch->keys, 5, batch->sizes_bytes));
    assert_memory_equal(batch->sizes_bytes,
                        ((uint64_t[]){3000, 3000, SPW_ABSENT, 3000, SPW_ABSENT}), 40);
    assert_ok(spw_cache_match(fixture.cache, batch->keys, 5, &count));
    assert_int_equal(count, 2);
    assert_ok(spw_cache_match(fixture.cache, batch->keys, 1, &count));
    assert_int_equal(count, 1);
    assert_int_equal(fixture_number("hits") + fixture_number("misses"), 0);

    assert_ok(spw_cache_delete(fixture.cache, batch->keys + 1, 4));
    assert_int_equal(fixture_get_all(0, 5, 0, 3000), 1);
    assert_ok(spw_cache_clear(fixture.cache));
    assert_ok(spw_cache_match(fixture.cache, batch->keys, 5, &count));
    assert_int_equal(count, 0);
    assert_int_equal(fixture_number("evictions"), 0);
    batch_destroy(batch);
}

static void a_block_that_can_never_fit_fails_alone_and_evicts_nothing(void **state)
{
    struct test_batch *batch = fixture_batch(1, 2, 100);

    assert_ok(fixture_put(0, 0, 100));
    batch_fill(batch, 0);
    batch->buffers[0].size_bytes = fixture_largest_bytes() + 1; /* it is never read */
    assert_fails(batch_run(fixture.cache, batch, spw_cache_put), -E2BIG,
                 fixture.traits & HAS_STORE  ? "raise cache.disk_size"
                 : fixture.traits & HAS_DISK ? "raise disk.size"
                 : fixture.traits & HAS_HOST ? "raise cache.host_size"
                                             : "raise device.size");
    assert_int_equal(batch->statuses[1], 0);
    assert_int_equal(fixture_get_all(0, 3, 0, 100), 2);
    batch_destroy(batch);
}

/* A window, through which unaligned bytes pass, has 1 MiB. */
static void a_block_ten_times_the_staging_area_streams_through(void **state)
{
    struct test_batch *batch = fixture_batch(0, 1, 10 * SPW_MIB + 2);

    batch->buffers[0] = (struct spw_buffer){batch->memory + 1, 10 * SPW_MIB + 1};
    batch_fill(batch, 0);
    assert_ok(batch_run(fixture.cache, batch, spw_cache_put));
    memset(batch->memory, 0, 10 * SPW_MIB + 2);
    assert_ok(batch_run(fixture.cache, batch, spw_cache_get));
    assert_int_equal(batch_check(batch, 0), 1);
    batch_destroy(batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_of_odd_sizes_come_back),
        cmocka_unit_test(scatter_lists_at_any_alignment_touch_no_byte_past_the_block),
        cmocka_unit_test(each_key_has_its_own_buffers),
        cmocka_unit_test(each_key_has_its_own_status_and_a_miss_counts_last),
        cmocka_unit_test(a_put_replaces_what_the_key_had),
        cmocka_unit_test(the_last_put_of_a_key_in_a_batch_wins),
        cmocka_unit_test(keys_are_any_bytes_and_are_copied),
        cmocka_unit_test(exists_match_delete_and_clear_see_the_same_keys),
        cmocka_unit_test(a_block_that_can_never_fit_fails_alone_and_evicts_nothing),
    };
    const struct CMUnitTest on_disk[] = {
        cmocka_unit_test(a_block_ten_times_the_staging_area_streams_through),
    };

    return run_on_setups(tests, SPW_COUNT(tests), 0, 0) +
           run_on_setups(on_disk, SPW_COUNT(on_disk), HAS_DISK, HAS_HOST);
}
