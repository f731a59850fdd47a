/* The layout calls at their edges: wrong arguments, limits, and a heap that runs out. */
/* doubles: support/scarce_heap */
#include "layout/cases.h"
#include "support/scarce_heap.h"

#define BUFFER(...) (&(struct spw_layout_buffer){sizeof(struct spw_layout_buffer), __VA_ARGS__})
#define GAPS(...)                                   \
    .gaps = (struct spw_layout_gap[]){__VA_ARGS__}, \
    .gap_count = sizeof((struct spw_layout_gap[]){__VA_ARGS__}) / sizeof(struct spw_layout_gap)

#define LIMIT (UINT64_C(1) << 62)

static struct layout_case problem;
static struct spw_layout_result result = {.struct_size = sizeof result};

static int create(void **state)
{
    return spw_layout_create((spw_layout **)state);
}

static int destroy(void **state)
{
    spw_layout_destroy(*state);
    return 0;
}

static void bad_buffers_are_refused_and_leave_nothing(void **state)
{
    const struct {
        const struct spw_layout_buffer *info;
        const char *cause;
    } bad[] = {
        {&(struct spw_layout_buffer){.upper = 1}, "struct_size is 0"},
        {BUFFER(5, 4, .size_bytes = 1), "[5, 4) is reversed"},
        {BUFFER(0, 1, .size_bytes = UINT64_MAX), "2^62"},
        {BUFFER(0, 1, 1, .alignment_bytes = UINT64_MAX), "2^62"},
        {BUFFER(0, 1, 1, 1, SPW_OFFSET_FIXED, .offset_bytes = LIMIT), "2^62"},
        {BUFFER(0, 1, 1, 1, SPW_OFFSET_HINT, .offset_bytes = UINT64_MAX), "hint"},
        {BUFFER(0, 1, 1, 8, SPW_OFFSET_FIXED, .offset_bytes = 12), "not a multiple"},
        {BUFFER(0, 1, 1, .offset_bytes = 12), "offset_kind"},
        {BUFFER(0, 1, 1, .offset_kind = UINT64_C(1) << 32), "no kind of offset"},
        {BUFFER(0, 9, 4, .gap_count = 1), "gaps is NULL"},
        {BUFFER(0, 9, 4, .gaps = &(struct spw_layout_gap){0}, .gap_count = UINT64_MAX), "at most"},
        {BUFFER(0, 9, 4, GAPS({3, 2, 0, 0})), "[3, 2) is reversed"},
        {BUFFER(0, 9, 4, GAPS({1, 2, 0, 0}, {8, 10, 0, 0})), "not inside"},
        {BUFFER(0, 9, 4, GAPS({4, 6, 0, 0}, {1, 5, 0, 4})), "[4, 6) overlaps"},
        {BUFFER(0, 9, 4, GAPS({1, 2, 3, 2})), "reversed range"},
        {BUFFER(0, 9, 4, GAPS({1, 2, 0, 5})), "past the buffer's size"},
    };

    for (size_t i = 0; i < SPW_COUNT(bad); i++)
        assert_fails(spw_layout_add_buffer(*state, bad[i].info), -EINVAL, bad[i].cause);
    assert_ok(spw_layout_solve(*state, NULL, NULL, &result));
    assert_int_equal(result.height_bytes, 0);
    assert_int_equal(result.proved_bound_bytes, 0);
}

static void bad_goals_are_refused(void **state)
{
    struct spw_layout_goal goal = {sizeof goal, .algorithm = 4};
    uint64_t offset;

    assert_ok(spw_layout_add_buffer(*state, BUFFER(0, 1, .size_bytes = 1)));
    assert_fails(spw_layout_solve(*state, &goal, &offset, &result), -EINVAL, "no layout algorithm");
    goal = (struct spw_layout_goal){sizeof goal, .threads = 257};
    assert_fails(spw_layout_solve(*state, &goal, &offset, &result), -EINVAL, "at most 256");
    assert_fails(spw_layout_solve(*state, NULL, &offset, &(struct spw_layout_result){0}), -EINVAL,
                 "struct_size");
    assert_fails(spw_layout_solve(*state, NULL, NULL, &result), -EINVAL, "NULL");
    assert_fails(spw_layout_solve(NULL, NULL, &offset, &result), -EINVAL, "NULL");
    assert_fails(spw_layout_verify(*state, NULL, NULL), -EINVAL, "NULL");
    assert_fails(spw_layout_add_buffer(*state, NULL), -EINVAL, "NULL");
    spw_layout_destroy(NULL);
}

static void fixed_buffers_must_be_apart(void **state)
{
    uint64_t offsets[2];

    assert_ok(
        spw_layout_add_buffer(*state, BUFFER(0, 5, 8, 1, SPW_OFFSET_FIXED, .offset_bytes = 0)));
    assert_ok(
        spw_layout_add_buffer(*state, BUFFER(4, 9, 8, 1, SPW_OFFSET_FIXED, .offset_bytes = 7)));
    assert_fails(spw_layout_solve(*state, NULL, offsets, &result), -EINVAL,
                 "the fixed buffers 0 and 1 overlap at address 7 and time 4");
}

static void the_verifier_checks_each_offset(void **state)
{
    size_t culprits[2];

    assert_ok(
        spw_layout_add_buffer(*state, BUFFER(0, 1, 4, 1, SPW_OFFSET_FIXED, .offset_bytes = 2)));
    assert_ok(spw_layout_add_buffer(*state, BUFFER(0, 1, 9, .alignment_bytes = 3)));
    assert_ok(spw_layout_verify(*state, (uint64_t[]){2, 6}, NULL));
    assert_fails(spw_layout_verify(*state, (uint64_t[]){1, 6}, NULL), -EINVAL, "fixed elsewhere");
    assert_fails(spw_layout_verify(*state, (uint64_t[]){2, 7}, culprits), -EINVAL, "not aligned");
    assert_true(culprits[0] == 1 && culprits[1] == 1);
    assert_fails(spw_layout_verify(*state, (uint64_t[]){2, UINT64_MAX - 3}, NULL), -EINVAL,
                 "past 64 bits");
}

static void the_largest_numbers_do_not_overflow(void **state)
{
    for (uint64_t round = 0, seed = 1; round < 4 * WITH_ANY; round++) {
        struct spw_layout_goal goal = {.algorithm = round / WITH_ANY, .work_limit = 5};

        case_draw(&problem, &seed, 12, 10, LIMIT / 16, round % WITH_ANY);
        case_add(&problem, INT64_MIN, 3, 1)->alignment_bytes = LIMIT / 64 + 1;
        case_add(&problem, 7, INT64_MAX, 1)->alignment_bytes = LIMIT / 64 - 1;
        goal.capacity_bytes = round % 3 ? 0 : UINT64_MAX;
        assert_ok(case_solve(&problem, goal, &result));
        assert_true(result.height_bytes <= LIMIT);
    }
}

static int solve_once(void *goal)
{
    spw_layout *layout = NULL;
    int status = spw_layout_create(&layout);

    for (size_t i = 0; !status && i < problem.count; i++)
        status = spw_layout_add_buffer(layout, &problem.buffers[i]);
    if (!status)
        status = spw_layout_solve(layout, goal, problem.offsets, &result);
    if (!status)
        assert_int_equal(model_height(&problem), result.height_bytes);
    spw_layout_destroy(layout);
    return status;
}

static void any_allocation_can_fail(void **state)
{
    struct spw_layout_goal goal = {sizeof goal, .work_limit = 1};
    uint64_t seed = 2;

    case_draw(&problem, &seed, 25, 10, 1000, WITH_ANY - 1);
    for (goal.algorithm = SPW_LAYOUT_BUMP; goal.algorithm <= SPW_LAYOUT_GREEDY; goal.algorithm++)
        assert_true(fail_each_allocation(solve_once, &goal) > 10);
    goal.algorithm = SPW_LAYOUT_AUTO;
    assert_true(fail_each_allocation(solve_once, &goal) > 300);
    assert_true(result.work > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(bad_buffers_are_refused_and_leave_nothing, create, destroy),
        cmocka_unit_test_setup_teardown(bad_goals_are_refused, create, destroy),
        cmocka_unit_test_setup_teardown(fixed_buffers_must_be_apart, create, destroy),
        cmocka_unit_test_setup_teardown(the_verifier_checks_each_offset, create, destroy),
        cmocka_unit_test(the_largest_numbers_do_not_overflow),
        cmocka_unit_test(any_allocation_can_fail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
