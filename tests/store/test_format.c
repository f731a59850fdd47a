/* Version 1, byte by byte. If this fails, stores that people have would no longer open. */
#include <time.h>

#include "store/ledger.h"

/* Encoded apart from the library, as docs/formats.md says. All other bytes of the 1 MiB are 0. */
static const struct {
    size_t offset;
    const char *hex;
} runs[] = {
    {0, "7370696c6c7761792d73746f72650a000100000000000000000010"},
    {504, "3637977fa9bd3a61"},
    {69632, "357fdfb11daa41720200000000000000887766554433221101000000020000000000000000000000"
            "00000000000000000000000000000000000000000000000000000000000000000000000000000000"
            "00000000000000000000000000000000000064a7b3b6e00d03000000000000006d00720064006c"},
    {73728, "357fdfb11daa41720200000000000000887766554433221101000000020000000000000000000000"
            "00000000000000000000000000000000000000000000000000000000000000000000000000000000"
            "00000000000000000000000000000000000064a7b3b6e00d03000000000000006d00720064006c"},
    {77824, "c771bc6712e012a200000000000000000000000000000000510000000000000001000104000010f9"
            "9a5ed847bb0a470100000000000000000000000001000000676f6e650100020400fc0fe7de5c2254"
            "d977a502000000000000000500000000010000000200000000010000006b657074"},
    {81920, "2700e5b516a8bef801000000010000000200000000000000060000000000000002"},
    {86016, "d555641335eb5b1e020000000200000002000000010000000000000001"},
};

static const struct spw_namespace space = {0, "m", "r", "d", "l", .rank = 3};
static const struct spw_extent kept_extents[] = {{20480, 4096}, {8192, 4096}};
static uint8_t golden[SPW_MIB], written[SPW_MIB];

ssize_t __wrap_getrandom(void *data, size_t size_bytes, unsigned flags)
{
    memcpy(data, &(uint64_t){0x1122334455667788}, sizeof(uint64_t));
    return sizeof(uint64_t);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    *now = (struct timespec){.tv_sec = 1000000000};
    return 0;
}

static int decode_runs(void **state)
{
    for (size_t run = 0; run < SPW_COUNT(runs); run++)
        for (size_t i = 0; runs[run].hex[2 * i]; i++)
            golden[runs[run].offset + i] =
                strtoul((char[]){runs[run].hex[2 * i], runs[run].hex[2 * i + 1], 0}, NULL, 16);
    return 0;
}

/* Of a block of zeros. */
static uint64_t checksum_of(const char *key, uint64_t size_bytes)
{
    static const char zeros[8192];
    struct spw_digest *digest = spw_digest_create();
    struct spw_space_name name;

    assert_ok(spw_name_space(&space, &name));
    spw_digest_begin(digest, spw_key_seed(spw_space_seed(&name), key, strlen(key)));
    spw_digest_add(digest, zeros, size_bytes);

    uint64_t checksum = spw_digest_end(digest);
    spw_digest_destroy(digest);
    return checksum;
}

static int check_record(void *count, const struct spw_record *record)
{
    assert_int_equal(record->key_bytes, 4);
    assert_memory_equal(record->key, "kept", 4);
    assert_int_equal(record->size_bytes, 4100);
    assert_int_equal(record->checksum, checksum_of("kept", 4100));
    assert_int_equal(record->extent_count, 2);
    assert_memory_equal(record->extents, kept_extents, sizeof kept_extents);
    ++*(unsigned *)count;
    return 0;
}

static void test_it_is_read(void **state)
{
    struct spw_space_name name;
    struct spw_store *store;
    unsigned count = 0;

    store_poke(golden, sizeof golden, 0);
    assert_ok(try_store(NULL, 0, &store));
    assert_ok(spw_store_load(store, check_record, &count));
    assert_int_equal(count, 1);
    assert_true(spw_store_facts(store)->was_closed);
    assert_ok(spw_name_space(&space, &name));
    assert_memory_equal(&spw_store_facts(store)->spaces[0], &name, sizeof name);
    spw_store_close(store, true);
}

static void test_it_is_written(void **state)
{
    const struct spw_record records[] = {
        {"gone", 4, 0, 0, checksum_of("gone", 0), 1, &(struct spw_extent){0, 4096}, 1},
        {"kept", 4, 0, 4100, checksum_of("kept", 4100), 2, kept_extents, 2},
    };
    struct spw_space_name name;
    struct spw_store *store;
    bool is_anew = false;

    assert_ok(spw_name_space(&space, &name));
    assert_ok(spw_store_open(&(struct spw_store_request){store_path, SPW_MIB, &name},
                             &store_fallbacks, &store));
    assert_ok(spw_store_begin(store, 0, 0, &is_anew));
    for (size_t i = 0; i < SPW_COUNT(records); i++)
        assert_ok(spw_store_add(store, &records[i]));
    assert_ok(spw_store_commit(store));
    is_anew = false;
    assert_ok(spw_store_begin(store, 0, 1, &is_anew));
    assert_ok(spw_store_remove(store, 0));
    assert_ok(spw_store_commit(store));
    spw_store_close(store, true);

    store_peek(written, sizeof written, 0);
    /* The log that creation left in half 0, which has no header now. */
    memset(written + 3 * SPW_SECTOR_BYTES, 0, SPW_SECTOR_BYTES);
    assert_memory_equal(written, golden, sizeof golden);
}

static void test_the_parts_lie_where_they_did(void **state)
{
    static const uint64_t sizes[][3] = {
        /* file, half, start of the blocks */
        {SPW_MIB, 64 * SPW_KIB, 132 * SPW_KIB},
        {255 * SPW_MIB, 8160 * SPW_KIB, 16324 * SPW_KIB},
        {256 * SPW_MIB, 8 * SPW_MIB, 17 * SPW_MIB},
        {16 * SPW_GIB, 260 * SPW_MIB, 521 * SPW_MIB},
        {1024 * SPW_TIB, 16 * SPW_GIB, 32 * SPW_GIB + SPW_MIB},
    };

    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        assert_int_equal(spw_geometry_for(sizes[i][0]).half_bytes, sizes[i][1]);
        assert_int_equal(spw_geometry_for(sizes[i][0]).blocks.offset, sizes[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_it_is_read),
        STORE_TEST(test_it_is_written),
        cmocka_unit_test(test_the_parts_lie_where_they_did),
    };

    return cmocka_run_group_tests(tests, decode_runs, NULL);
}
