/* Power cuts at every write and sync of the index, and failures of each. */
/* doubles: store/tape */
#include <unistd.h>

#include "store/ledger.h"
#include "store/tape.h"

enum { COMMITS = 12, REOPENING = 9, MOST_STAGES = 2 * COMMITS + 2 };

/* What the store may hold until the tape reaches `end`. */
struct stage {
    size_t end;
    struct ledger ledger;
};

struct history {
    struct stage stages[MOST_STAGES];
    size_t stage_count, length;
};

static void end_stage(struct history *history, const struct holdings *before,
                      const struct ledger *ledger)
{
    assert_true(history->stage_count < MOST_STAGES);
    history->stages[history->stage_count++] =
        (struct stage){tape_position(), {.committed = *before, .attempted = ledger->attempted}};
}

/* One failure is all that the tape gives, so a second try works. */
static struct spw_store *open_store(const struct ledger *ledger)
{
    struct spw_store *store;

    if (try_store("model", LEDGER_STORE_BYTES, &store)) {
        assert_contains(spw_last_error(), "Input/output error");
        assert_ok(try_store("model", LEDGER_STORE_BYTES, &store));
    }
    struct holdings found = ledger_load(store);
    assert_either(&found, ledger);
    return store;
}

static void run(struct history *history, size_t failing)
{
    struct ledger ledger = {.seed = 5};

    assert_int_equal(truncate(store_path, 0), 0);
    tape_start(store_path);
    tape_fail_at(failing);
    history->stage_count = 0;

    struct spw_store *store = open_store(&ledger);
    for (unsigned i = 0; i < COMMITS; i++) {
        struct holdings before = ledger.committed;

        if (i == REOPENING) {
            spw_store_close(store, true);
            store = open_store(&ledger);
        }
        end_stage(history, &before, &ledger);
        if (ledger_commit(&ledger, store, 36)) {
            uint32_t snapshot_count = ledger.snapshot_count;

            assert_contains(spw_last_error(), store_path);
            assert_ok(ledger_commit(&ledger, store, 0));
            assert_int_equal(ledger.snapshot_count, snapshot_count + 1);
        }
        end_stage(history, &before, &ledger);
    }
    assert_true(ledger.snapshot_count > 2); /* so a log filled up */
    spw_store_close(store, true);
    end_stage(history, &ledger.committed, &ledger);
    history->length = tape_stop();
}

/* A cut is never taken for damage, and the store works on after it. */
static void cut(const struct history *history, size_t position, enum tape_fate fate, uint64_t *seed)
{
    const struct stage *stage = history->stages;
    struct spw_store *store;

    while (stage->end <= position && stage + 1 < history->stages + history->stage_count)
        stage++;
    tape_cut(position, fate, seed);
    assert_ok(try_store("model", LEDGER_STORE_BYTES, &store));

    struct holdings found = ledger_load(store);
    assert_either(&found, &stage->ledger);
    assert_int_equal(spw_store_facts(store)->damaged_pages, 0);
    assert_int_equal(spw_store_facts(store)->lost_records, 0);

    struct ledger next = {position, 10000, .committed = found, .attempted = found};
    assert_ok(ledger_commit(&next, store, 3));
    spw_store_close(store, false);
    found = ledger_read(NULL);
    assert_memory_equal(&found, &next.committed, sizeof found);
}

static void test_a_cut_at_any_event_leaves_the_last_commit(void **state)
{
    static struct history history;
    uint64_t seed = 1;

    run(&history, SIZE_MAX);
    for (size_t position = 0; position <= history.length; position++)
        for (unsigned i = 0; i < TAPE_FATE_COUNT + 1; i++)
            cut(&history, position, spw_min(i, TAPE_TORN), &seed);
    tape_free();
}

static void test_any_event_may_fail_and_the_power_with_it(void **state)
{
    static struct history history;
    uint64_t seed = 2;

    run(&history, SIZE_MAX);
    for (size_t failing = 0, length = history.length; failing < length;
         failing += SANITIZED ? 3 : 1) {
        run(&history, failing);
        /* Far enough to cover the snapshot that follows. */
        for (size_t position = failing + 1; position <= spw_min(failing + 10, history.length);
             position++)
            cut(&history, position, TAPE_LAST_KEPT + random_below(&seed, 3), &seed);
        cut(&history, history.length, TAPE_ALL_LOST, &seed);
    }
    tape_free();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_MEMORY_TEST(test_a_cut_at_any_event_leaves_the_last_commit),
        STORE_MEMORY_TEST(test_any_event_may_fail_and_the_power_with_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
