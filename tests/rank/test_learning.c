/* The parts that `auto` learns with, each against a plain model, and the memory that they take. */
#include <math.h>

#include "rank/learner.h"
#include "support/rig.h"
#include "support/test.h"

static struct spw_learner learner;

static int forget_all(void **state)
{
    spw_ghosts_free(&learner.ghosts);
    memset(&learner, 0, sizeof learner);
    return 0;
}

static void the_census_keeps_every_key_in_the_band_of_its_age(void **state)
{
    uint64_t seed = 1, last_use[500] = {0};

    for (uint64_t now = 1; now < 100000; now++) {
        uint64_t *used = &last_use[random_below(&seed, 1 + random_below(&seed, 500))];
        int32_t expected[SPW_BANDS] = {0};

        if (*used)
            spw_census_unwatch(&learner.census, 1, spw_band_of(*used, now - 1), true);
        spw_census_tick(&learner.census, *used = now);
        spw_census_watch(&learner.census, 1, 0, true);
        if (now % 97)
            continue;
        for (size_t key = 0; key < SPW_COUNT(last_use); key++)
            expected[spw_band_of(last_use[key], now)] += last_use[key] != 0;
        for (unsigned band = 0; band < SPW_BANDS; band++)
            assert_int_equal(learner.census.watched[band][1], expected[band]);
    }
    assert_in_range(spw_band_of(0, SPW_CLOCK_MASK), 1, SPW_BANDS - 1);
}

/* Keys that return at random are worth their rate of return, at any age. */
static void the_odds_find_the_rate_of_each_class(void **state)
{
    enum { KEYS = 1200, TICKS = 200000, AGE = 700 };
    static uint64_t last_use[KEYS];
    uint64_t seed = 2;

    for (uint64_t now = 1; now <= TICKS; now++) {
        uint64_t key = now % 2 ? random_below(&seed, 200) : 200 + random_below(&seed, 1000);
        unsigned class = key < 200 ? 1 : 2;

        if (last_use[key])
            spw_census_unwatch(&learner.census, class, spw_band_of(last_use[key], now - 1), true);
        spw_census_tick(&learner.census, last_use[key] = now);
        spw_census_watch(&learner.census, class, 0, true);
        spw_odds_tick(&learner.odds, &learner.census, now, TICKS);
    }
    unsigned band = spw_band_of(TICKS - AGE, TICKS);
    assert_in_range(lroundf(1 / learner.odds.worth[1][band]), 360, 440);
    assert_in_range(lroundf(1 / learner.odds.worth[2][band]), 1800, 2200);
}

static uint32_t keys_used_since(const uint64_t *last_use, size_t keys, uint64_t time)
{
    uint32_t count = 0;

    for (size_t key = 0; key < keys; key++)
        count += last_use[key] > time;
    return count;
}

/* The cache here evicts at random. */
static void the_shadow_knows_what_lru_would_hit(void **state)
{
    enum { KEYS = 300, CAPACITY = 100 };
    struct spw_shadow *shadow = &learner.shadow;
    uint64_t seed = 3, last_use[KEYS] = {0};
    bool is_present[KEYS] = {0};
    uint32_t blocks = 0;

    for (uint64_t now = 1; now < 20000; now++) {
        uint64_t key = random_below(&seed, 1 + random_below(&seed, KEYS));

        if (last_use[key]) {
            bool lru_hits = keys_used_since(last_use, KEYS, last_use[key]) < CAPACITY;

            shadow->credit = 0;
            spw_shadow_return(shadow, last_use[key], is_present[key], is_present[key]);
            assert_true(shadow->credit == is_present[key] - lru_hits);
        }
        blocks += !is_present[key];
        is_present[key] = true;
        spw_shadow_enter(shadow, last_use[key] = now, blocks);
        while (blocks > CAPACITY)
            if (is_present[key = random_below(&seed, KEYS)]) {
                is_present[key] = false;
                spw_shadow_evict(shadow, last_use[key], --blocks);
            }
    }
}

static void a_ghost_is_found_once_and_the_newest_are_remembered(void **state)
{
    enum { BLOCKS = 500, KEYS = 200000, NEWEST = 4000 };
    uint32_t found = 0, found_again = 0;

    for (uint64_t key = 1; key <= KEYS; key++)
        spw_ghosts_add(&learner.ghosts, key, (struct spw_ghost){.last_use = key, .traits = 1}, key,
                       BLOCKS);
    for (uint64_t key = KEYS; key > KEYS - NEWEST; key--) {
        found += spw_ghosts_take(&learner.ghosts, key).last_use == key;
        found_again += spw_ghosts_take(&learner.ghosts, key).last_use == key;
    }
    assert_in_range(found_again, 0, NEWEST / 1000); /* behind another's that looks the same */
    assert_in_range(found, NEWEST * 99 / 100, NEWEST);
}

static bool allow_all(void *context, uint32_t block)
{
    return true;
}

/* Chains of 16 pass through, and some lose a block in their middle. */
static void memory_is_thirty_bytes_a_block_however_many_pass(void **state)
{
    const uint32_t capacity = (SANITIZED ? 1 << 16 : 1 << 20) + 1, keys = capacity * 3 / 2 + 200000;
    spw_rank *ranks = calloc(keys + 1, sizeof *ranks);
    struct spw_ranking *ranking;
    uint32_t blocks = 0;

    assert_non_null(ranks);
    assert_ok(spw_ranking_open(SPW_EVICT_AUTO, &ranking));
    for (uint32_t key = 1; key <= keys; key++) {
        struct spw_occasion occasion = {.position = key % 16, .count = 16, .is_chain = true};

        occasion.parent = occasion.position ? ranks[key - 1] : 0;
        ranks[key] = spw_ranking_admit(ranking, key, key, &occasion);
        if (key % 1024 == 15) {
            spw_ranking_remove(ranking, ranks[key - 8], key - 8, false);
        } else if (++blocks > capacity) {
            uint32_t victim = spw_ranking_victim(ranking, allow_all, NULL);

            spw_ranking_remove(ranking, ranks[victim], victim, true);
        }
    }
    assert_in_range(spw_ranking_bytes(ranking), 24 * capacity, 30 * capacity + 2 * SPW_MIB);
    spw_ranking_close(ranking);
    free(ranks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_census_keeps_every_key_in_the_band_of_its_age, forget_all),
        cmocka_unit_test_teardown(the_odds_find_the_rate_of_each_class, forget_all),
        cmocka_unit_test_teardown(the_shadow_knows_what_lru_would_hit, forget_all),
        cmocka_unit_test_teardown(a_ghost_is_found_once_and_the_newest_are_remembered, forget_all),
        cmocka_unit_test(memory_is_thirty_bytes_a_block_however_many_pass),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
