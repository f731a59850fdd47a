/* spillway cache info and spillway cache check. */
#include <unistd.h>

#include "command/process.h"
#include "store/ledger.h"
#include "store/verify.h"

enum { SMALL_COUNT = 30, SECTOR = SPW_SECTOR_BYTES, LARGE_BYTES = 9 * SPW_MIB };

static uint64_t blocks_offset, unreadable_offset;

__typeof__(pread) __real_pread;

ssize_t __wrap_pread(int fd, void *data, size_t size_bytes, off_t offset)
{
    if (!unreadable_offset || unreadable_offset - offset >= size_bytes)
        return __real_pread(fd, data, size_bytes, offset);
    errno = EIO;
    return -1;
}

static void put(struct spw_store *store, uint8_t key, uint64_t size_bytes,
                const struct spw_extent *extents, uint32_t extent_count)
{
    struct spw_record record = {&key, 1, 0, size_bytes, 0, key, extents, extent_count};
    struct spw_digest *digest = spw_digest_create();
    static uint64_t words[LARGE_BYTES / 8];
    uint64_t seed = key;

    spw_digest_begin(digest,
                     spw_key_seed(spw_space_seed(&spw_store_facts(store)->spaces[0]), &key, 1));
    for (uint32_t i = 0; i < extent_count; i++) {
        uint64_t piece_bytes = spw_min(size_bytes, extents[i].size_bytes);

        for (size_t word = 0; word < extents[i].size_bytes / 8; word++)
            words[word] = random_next(&seed);
        store_poke(words, piece_bytes, blocks_offset + extents[i].offset);
        spw_digest_add(digest, words, piece_bytes);
        size_bytes -= piece_bytes;
    }
    record.checksum = spw_digest_end(digest);
    spw_digest_destroy(digest);
    assert_ok(spw_store_add(store, &record));
}

/* Small blocks from 0 bytes up, in every other sector, and one that is large and scattered. */
static struct spw_store *fill_store(const char *model)
{
    const struct spw_extent scattered[] = {{SPW_MIB, LARGE_BYTES}, {SECTOR, SECTOR}};
    struct spw_store *store;
    bool is_anew = false;

    assert_ok(try_store(model, 12 * SPW_MIB, &store));
    blocks_offset = spw_store_facts(store)->blocks.offset;
    assert_ok(spw_store_begin(store, 0, 0, &is_anew));
    for (uint64_t key = 0; key < SMALL_COUNT; key++)
        put(store, key, 100 * key, &(struct spw_extent){2 * key * SECTOR, SECTOR}, 1);
    put(store, 0xff, LARGE_BYTES + 7, scattered, 2);
    assert_ok(spw_store_commit(store));
    return store;
}

static void test_a_sound_store_is_described_and_left_alone(void **state)
{
    const uint64_t used_bytes = (SMALL_COUNT + 1) * SECTOR + LARGE_BYTES;

    spw_store_close(fill_store("llama"), false);
    uint64_t digest = store_digest();
    for (int checks = 0; checks < 2; checks++) {
        json_t *report =
            json_report(spillway("cache %s %s --json", checks ? "check" : "info", store_path), 0);
        json_t *space = json_array_get(json_object_get(report, "namespaces"), 0);

        assert_true(json_is_false(json_object_get(report, "closed_cleanly")));
        assert_int_equal(json_integer_value(json_object_get(report, "used_bytes")), used_bytes);
        assert_int_equal(json_integer_value(json_object_get(report, "free_bytes")),
                         12 * SPW_MIB - blocks_offset - used_bytes);
        assert_string_equal(report_text(space, "model"), "llama");
        assert_int_equal(json_integer_value(json_object_get(space, "blocks")), SMALL_COUNT + 1);
        assert_int_equal(json_object_get(report, "check") != NULL, checks);
    }
    const struct process *process = spillway("cache check %s", store_path);
    assert_int_equal(process->exit_status, 0);
    assert_contains(process->output, "used + free = capacity");
    assert_contains(process->output, "The store is sound.");
    assert_int_equal(store_digest(), digest);
}

static void test_damaged_blocks_are_named(void **state)
{
    spw_store_close(fill_store("llama"), true);
    store_flip(blocks_offset + SECTOR + 7); /* the first byte past the large block */
    assert_int_equal(spillway("cache check %s", store_path)->exit_status, 0);

    store_flip(blocks_offset + SECTOR + 6);
    const struct process *process = spillway("cache check %s", store_path);
    assert_int_equal(process->exit_status, 1);
    assert_contains(process->output, "slot 0, key ff: the checksum differs");

    for (uint64_t key = 1; key < SMALL_COUNT; key++)
        store_flip(blocks_offset + 2 * key * SECTOR);
    assert_contains(spillway("cache check %s", store_path)->output, "and 10 more");
    json_t *report = json_report(spillway("cache check --json %s", store_path), 1);
    assert_int_equal(report_number(report, "check", "damaged_blocks"), SMALL_COUNT);
    assert_int_equal(spillway("cache info %s", store_path)->exit_status, 0);
}

static void test_a_damaged_index_fails_the_check(void **state)
{
    struct spw_geometry geometry = spw_geometry_for(12 * SPW_MIB);

    spw_store_close(fill_store("llama"), true);
    store_flip(spw_page_offset(&geometry, 1, 0));
    assert_contains(spillway("cache info %s", store_path)->output,
                    "damaged pages: 1, lost records: 31");
    json_t *report = json_report(spillway("cache check --json %s", store_path), 1);
    assert_int_equal(report_number(report, "index", "lost_records"), SMALL_COUNT + 1);
}

static void test_an_unreadable_sector_costs_only_its_block(void **state)
{
    struct store_contents contents;
    struct store_verdict verdict;
    struct spw_store *store;

    spw_store_close(fill_store("llama"), true);
    assert_ok(try_store(NULL, 0, &store));
    assert_ok(store_contents_read(store, true, &contents));
    unreadable_offset = blocks_offset + 10 * SPW_SECTOR_BYTES;
    assert_ok(store_verify(&contents, &verdict));
    unreadable_offset = 0;
    assert_int_equal(verdict.damaged_count, 1);
    assert_int_equal(verdict.damaged[0].read_error, EIO);
    assert_int_equal(verdict.damaged[0].block->size_bytes, 500);
    store_contents_free(&contents);
    spw_store_close(store, false);
}

static void test_a_namespace_stays_text(void **state)
{
    spw_store_close(fill_store("a\033[2J\n\"\xff"), true);
    const char *table = spillway("cache info %s", store_path)->output;
    assert_null(strpbrk(table, "\033\xff"));
    assert_contains(table, "a\\x1b[2J");

    json_t *report = json_report(spillway("cache info --json %s", store_path), 0);
    json_t *space = json_array_get(json_object_get(report, "namespaces"), 0);
    assert_string_equal(report_text(space, "model"), "a\033[2J\n\"?");
}

static void test_what_cannot_be_read_is_refused(void **state)
{
    assert_contains(spillway("cache check --help")->output, "--json");
    assert_refused(spillway("cache info"), 2, "spillway cache info STORE");
    assert_refused(spillway("cache chek x"), 2, "did you mean 'check'");
    assert_refused(spillway("cache info %s", store_path), 2, "No such file");
    assert_int_equal(access(store_path, F_OK), -1);

    struct spw_store *store = fill_store("llama");
    assert_refused(spillway("cache check %s", store_path), 1, "is busy");
    spw_store_close(store, true);
    assert_int_equal(truncate(store_path, SPW_MIB), 0);
    assert_refused(spillway("cache check %s", store_path), 1, "truncated");
    store_flip(0);
    assert_refused(spillway("cache check %s", store_path), 2, "is not a Spillway store");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_a_sound_store_is_described_and_left_alone),
        STORE_TEST(test_damaged_blocks_are_named),
        STORE_TEST(test_a_damaged_index_fails_the_check),
        STORE_TEST(test_an_unreadable_sector_costs_only_its_block),
        STORE_TEST(test_a_namespace_stays_text),
        STORE_TEST(test_what_cannot_be_read_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
