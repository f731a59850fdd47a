/* What the interface promises under both policies, and what `auto` does with chains and hints. */
/* doubles: support/scarce_heap */
#include "rank/ranking.h"
#include "support/rig.h"
#include "support/scarce_heap.h"
#include "support/test.h"

enum { KEYS = 4096 };

/* Keys count from 1, and are their blocks' names. */
static struct cache {
    struct spw_ranking *ranking;
    spw_rank ranks[KEYS];
    bool is_refused[KEYS];
    uint32_t blocks, capacity;
    uint64_t questions;
} cache;

static void open_cache(enum spw_eviction kind, uint32_t capacity)
{
    spw_ranking_close(cache.ranking);
    cache = (struct cache){.capacity = capacity};
    assert_ok(spw_ranking_open(kind, &cache.ranking));
}

static int close_cache(void **state)
{
    spw_ranking_close(cache.ranking);
    cache.ranking = NULL;
    return 0;
}

static bool may_go(void *context, uint32_t block)
{
    cache.questions++;
    return !cache.is_refused[block];
}

static uint32_t victim(void)
{
    return spw_ranking_victim(cache.ranking, may_go, NULL);
}

static void take_out(uint32_t key, bool is_evicted)
{
    assert_int_not_equal(cache.ranks[key], 0);
    spw_ranking_remove(cache.ranking, cache.ranks[key], key, is_evicted);
    cache.ranks[key] = 0;
    cache.blocks--;
}

static uint32_t evict(void)
{
    uint32_t key = victim();

    take_out(key, true);
    return key;
}

static void touch(uint32_t key, struct spw_occasion occasion)
{
    if (cache.ranks[key]) {
        spw_ranking_use(cache.ranking, cache.ranks[key], &occasion);
        return;
    }
    cache.ranks[key] = spw_ranking_admit(cache.ranking, key, key, &occasion);
    assert_int_not_equal(cache.ranks[key], 0);
    if (++cache.blocks > cache.capacity) {
        cache.is_refused[key] = true;
        evict();
        cache.is_refused[key] = false;
    }
}

static void touch_each(uint32_t first, uint32_t count, enum spw_hint hint)
{
    for (uint32_t i = 0; i < count; i++)
        touch(first + i, (struct spw_occasion){.count = 1, .hint = hint});
}

static void touch_chain(uint32_t after, uint32_t first, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        touch(first + i, (struct spw_occasion){.parent = cache.ranks[i ? first + i - 1 : after],
                                               .position = i,
                                               .count = count,
                                               .is_chain = true});
}

static uint32_t present(uint32_t first, uint32_t count)
{
    uint32_t found = 0;

    for (uint32_t i = 0; i < count; i++)
        found += cache.ranks[first + i] != 0;
    return found;
}

static struct spw_occasion any_occasion(uint64_t *seed, uint32_t keys)
{
    struct spw_occasion occasion = {.count = 1 + random_below(seed, 100)};

    occasion.position = random_below(seed, occasion.count);
    occasion.is_chain = random_below(seed, 4);
    occasion.parent = occasion.is_chain ? cache.ranks[random_below(seed, keys + 1)] : 0;
    occasion.hint = random_below(seed, 4) ? SPW_HINT_NONE : random_below(seed, 3);
    return occasion;
}

static void lru_evicts_the_oldest_whatever_the_chains_and_hints(void **state)
{
    uint64_t seed = 1, used[65] = {0};

    open_cache(SPW_EVICT_LRU, KEYS);
    for (uint64_t now = 1; now < 20000; now++) {
        uint32_t key = 1 + random_below(&seed, 64), oldest = key;

        touch(key, any_occasion(&seed, 64));
        used[key] = now;
        assert_int_equal(spw_ranking_last_use(cache.ranking, cache.ranks[key]), now);
        for (uint32_t other = 1; other <= 64; other++)
            oldest = cache.ranks[other] && used[other] < used[oldest] ? other : oldest;
        if (cache.blocks > 40)
            assert_int_equal(evict(), oldest);
    }
}

static void check_victim(uint32_t keys)
{
    uint32_t key = victim(), allowed = 0;

    for (uint32_t other = 1; other <= keys; other++)
        allowed += cache.ranks[other] && !cache.is_refused[other];
    assert_int_equal(key != 0, allowed != 0);
    assert_true(!key || (cache.ranks[key] && !cache.is_refused[key]));
}

/* Parents are drawn at random, so blocks are offered as their own ancestors. */
static void any_calls_leave_every_block_evictable(void **state)
{
    for (uint64_t round = 0; round < 60; round++) {
        uint64_t seed = round;
        uint32_t keys = 2 + random_below(&seed, 200);

        open_cache(round % 4 ? SPW_EVICT_AUTO : SPW_EVICT_LRU, KEYS);
        for (int i = 0; i < (SANITIZED ? 2000 : 10000); i++) {
            uint32_t key = 1 + random_below(&seed, keys), action = random_below(&seed, 10);

            if (action < 6)
                touch(key, any_occasion(&seed, keys));
            else if (action == 6)
                cache.is_refused[key] = !cache.is_refused[key];
            else if (action == 7 && cache.ranks[key])
                take_out(key, random_below(&seed, 2));
            else if (action == 8 && (key = victim()))
                take_out(key, true);
            else
                check_victim(keys);
        }
        memset(cache.is_refused, 0, sizeof cache.is_refused);
        while (cache.blocks)
            evict();
        assert_int_equal(victim(), 0);
    }
}

static void a_renamed_block_goes_by_its_new_name(void **state)
{
    open_cache(SPW_EVICT_AUTO, 10);
    touch_each(1, 2, SPW_HINT_NONE);
    spw_ranking_rename(cache.ranking, cache.ranks[1], 77);
    assert_int_equal(victim(), 77);
}

static void refused_blocks_are_not_asked_about_again_and_again(void **state)
{
    for (enum spw_eviction kind = SPW_EVICT_AUTO; kind <= SPW_EVICT_LRU; kind++) {
        open_cache(kind, 1005);
        touch_each(1, 1000, SPW_HINT_NONE);
        memset(&cache.is_refused[1], true, 1000);
        touch_each(1001, 3000, SPW_HINT_NONE);
        assert_int_equal(present(1, 1000), 1000);
        assert_in_range(cache.questions, 3000, 1000 + 3 * 3000);

        memset(&cache.is_refused[1], false, 1000);
        touch_each(1001, 1000, SPW_HINT_NONE);
        assert_int_equal(present(1, 1000), 0);
    }
}

/* Key k is a child of k / 2. */
static void no_block_outlasts_its_prefix(void **state)
{
    uint64_t seed = 2;

    open_cache(SPW_EVICT_AUTO, 300);
    for (int i = 0; i < 5000; i++) {
        uint32_t end = 1 + random_below(&seed, 1 + random_below(&seed, KEYS - 1));

        for (int up = 31 - __builtin_clz(end); up >= 0; up--)
            touch_chain(end >> up >> 1, end >> up, 1);
        for (uint32_t key = 2; key < KEYS && i % 10 == 0; key++)
            assert_true(!cache.ranks[key] || cache.ranks[key / 2]);
    }
}

static void a_chain_longer_than_the_cache_keeps_its_start(void **state)
{
    open_cache(SPW_EVICT_AUTO, 100);
    touch_chain(0, 1, 1000);
    assert_int_equal(present(1, 98), 98);
}

static void an_absent_parent_is_a_break_only_if_it_was_evicted(void **state)
{
    for (uint32_t parent = 10; parent <= 11; parent++) {
        open_cache(SPW_EVICT_AUTO, 100);
        touch_chain(0, 1, 10);
        assert_int_equal(evict(), 10);
        touch(12,
              (struct spw_occasion){.count = 1, .is_chain = true, .absent_parent_hash = parent});
        assert_int_equal(victim(), parent == 10 ? 12 : 9);
    }
}

static void a_leaf_is_found_behind_any_number_of_parents(void **state)
{
    open_cache(SPW_EVICT_AUTO, KEYS);
    touch_each(1, 2000, SPW_HINT_NONE);
    for (uint32_t key = 1; key <= 2000; key++)
        touch_chain(key, 2000 + key, 1);
    memset(&cache.is_refused[2001], true, 2000);
    touch_each(4001, 1, SPW_HINT_NONE);
    assert_int_equal(evict(), 4001);
}

static void a_cycle_of_parents_does_not_stay_for_ever(void **state)
{
    for (uint32_t length = 1; length < 200; length *= 3) {
        open_cache(SPW_EVICT_AUTO, 200);
        touch_chain(0, 1, length);
        touch_chain(length, 1, length);
        touch_each(1000, 1000, SPW_HINT_NONE);
        assert_int_equal(present(1, length), 0);
    }
}

static void dropped_blocks_go_first_unless_they_are_used_again(void **state)
{
    open_cache(SPW_EVICT_AUTO, 100);
    touch_each(1, 90, SPW_HINT_NONE);
    touch_each(101, 10, SPW_HINT_DROP);
    touch_each(101, 1, SPW_HINT_NONE);
    touch_each(201, 9, SPW_HINT_NONE);
    assert_int_equal(present(1, 90), 90);
    assert_int_equal(present(101, 1), 1);
    assert_int_equal(present(102, 9), 0);
}

static void kept_blocks_outlast_others_but_not_for_ever(void **state)
{
    open_cache(SPW_EVICT_AUTO, 50);
    touch_each(1, 10, SPW_HINT_KEEP);
    touch_each(1, 5, SPW_HINT_NONE);
    touch_each(100, 1000, SPW_HINT_NONE);
    assert_int_equal(present(1, 10), 10);
    touch_each(1100, 2000, SPW_HINT_NONE);
    assert_int_equal(present(1, 10), 0);
}

static int churn(void *context)
{
    struct spw_ranking *ranking;
    int status = spw_ranking_open(SPW_EVICT_AUTO, &ranking);

    if (status)
        return status;
    for (uint32_t key = 1; key < 3000 && !status; key++) {
        cache.ranks[key] = spw_ranking_admit(ranking, key, key, &(struct spw_occasion){.count = 1});
        status = cache.ranks[key] ? 0 : -ENOMEM;
        if (key > 2500 && !status) {
            uint32_t oldest = spw_ranking_victim(ranking, may_go, NULL);

            assert_int_equal(oldest, key - 2500);
            spw_ranking_remove(ranking, cache.ranks[oldest], oldest, true);
        }
    }
    if (status)
        assert_contains(spw_last_error(), "heap");
    spw_ranking_close(ranking);
    return status;
}

static void any_allocation_may_fail(void **state)
{
    open_cache(SPW_EVICT_LRU, 0);
    assert_true(fail_each_allocation(churn, NULL) >= 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lru_evicts_the_oldest_whatever_the_chains_and_hints),
        cmocka_unit_test(any_calls_leave_every_block_evictable),
        cmocka_unit_test(a_renamed_block_goes_by_its_new_name),
        cmocka_unit_test(refused_blocks_are_not_asked_about_again_and_again),
        cmocka_unit_test(no_block_outlasts_its_prefix),
        cmocka_unit_test(a_chain_longer_than_the_cache_keeps_its_start),
        cmocka_unit_test(an_absent_parent_is_a_break_only_if_it_was_evicted),
        cmocka_unit_test(a_leaf_is_found_behind_any_number_of_parents),
        cmocka_unit_test(a_cycle_of_parents_does_not_stay_for_ever),
        cmocka_unit_test(dropped_blocks_go_first_unless_they_are_used_again),
        cmocka_unit_test(kept_blocks_outlast_others_but_not_for_ever),
        cmocka_unit_test(any_allocation_may_fail),
    };

    return cmocka_run_group_tests(tests, NULL, close_cache);
}
