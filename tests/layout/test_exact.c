/* What is called optimal or impossible is so: against brute force, and against known layouts. */
#include "layout/cases.h"
#include "layout/search.h"
#include "support/rig.h"

static struct layout_case problem;

/* SPILLWAY_TEST_ROUNDS=100 makes a soak test of it. */
static size_t rounds(size_t plain)
{
    const char *factor = getenv("SPILLWAY_TEST_ROUNDS");

    return (factor ? strtoul(factor, NULL, 10) : 1) * plain / (SANITIZED ? 8 : 1);
}

/* The search alone, with no heuristic before it and nothing split off. */
static int search(uint64_t capacity_bytes, uint64_t seed, uint64_t work)
{
    struct spw_buffers buffers = {0};
    struct spw_problem whole;
    struct spw_meter meter = {0};
    struct spw_search *running = NULL;
    int verdict = SPW_UNDECIDED;

    for (size_t i = 0; i < problem.count; i++) {
        assert_ok(spw_buffers_add(&buffers, &problem.buffers[i]));
        problem.offsets[i] = problem.buffers[i].offset_kind == SPW_OFFSET_FIXED
                                 ? problem.buffers[i].offset_bytes
                                 : 0;
    }
    assert_ok(spw_problem_init(&whole, &buffers));
    if (spw_buffers_height(&buffers, problem.offsets) > capacity_bytes) {
        verdict = SPW_IMPOSSIBLE;
    } else {
        assert_ok(spw_search_create(&whole, capacity_bytes, seed, &meter, &running));
        verdict = spw_search_run(running, work * SPW_STEPS_PER_WORK);
    }
    if (verdict == SPW_FOUND) {
        for (uint32_t i = 0; i < whole.item_count; i++)
            problem.offsets[whole.items[i].buffer] = spw_search_offsets(running)[i];
        assert_true(model_height(&problem) <= capacity_bytes);
    }
    spw_search_destroy(running);
    spw_problem_free(&whole);
    spw_buffers_free(&buffers);
    return verdict;
}

static void check_against_brute_force(uint64_t seed, uint64_t lowest_bytes)
{
    struct spw_layout_goal goal = {.seed = seed, .work_limit = 10000};
    struct spw_layout_result result;

    assert_ok(case_solve(&problem, goal, &result));
    assert_int_equal(result.lower_bound_bytes, model_peak(&problem));
    assert_int_equal(result.height_bytes, lowest_bytes);
    assert_int_equal(result.proved_bound_bytes, lowest_bytes);
    if (lowest_bytes < 2)
        return;
    assert_int_equal(search(lowest_bytes, seed, 10000), SPW_FOUND);
    assert_int_equal(search(lowest_bytes - 1, seed, 10000), SPW_IMPOSSIBLE);
    goal.capacity_bytes = lowest_bytes;
    assert_ok(case_solve(&problem, goal, &result));
    goal.capacity_bytes--;
    assert_fails(case_solve(&problem, goal, &result), -E2BIG, "it is proved");
}

static void small_problems_agree_with_brute_force(void **state)
{
    size_t above_peak = 0;

    for (uint64_t round = 0, seed = 1; round < rounds(8000); round++) {
        case_draw(&problem, &seed, 1 + round / WITH_ANY % 6, 6, 4, round % WITH_ANY);
        uint64_t lowest_bytes = model_lowest_height(&problem);

        above_peak += lowest_bytes > model_peak(&problem);
        check_against_brute_force(round, lowest_bytes);
    }
    assert_true(above_peak > rounds(8000) / 4);
}

/* Fills every moment to the same height, which is what makes plain problems need more than that. */
static void draw_full(uint64_t *seed, int64_t times, uint64_t height_bytes)
{
    problem.count = 0;
    for (int64_t time = 0; time < times; time++) {
        uint64_t free_bytes = height_bytes;

        for (size_t i = 0; i < problem.count; i++)
            free_bytes -= problem.buffers[i].upper > time ? problem.buffers[i].size_bytes : 0;
        while (free_bytes) {
            uint64_t size_bytes = spw_min(free_bytes, 1 + random_below(seed, 4));
            int64_t upper = (int64_t)spw_min(time + 1 + random_below(seed, 4), times);

            free_bytes -= case_add(&problem, time, upper, size_bytes)->size_bytes;
        }
    }
}

static void full_problems_agree_with_brute_force(void **state)
{
    size_t above_peak = 0;

    for (uint64_t round = 0, seed = 2; round < rounds(4000); round++) {
        draw_full(&seed, 12, 5 + round % 3);
        uint64_t lowest_bytes = model_lowest_height(&problem);

        above_peak += lowest_bytes > model_peak(&problem);
        check_against_brute_force(round, lowest_bytes);
    }
    assert_true(above_peak > 0);
}

/* These have few layouts and need deep searches, so a wrong inference soon rules them all out. */
static void tilings_are_never_impossible(void **state)
{
    size_t found = 0;

    for (uint64_t round = 0, seed = 3; round < rounds(1280); round++) {
        case_tile(&problem, &seed, 10 + round / WITH_ANY % 10 * 6, 100, round % WITH_ANY);
        int verdict = search(model_height(&problem), round, 10);

        assert_true(verdict == SPW_FOUND || verdict == SPW_UNDECIDED);
        found += verdict == SPW_FOUND;
    }
    assert_true(found > rounds(1280) * 3 / 4);
}

static void stacks_are_not_tried_in_every_order(void **state)
{
    uint64_t seed = 4, lowest_bytes;

    do {
        draw_full(&seed, 12, 5);
        lowest_bytes = model_lowest_height(&problem);
    } while (lowest_bytes == model_peak(&problem));
    for (uint64_t size_bytes = 1; size_bytes <= 30; size_bytes++)
        lowest_bytes += case_add(&problem, 0, 12, size_bytes)->size_bytes;
    assert_int_equal(search(lowest_bytes - 1, 0, 1000), SPW_IMPOSSIBLE);
}

static void restarts_follow_lubys_sequence(void **state)
{
    static const uint64_t lengths[] = {1, 1, 2, 1, 1, 2, 4, 1, 1, 2, 1, 1, 2, 4, 8, 1};

    for (size_t i = 0; i < SPW_COUNT(lengths); i++)
        assert_int_equal(spw_luby(i + 1), lengths[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_problems_agree_with_brute_force),
        cmocka_unit_test(full_problems_agree_with_brute_force),
        cmocka_unit_test(tilings_are_never_impossible),
        cmocka_unit_test(stacks_are_not_tried_in_every_order),
        cmocka_unit_test(restarts_follow_lubys_sequence),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
