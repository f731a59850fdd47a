/* What the ranking is told of chains and hints. What it makes of them is tested with it. */
#include "cache/each_setup.h"
#include "rank/ranking.h"

/* Written under the cache's lock, and read once the request has ended. */
static struct call {
    bool admits;
    spw_rank rank;
    struct spw_occasion occasion;
} calls[16];
static size_t call_count;

__typeof__(spw_ranking_admit) __real_spw_ranking_admit;
__typeof__(spw_ranking_use) __real_spw_ranking_use;

spw_rank __wrap_spw_ranking_admit(struct spw_ranking *ranking, uint32_t block, uint64_t key_hash,
                                  const struct spw_occasion *occasion)
{
    spw_rank rank = __real_spw_ranking_admit(ranking, block, key_hash, occasion);

    calls[call_count++ % SPW_COUNT(calls)] = (struct call){true, rank, *occasion};
    return rank;
}

void __wrap_spw_ranking_use(struct spw_ranking *ranking, spw_rank rank,
                            const struct spw_occasion *occasion)
{
    calls[call_count++ % SPW_COUNT(calls)] = (struct call){false, rank, *occasion};
    __real_spw_ranking_use(ranking, rank, occasion);
}

static void assert_told(const struct test_batch *batch, bool admits, spw_rank first_parent)
{
    bool is_chain = batch->batch.flags & SPW_BATCH_CHAIN;

    assert_int_equal(call_count, batch->batch.key_count);
    for (size_t i = 0; i < call_count; i++) {
        const struct spw_occasion *occasion = &calls[i].occasion;

        assert_int_equal(calls[i].admits, admits);
        assert_int_equal(occasion->position, i);
        assert_int_equal(occasion->count, call_count);
        assert_int_equal(occasion->hint, batch->batch.hint);
        assert_int_equal(occasion->is_chain, is_chain);
        assert_int_equal(occasion->parent, is_chain && i ? calls[i - 1].rank : first_parent);
    }
    call_count = 0;
}

static void chains_and_hints_reach_the_ranking_in_the_order_of_their_keys(void **state)
{
    struct test_batch *batch = fixture_batch(1, 12, 70000);
    struct test_key storage;

    call_count = 0;
    assert_ok(fixture_put(0, 0, 1));
    spw_rank root = calls[--call_count].rank;

    batch->batch.flags |= SPW_BATCH_CHAIN;
    batch->batch.after = cache_key(0, &storage);
    batch->batch.hint = SPW_HINT_KEEP;
    assert_ok(batch_run(fixture.cache, batch, spw_cache_put));
    assert_told(batch, true, root);

    batch->batch.hint = SPW_HINT_DROP;
    assert_ok(batch_run(fixture.cache, batch, spw_cache_get));
    assert_told(batch, false, root);

    cache_delete(fixture.cache, 0);
    assert_ok(batch_run(fixture.cache, batch, spw_cache_put));
    assert_told(batch, false, 0);

    batch->batch =
        (struct spw_batch){sizeof batch->batch, batch->keys, 12, .buffers = batch->buffers};
    assert_ok(batch_run(fixture.cache, batch, spw_cache_get));
    assert_told(batch, false, 0);
    batch_destroy(batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chains_and_hints_reach_the_ranking_in_the_order_of_their_keys),
    };

    return run_on_setups(tests, SPW_COUNT(tests), 0, 0);
}
