/* `auto` beside `lru`, on every kind of traffic. `make bench-eviction` does this at length. */
#include "rank/replay.h"
#include "support/rig.h"
#include "support/test.h"

#define TOLERANCE 0.005

/*
 * The mean gain over capacities up to more than all. They start from about ten blocks, or from more
 * where a cache needs room for the requests that are under way.
 */
static double compare(size_t kind, uint64_t seed, size_t length, enum caller caller)
{
    struct traffic traffic = traffic_make(kind, seed, length);
    bool has_slack = caller == CALLER_AHEAD || caller == CALLER_INTERLEAVED;
    uint32_t least = has_slack ? 200 : 10, capacities = 0;
    double sum = 0;

    for (uint32_t capacity = least + 7 * seed; capacity < 4 * traffic.key_count; capacity *= 4) {
        double gain = replay_gain(&traffic, capacity, caller);

        if (gain < -TOLERANCE)
            fail_now("%s, seed %d, %s caller, %u blocks: %.4f below LRU", traffic_name(kind),
                     (int)seed, caller_names[caller], capacity, -gain);
        sum += gain;
        capacities++;
    }
    traffic_free(&traffic);
    return sum / capacities;
}

static void it_keeps_up_with_lru_with_little_time_to_learn(void **state)
{
    for (size_t kind = 0; kind < traffic_kinds; kind++)
        for (uint64_t seed = 0; seed < (SANITIZED ? 1 : 4); seed++)
            compare(kind, seed, 1000 << seed, CALLER_PLAIN);
}

static void it_keeps_up_with_lru_and_on_the_whole_beats_it(void **state)
{
    for (enum caller caller = 0; caller < (SANITIZED ? 1 : CALLERS); caller++) {
        double sum = 0;

        for (size_t kind = 0; kind < traffic_kinds; kind++)
            sum += compare(kind, 4 + caller, caller ? 10000 : 25000, caller);
        assert_true(sum / traffic_kinds > 0.01);
    }
}

static struct traffic loop_of(uint32_t keys, uint32_t chain_blocks, uint32_t laps)
{
    struct traffic traffic = {0};

    for (uint32_t i = 0; i < keys * laps; i++) {
        traffic_add_key(&traffic, i % keys);
        if ((i + 1) % chain_blocks == 0)
            traffic_end_request(&traffic);
    }
    return traffic;
}

/* LRU hits nothing, and the best is a half. */
static void it_keeps_part_of_a_loop(void **state)
{
    for (uint32_t chain_blocks = 1; chain_blocks <= 10; chain_blocks += 9) {
        struct traffic traffic = loop_of(1000, chain_blocks, 120);

        assert_true(replay_hit_ratio(&traffic, SPW_EVICT_LRU, 500, CALLER_PLAIN) == 0);
        assert_true(replay_hit_ratio(&traffic, SPW_EVICT_AUTO, 500, CALLER_PLAIN) > 0.35);
        traffic_free(&traffic);
    }
}

static void add_chains(struct traffic *traffic, uint32_t first_key, uint32_t keys)
{
    for (uint32_t i = 0; i < keys; i++) {
        traffic_add_key(traffic, first_key + i);
        if (i % 10 == 9)
            traffic_end_request(traffic);
    }
}

/* Old keys return for a while and new ones never do, until all that LRU has kept do at once. */
static void a_large_cache_risks_little_in_its_first_life(void **state)
{
    enum { CAPACITY = 20000, OLD = 6000, PASSING = 13900 };
    struct traffic traffic = {0};

    add_chains(&traffic, 0, OLD);
    add_chains(&traffic, OLD, PASSING);
    add_chains(&traffic, 0, OLD);
    add_chains(&traffic, OLD + PASSING, CAPACITY);
    add_chains(&traffic, OLD + PASSING, CAPACITY);
    assert_true(replay_gain(&traffic, CAPACITY, CALLER_PLAIN) > -TOLERANCE);
    traffic_free(&traffic);
}

/* A third of the uses are of 300 keys, which would all fit. */
static void without_chains_it_tells_popular_keys_from_passing_ones(void **state)
{
    struct traffic traffic = {0};
    uint64_t seed = 1;

    for (uint32_t i = 0; i < 60000; i++) {
        traffic_add_key(&traffic, i % 3 ? 300 + i : random_below(&seed, 300));
        traffic_end_request(&traffic);
    }
    assert_true(replay_hit_ratio(&traffic, SPW_EVICT_LRU, 350, CALLER_UNCHAINED) < 0.13);
    assert_true(replay_hit_ratio(&traffic, SPW_EVICT_AUTO, 350, CALLER_UNCHAINED) > 0.29);
    traffic_free(&traffic);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_keeps_up_with_lru_with_little_time_to_learn),
        cmocka_unit_test(it_keeps_up_with_lru_and_on_the_whole_beats_it),
        cmocka_unit_test(it_keeps_part_of_a_loop),
        cmocka_unit_test(a_large_cache_risks_little_in_its_first_life),
        cmocka_unit_test(without_chains_it_tells_popular_keys_from_passing_ones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
