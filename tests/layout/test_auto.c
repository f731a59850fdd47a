/* `auto` as a caller sees it: how low it gets, and how it stops. */
#include <pthread.h>
#include <unistd.h>

#include "layout/cases.h"

static struct layout_case problem;
static struct spw_layout_result result;

/* It has a layout of this height, which the search does not find in any time that a test has. */
enum { STUBBORN_BYTES = 1 << 20 };

static void make_stubborn(size_t count)
{
    uint64_t seed = 7;

    case_tile(&problem, &seed, count, STUBBORN_BYTES, 0);
}

static void the_hard_problems_fit(void **state)
{
    char name[] = "?.1048576";

    for (name[0] = 'A'; name[0] <= 'K'; name[0]++) {
        struct spw_layout_goal goal = {.capacity_bytes = 1048576, .threads = 1 + name[0] % 2};

        case_read(&problem, name);
        assert_ok(case_solve(&problem, goal, &result));
        assert_true(result.height_bytes <= goal.capacity_bytes);
    }
}

static void real_models_reach_the_bound(void **state)
{
    static const char *const names[] = {"resnet50", "G_1", "C.1048576"};

    for (size_t i = 0; i < SPW_COUNT(names); i++) {
        case_read(&problem, names[i]);
        assert_ok(case_solve(&problem, (struct spw_layout_goal){0}, &result));
        assert_int_equal(result.height_bytes, result.lower_bound_bytes);
    }
}

static void tilings_are_put_together_again(void **state)
{
    for (uint64_t round = 0, seed = 1; round < WITH_ANY; round++) {
        case_tile(&problem, &seed, 30, 1000, round);
        uint64_t known_bytes = model_height(&problem);

        assert_ok(
            case_solve(&problem, (struct spw_layout_goal){.capacity_bytes = known_bytes}, &result));
    }
}

/* Too many pieces for the exact search on the whole, so this is the wheel's and repair's doing. */
static void a_long_problem_improves(void **state)
{
    uint64_t seed = 2;

    problem.count = 0;
    for (int64_t time = 0; time < 5000; time++)
        case_add(&problem, time, time + 2 + (int64_t)random_below(&seed, 30),
                 1 + random_below(&seed, 1000));
    assert_ok(case_solve(&problem, (struct spw_layout_goal){.time_limit_ns = 1}, &result));
    assert_true(result.height_bytes > result.lower_bound_bytes);
    assert_int_equal(result.work, 0);
    assert_ok(case_solve(&problem, (struct spw_layout_goal){.threads = 2}, &result));
    assert_int_equal(result.height_bytes, result.lower_bound_bytes);
}

static void many_parts_are_each_searched(void **state)
{
    static struct layout_case part;
    uint64_t seed = 3;

    problem.count = 0;
    for (int64_t start = 0; start < 40 << 20; start += 1 << 20) {
        case_tile(&part, &seed, 40, 1000, 0);
        for (size_t i = 0; i < part.count; i++)
            case_add(&problem, start + part.buffers[i].lower, start + part.buffers[i].upper,
                     part.buffers[i].size_bytes);
    }
    case_add(&problem, 0, 40 << 20, 24);
    for (uint32_t threads = 1; threads <= 5; threads += 4) {
        assert_ok(case_solve(&problem, (struct spw_layout_goal){.threads = threads}, &result));
        assert_int_equal(result.height_bytes, 1024);
        assert_true(result.work > 0);
    }
}

/* So many that there is one first layout, and a pass takes longer than the work limit allows. */
static void a_large_problem_keeps_its_fixed_buffers(void **state)
{
    enum { COUNT = 40000 };
    static uint64_t offsets[COUNT];
    struct spw_layout_goal goal = {sizeof goal, .work_limit = 100};
    spw_layout *layout;
    uint64_t seed = 6;

    assert_ok(spw_layout_create(&layout));
    for (int64_t i = 0; i < COUNT; i++) {
        int64_t lower = (int64_t)random_below(&seed, COUNT);
        struct spw_layout_buffer buffer = {sizeof buffer, lower,
                                           lower + 1 + (int64_t)random_below(&seed, COUNT / 2),
                                           .size_bytes = 1 + random_below(&seed, 1000)};

        if (i < 20) {
            buffer.offset_kind = i % 2 ? SPW_OFFSET_HINT : SPW_OFFSET_FIXED;
            buffer.offset_bytes = 1000 * i;
        }
        assert_ok(spw_layout_add_buffer(layout, &buffer));
    }
    result.struct_size = sizeof result;
    assert_ok(spw_layout_solve(layout, &goal, offsets, &result));
    for (size_t i = 0; i < 20; i += 2)
        assert_int_equal(offsets[i], 1000 * i);
    assert_true(result.height_bytes < result.lower_bound_bytes / 4 * 5);
    assert_in_range(result.work, 100, 105);
    spw_layout_destroy(layout);
}

static void padding_counts_in_the_proof(void **state)
{
    uint64_t seed = 4;

    case_draw(&problem, &seed, 300, 200, 100000, 0);
    for (size_t i = 0; i < problem.count; i++)
        problem.buffers[i].alignment_bytes = 256;
    assert_ok(case_solve(&problem, (struct spw_layout_goal){0}, &result));
    assert_true(result.height_bytes > result.lower_bound_bytes);
    assert_int_equal(result.height_bytes, result.proved_bound_bytes);
}

static void hints_that_fit_are_kept(void **state)
{
    make_stubborn(2000);
    for (size_t i = 0; i < problem.count; i++) {
        problem.buffers[i].offset_kind = SPW_OFFSET_HINT;
        problem.buffers[i].offset_bytes = problem.offsets[i];
    }
    assert_ok(case_solve(&problem, (struct spw_layout_goal){0}, &result));
    assert_int_equal(result.work, 0);
    for (size_t i = 0; i < problem.count; i++)
        assert_int_equal(problem.offsets[i], problem.buffers[i].offset_bytes);
}

static void a_work_limit_gives_the_same_offsets(void **state)
{
    static uint64_t first[MAX_CASE_BUFFERS];
    size_t differing_seeds = 0;

    make_stubborn(3000);
    for (uint32_t threads = 1; threads <= 7; threads += 3) {
        struct spw_layout_goal goal = {.threads = threads, .work_limit = 60, .seed = 5};

        assert_ok(case_solve(&problem, goal, &result));
        assert_in_range(result.work, 60, 100);
        memcpy(first, problem.offsets, sizeof first);
        for (int again = 0; again < 2; again++) {
            assert_ok(case_solve(&problem, goal, &result));
            assert_memory_equal(first, problem.offsets, sizeof first);
        }
        goal.seed++;
        assert_ok(case_solve(&problem, goal, &result));
        differing_seeds += memcmp(first, problem.offsets, sizeof first) != 0;
    }
    assert_true(differing_seeds > 0);
}

static void not_found_is_not_impossible(void **state)
{
    struct spw_layout_goal goal = {.capacity_bytes = STUBBORN_BYTES, .work_limit = 5};

    make_stubborn(5000);
    assert_fails(case_solve(&problem, goal, &result), -ETIMEDOUT, "one may exist");
    goal = (struct spw_layout_goal){.capacity_bytes = STUBBORN_BYTES, .time_limit_ns = 20000000};
    assert_fails(case_solve(&problem, goal, &result), -ETIMEDOUT, "a higher limit");
    goal.algorithm = SPW_LAYOUT_GREEDY;
    assert_fails(case_solve(&problem, goal, &result), -ENOSPC, "auto would search");
    goal.capacity_bytes--;
    assert_fails(case_solve(&problem, goal, &result), -E2BIG, "at least 1048576");
}

static void *cancel_soon(void *flag)
{
    usleep(50000);
    __atomic_store_n((uint32_t *)flag, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void cancelling_keeps_the_best_so_far(void **state)
{
    static uint32_t cancel;
    struct spw_layout_goal goal = {.threads = 3,
                                   .capacity_bytes = STUBBORN_BYTES,
                                   .time_limit_ns = SPW_FOREVER,
                                   .cancel = &cancel};
    pthread_t thread;

    make_stubborn(5000);
    assert_int_equal(pthread_create(&thread, NULL, cancel_soon, &cancel), 0);
    assert_fails(case_solve(&problem, goal, &result), -ECANCELED, "cancelled");
    pthread_join(thread, NULL);

    goal.capacity_bytes = 0;
    assert_ok(case_solve(&problem, goal, &result));
    assert_int_equal(result.work, 0);
}

static void equal_buffers_are_proved_beside_an_unaligned_one(void **state)
{
    for (int64_t time = 0; time < 2; time++) {
        problem.count = 0;
        for (int i = 0; i < 20; i++)
            case_add(&problem, 0, 1, 100)->alignment_bytes = 64;
        case_add(&problem, time, time + 1, 100);
        assert_ok(case_solve(&problem, (struct spw_layout_goal){0}, &result));
        assert_int_equal(result.height_bytes, 19 * 128 + 100 + (time ? 0 : 100));
        assert_int_equal(result.proved_bound_bytes, result.height_bytes);
    }
}

static void a_hard_part_does_not_hide_an_impossible_one(void **state)
{
    struct spw_layout_goal goal = {.capacity_bytes = STUBBORN_BYTES, .work_limit = 100};

    make_stubborn(3000);
    case_add(&problem, -1, 0, 1)->offset_kind = SPW_OFFSET_FIXED;
    problem.buffers[problem.count - 1].offset_bytes = 2;
    case_add(&problem, -1, 0, STUBBORN_BYTES - 2);
    assert_fails(case_solve(&problem, goal, &result), -E2BIG, "it is proved");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hard_problems_fit),
        cmocka_unit_test(real_models_reach_the_bound),
        cmocka_unit_test(tilings_are_put_together_again),
        cmocka_unit_test(a_long_problem_improves),
        cmocka_unit_test(many_parts_are_each_searched),
        cmocka_unit_test(a_large_problem_keeps_its_fixed_buffers),
        cmocka_unit_test(padding_counts_in_the_proof),
        cmocka_unit_test(hints_that_fit_are_kept),
        cmocka_unit_test(a_work_limit_gives_the_same_offsets),
        cmocka_unit_test(not_found_is_not_impossible),
        cmocka_unit_test(cancelling_keeps_the_best_so_far),
        cmocka_unit_test(equal_buffers_are_proved_beside_an_unaligned_one),
        cmocka_unit_test(a_hard_part_does_not_hide_an_impossible_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
