/* What is committed is loaded, and nothing else. */
#include <stdio.h>

#include "store/ledger.h"

static void test_random_commits_and_reopenings_match_the_model(void **state)
{
    struct ledger ledger = {.seed = 1};
    const unsigned rounds = 12;
    bool was_clean = true;

    for (unsigned round = 0; round < rounds; round++) {
        struct spw_store *store;

        assert_ok(try_store("model", LEDGER_STORE_BYTES, &store));
        struct holdings found = ledger_load(store);
        assert_memory_equal(&found, &ledger.committed, sizeof found);
        assert_int_equal(spw_store_facts(store)->was_closed, was_clean);
        assert_int_equal(spw_store_facts(store)->damaged_pages, 0);
        assert_int_equal(spw_store_facts(store)->lost_records, 0);

        for (unsigned left = 1 + random_below(&ledger.seed, 25); left; left--)
            assert_ok(ledger_commit(&ledger, store, random_below(&ledger.seed, 30)));
        was_clean = round % 3;
        spw_store_close(store, was_clean);
    }
    assert_true(ledger.snapshot_count > rounds); /* so some logs filled up */
}

struct tally {
    uint64_t count, last_use, per_space[SPW_STORE_NAMESPACES];
};

static int count(void *context, const struct spw_record *record)
{
    struct tally *tally = context;

    assert_true(record->last_use >= tally->last_use);
    tally->last_use = record->last_use;
    tally->per_space[record->space]++;
    tally->count++;
    return 0;
}

static struct tally load(struct spw_store *store)
{
    struct tally tally = {0};

    assert_ok(spw_store_load(store, count, &tally));
    return tally;
}

/* It has a key of 32 bytes and one sector. */
static int add(struct spw_store *store, uint32_t space, uint64_t key, uint64_t sector)
{
    struct spw_extent extent = {sector * SPW_SECTOR_BYTES, SPW_SECTOR_BYTES};

    return spw_store_add(store, &(struct spw_record){(uint64_t[4]){key}, 32, space, 1, 0,
                                                     spw_mix(sector), &extent, 1});
}

static void begin(struct spw_store *store, uint64_t added_bytes, bool is_snapshot)
{
    bool is_anew = false;

    assert_ok(spw_store_begin(store, added_bytes, 0, &is_anew));
    assert_int_equal(is_anew, is_snapshot);
}

static void test_the_index_has_room_for_a_block_in_every_sector(void **state)
{
    for (uint64_t size_bytes = SPW_MIB; size_bytes <= 8 * SPW_GIB; size_bytes += size_bytes / 16) {
        struct spw_geometry geometry = spw_geometry_for(spw_round_down(size_bytes, 4096));

        assert_true(geometry.blocks.size_bytes / SPW_SECTOR_BYTES * spw_record_bytes(32, 1) <=
                    geometry.index_bytes);
        assert_true(spw_pages_at_most(geometry.index_bytes) < geometry.log_pages);
        assert_true(spw_page_offset(&geometry, 1, geometry.log_pages) <= geometry.blocks.offset);
    }
}

static void test_a_large_index_loads_in_order_of_use(void **state)
{
    const uint64_t record_count = 50000;
    struct spw_store *store;

    assert_ok(try_store("model", 256 * SPW_MIB, &store));
    assert_int_equal(spw_store_facts(store)->blocks.offset % SPW_MIB, 0);
    begin(store, 0, true);
    for (uint64_t i = 0; i < record_count; i++)
        assert_ok(add(store, 0, i, i));
    assert_ok(spw_store_commit(store));

    /* These reach past the first large read. */
    begin(store, record_count * spw_record_bytes(32, 1), false);
    for (uint64_t i = 0; i < record_count / 5; i++)
        assert_ok(add(store, 0, i, record_count + i));
    for (uint64_t i = 0; i < record_count; i++)
        if (i < record_count / 5 || i % 2)
            assert_ok(spw_store_remove(store, i * SPW_SECTOR_BYTES));
    assert_ok(spw_store_commit(store));
    begin(store, record_count / 5 * spw_record_bytes(32, 1), false);
    for (uint64_t i = 0; i < record_count / 5; i++)
        assert_ok(add(store, 0, record_count + i, i));
    assert_ok(spw_store_commit(store));
    spw_store_close(store, true);

    assert_ok(try_store(NULL, 0, &store));
    assert_int_equal(load(store).count, record_count * 4 / 5);
    spw_store_close(store, true);
}

static void test_a_commit_that_overflows_fails_and_leaves_the_last_one(void **state)
{
    struct ledger ledger = {.seed = 2};
    struct spw_store *store;
    int status = 0;

    assert_ok(try_store("model", LEDGER_STORE_BYTES, &store));
    assert_ok(ledger_commit(&ledger, store, 40));
    begin(store, SPW_MIB, true);
    for (uint64_t i = 0; !status; i++)
        status = add(store, 0, i, 0);
    assert_fails(status, -ENOSPC, "overflows the index");
    spw_store_close(store, true);

    struct holdings found = ledger_read(NULL);
    assert_memory_equal(&found, &ledger.committed, sizeof found);
}

static void test_a_snapshot_can_be_asked_for(void **state)
{
    struct ledger ledger = {.seed = 4};
    struct spw_store *store;
    bool is_anew = true;

    assert_ok(try_store("model", LEDGER_STORE_BYTES, &store));
    assert_ok(ledger_commit(&ledger, store, 40));
    assert_ok(spw_store_begin(store, 0, 0, &is_anew));
    assert_ok(spw_store_commit(store));
    spw_store_close(store, true);

    struct holdings found = ledger_read(NULL), none = {0};
    assert_memory_equal(&found, &none, sizeof found);
}

static struct spw_store *open_for(unsigned model_number, struct tally *tally)
{
    struct spw_store *store;
    char model[16];

    snprintf(model, sizeof model, "model-%u", model_number);
    assert_ok(try_store(model, SPW_MIB, &store));
    *tally = load(store);
    assert_string_equal(spw_store_facts(store)->spaces[spw_store_facts(store)->space].text, model);
    return store;
}

/* Leaves one block, with the same key, in each of the first `slot_count` slots. */
static void visit_model(unsigned model_number, unsigned slot_count)
{
    struct tally tally;
    struct spw_store *store = open_for(model_number, &tally);

    assert_int_equal(spw_store_facts(store)->space, model_number);
    begin(store, 0, true);
    for (unsigned slot = 0; slot < slot_count; slot++)
        assert_ok(add(store, slot, 7, slot));
    assert_ok(spw_store_commit(store));
    spw_store_close(store, true);
}

static void test_a_ninth_namespace_displaces_the_one_opened_longest_ago(void **state)
{
    struct tally tally;

    for (unsigned i = 0; i < SPW_STORE_NAMESPACES; i++)
        visit_model(i, i + 1);
    visit_model(0, SPW_STORE_NAMESPACES);

    struct spw_store *store = open_for(8, &tally);
    assert_int_equal(spw_store_facts(store)->space, 1);
    assert_int_equal(tally.count, 7);
    assert_int_equal(tally.per_space[1], 0);
    spw_store_close(store, false);

    /* Its space may have been written to, so it is gone even though nothing was committed. */
    store = open_for(1, &tally);
    assert_int_equal(spw_store_facts(store)->space, 2);
    assert_int_equal(tally.count, 6);
    assert_int_equal(tally.per_space[1] + tally.per_space[2], 0);
    begin(store, 0, true);
    spw_store_close(store, false);
}

static int refuse(void *context, const struct spw_record *record)
{
    ++*(unsigned *)context;
    return -ECANCELED;
}

static void test_loading_stops_when_the_visitor_fails(void **state)
{
    struct ledger ledger = {.seed = 3};
    struct spw_store *store;
    unsigned visits = 0;

    assert_ok(try_store("model", LEDGER_STORE_BYTES, &store));
    assert_ok(ledger_commit(&ledger, store, 40));
    spw_store_close(store, true);
    assert_ok(try_store("model", 0, &store));
    assert_int_equal(spw_store_load(store, refuse, &visits), -ECANCELED);
    assert_int_equal(visits, 1);
    spw_store_close(store, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_random_commits_and_reopenings_match_the_model),
        cmocka_unit_test(test_the_index_has_room_for_a_block_in_every_sector),
        STORE_TEST(test_a_large_index_loads_in_order_of_use),
        STORE_TEST(test_a_commit_that_overflows_fails_and_leaves_the_last_one),
        STORE_TEST(test_a_snapshot_can_be_asked_for),
        STORE_TEST(test_a_ninth_namespace_displaces_the_one_opened_longest_ago),
        STORE_TEST(test_loading_stops_when_the_visitor_fails),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
