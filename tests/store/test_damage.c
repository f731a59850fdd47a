/* An index that was changed after it was written: by flipped bits, or with valid checksums. */
#include "store/ledger.h"

enum { COMMITS = 5, PAGE = SPW_SECTOR_BYTES };

/* Creation writes half 0, so the first commit goes to half 1. */
static struct {
    struct ledger ledger;
    struct spw_geometry geometry;
    struct spw_header header;
    uint32_t page_count;
} made;

static uint64_t page_offset(uint32_t number)
{
    return spw_page_offset(&made.geometry, 1, number);
}

static uint64_t header_offset(unsigned copy)
{
    return spw_header_offset(&made.geometry, 1) + copy * PAGE;
}

/* A snapshot of several pages, and then `commit_count` commits. */
static void make(unsigned commit_count, bool is_closed)
{
    struct spw_store *store;
    uint8_t page[PAGE];

    made.ledger = (struct ledger){.seed = 9};
    made.geometry = spw_geometry_for(LEDGER_STORE_BYTES);
    assert_ok(try_store("model", LEDGER_STORE_BYTES, &store));
    assert_ok(ledger_commit(&made.ledger, store, 200));
    for (unsigned i = 0; i < commit_count; i++)
        assert_ok(ledger_commit(&made.ledger, store, i == 1 ? 40 : 4));
    spw_store_close(store, is_closed);
    assert_int_equal(made.ledger.snapshot_count, 1);

    store_peek(page, PAGE, header_offset(0));
    assert_true(spw_header_decode(page, &made.geometry, &made.header));
    assert_true(made.header.snapshot_pages > 2);
    for (made.page_count = 0;; made.page_count++) {
        store_peek(page, PAGE, page_offset(made.page_count));
        if (!spw_page_is_sound(page, made.page_count, made.header.nonce, &made.geometry))
            break;
    }
}

/* Fails the test if a key has anything but what was last committed, or nothing. */
static uint64_t count_missing(struct spw_store_facts *facts)
{
    struct holdings found = ledger_read(facts);
    uint64_t missing = 0;

    assert_either(&found, &(struct ledger){.committed = made.ledger.committed});
    for (unsigned key = 0; key < LEDGER_KEYS; key++)
        missing += found.versions[key] != made.ledger.committed.versions[key];
    return missing;
}

static void test_every_byte_of_the_index_is_checked(void **state)
{
    struct spw_header header;
    uint8_t page[PAGE];

    make(COMMITS, true);
    for (int number = -SPW_HEADER_COPIES; number < (int)made.page_count; number++) {
        store_peek(page, PAGE, page_offset(0) + number * PAGE);
        for (size_t at = 0; at < PAGE; at++) {
            page[at] ^= 1 << at % 8;
            assert_false(number < 0
                             ? spw_header_decode(page, &made.geometry, &header)
                             : spw_page_is_sound(page, number, made.header.nonce, &made.geometry));
            page[at] ^= 1 << at % 8;
        }
    }
}

static uint64_t next_flip(uint64_t at)
{
    return at + (at % PAGE < SPW_PAGE_HEAD_BYTES ? 3 : 331);
}

static void test_a_flip_in_the_log_is_reported_and_brings_nothing_back(void **state)
{
    struct spw_store_facts facts;

    make(COMMITS, true);
    for (uint64_t at = 0; at < (made.page_count - 1) * (uint64_t)PAGE; at = next_flip(at)) {
        store_flip(page_offset(0) + at);
        uint64_t missing = count_missing(&facts);
        assert_int_equal(facts.damaged_pages, 1);
        assert_true(facts.lost_records >= missing);
        /* Without removals in it, a page costs only its own records. */
        if (at / PAGE < made.header.snapshot_pages)
            assert_in_range(facts.lost_records, 1, made.header.snapshot_additions - 1);
        store_flip(page_offset(0) + at);
    }
    assert_int_equal(count_missing(&facts), 0);
    assert_int_equal(facts.damaged_pages, 0);
}

static void test_any_set_of_pages_may_be_lost(void **state)
{
    struct spw_store_facts facts;
    uint64_t seed = 4;

    make(COMMITS, true);
    for (unsigned round = 0; round < 150; round++) {
        uint64_t pages = random_below(&seed, UINT64_C(1) << (made.page_count - 1));

        for (unsigned pass = 0; pass < 2; pass++) {
            for (unsigned number = 0; number < made.page_count; number++)
                if (pages >> number & 1)
                    store_flip(page_offset(number));
            uint64_t missing = count_missing(&facts);
            assert_true(missing <= facts.lost_records);
            assert_int_equal(facts.damaged_pages, pass ? 0 : __builtin_popcountll(pages));
        }
    }
}

static void test_the_header_proves_the_last_page_of_a_snapshot(void **state)
{
    struct spw_store_facts facts;

    make(0, false);
    store_flip(page_offset(made.page_count - 1) + 100);
    uint64_t missing = count_missing(&facts);
    assert_int_equal(facts.damaged_pages, 1);
    assert_true(missing > 0);
    assert_int_equal(facts.lost_records, missing);
}

static void test_a_lost_closing_page_costs_nothing(void **state)
{
    struct spw_store_facts facts;

    make(COMMITS, true);
    store_flip(page_offset(made.page_count - 1) + 100);
    assert_int_equal(count_missing(&facts), 0);
    assert_false(facts.was_closed);
}

static void test_one_header_is_enough_and_none_is_refused(void **state)
{
    struct spw_store_facts facts;
    struct spw_store *store;

    make(COMMITS, true);
    for (uint64_t at = 0; at < 2 * (uint64_t)PAGE; at = next_flip(at)) {
        store_flip(header_offset(0) + at);
        assert_int_equal(count_missing(&facts), 0);
        assert_int_equal(facts.damaged_pages, 1);
        store_flip(header_offset(0) + at);
    }
    store_flip(header_offset(0));
    store_flip(header_offset(1));

    uint64_t digest = store_digest();
    assert_fails(try_store("model", 0, &store), -EBADMSG, "both headers");
    assert_int_equal(store_digest(), digest);
}

static void test_a_flip_in_the_title_is_refused(void **state)
{
    struct spw_store *store;

    make(0, true);
    for (unsigned at = 0; at < 512; at++) {
        int status = at < 16 ? -EMEDIUMTYPE : at > 16 && at < 24 ? -EPROTONOSUPPORT : -EBADMSG;

        store_flip(at);
        assert_fails(try_store("model", 0, &store), status, store_path);
        store_flip(at);
    }
    assert_int_equal(count_missing(NULL), 0);
}

struct audit {
    bool is_taken[LEDGER_STORE_BYTES / PAGE];
    uint64_t index_bytes, count;
};

static int audit_record(void *context, const struct spw_record *record)
{
    struct audit *audit = context;
    uint64_t sectors = 0;

    assert_in_range(record->key_bytes, 1, SPW_MAX_KEY_BYTES);
    assert_int_equal(record->space, 0);
    for (unsigned i = 0; i < record->extent_count; i++)
        for (uint64_t at = 0; at < record->extents[i].size_bytes; at += PAGE, sectors++) {
            uint64_t offset = record->extents[i].offset + at;

            assert_true(offset < made.geometry.blocks.size_bytes);
            assert_false(audit->is_taken[offset / PAGE]);
            audit->is_taken[offset / PAGE] = true;
        }
    assert_int_equal(sectors, spw_max(spw_divide_up(record->size_bytes, PAGE), 1));
    audit->index_bytes += spw_record_bytes(record->key_bytes, record->extent_count);
    audit->count++;
    return 0;
}

static uint64_t audit_store(void)
{
    struct spw_store *store;
    struct audit audit = {0};

    assert_ok(try_store(NULL, 0, &store));
    assert_ok(spw_store_load(store, audit_record, &audit));
    assert_true(audit.index_bytes <= spw_store_facts(store)->index_bytes);
    spw_store_close(store, true);
    return audit.count;
}

static void test_nonsense_with_a_valid_checksum_keeps_every_promise(void **state)
{
    uint64_t seed = 6, fewest = UINT64_MAX;

    make(COMMITS, true);
    for (unsigned round = 0; round < 1500; round++) {
        uint64_t offset = page_offset(random_below(&seed, made.page_count));
        uint8_t original[PAGE], page[PAGE];

        store_peek(original, PAGE, offset);
        memcpy(page, original, PAGE);
        for (unsigned left = 1 + random_below(&seed, 4); left; left--)
            page[random_below(&seed, round % 4 ? 80 : PAGE)] =
                random_next(&seed) >> (56 + random_below(&seed, 8));

        struct spw_page_head head = spw_page_head_of(page);
        head.used_bytes = spw_min(head.used_bytes, SPW_PAGE_ROOM_BYTES);
        spw_page_seal(page, &head, made.header.nonce);
        store_poke(page, PAGE, offset);
        fewest = spw_min(fewest, audit_store());
        store_poke(original, PAGE, offset);
    }
    assert_true(fewest < audit_store());
}

static void test_records_beyond_the_room_of_the_index_are_dropped(void **state)
{
    uint8_t key[SPW_MAX_KEY_BYTES] = {0};
    struct spw_store *store;
    bool is_anew = false;

    made.geometry = spw_geometry_for(LEDGER_STORE_BYTES);
    assert_ok(try_store("model", LEDGER_STORE_BYTES, &store));
    assert_ok(spw_store_begin(store, 0, 0, &is_anew));
    for (key[0] = 0; key[0] < 80; key[0]++) {
        struct spw_extent extent = {key[0] * SPW_SECTOR_BYTES, PAGE};

        assert_ok(spw_store_add(
            store, &(struct spw_record){key, sizeof key, .extents = &extent, .extent_count = 1}));
    }
    assert_ok(spw_store_commit(store));
    spw_store_close(store, true);
    assert_int_equal(audit_store(), made.geometry.index_bytes / spw_record_bytes(sizeof key, 1));
}

static void test_a_header_that_cannot_be_true_is_not_believed(void **state)
{
    make(0, true);

    struct spw_header headers[] = {made.header, made.header, made.header}, found;
    headers[0].snapshot_pages = made.geometry.log_pages + 1;
    headers[1].generation = UINT64_MAX;
    memset(headers[2].spaces[3].text, 'x', SPW_SPACE_TEXT_BYTES - 3);
    for (size_t i = 0; i < SPW_COUNT(headers); i++) {
        uint8_t sector[PAGE];

        spw_header_encode(sector, &headers[i]);
        assert_false(spw_header_decode(sector, &made.geometry, &found));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_MEMORY_TEST(test_every_byte_of_the_index_is_checked),
        STORE_MEMORY_TEST(test_a_flip_in_the_log_is_reported_and_brings_nothing_back),
        STORE_MEMORY_TEST(test_any_set_of_pages_may_be_lost),
        STORE_MEMORY_TEST(test_the_header_proves_the_last_page_of_a_snapshot),
        STORE_MEMORY_TEST(test_a_lost_closing_page_costs_nothing),
        STORE_MEMORY_TEST(test_one_header_is_enough_and_none_is_refused),
        STORE_MEMORY_TEST(test_a_flip_in_the_title_is_refused),
        STORE_MEMORY_TEST(test_nonsense_with_a_valid_checksum_keeps_every_promise),
        STORE_MEMORY_TEST(test_records_beyond_the_room_of_the_index_are_dropped),
        STORE_MEMORY_TEST(test_a_header_that_cannot_be_true_is_not_believed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
