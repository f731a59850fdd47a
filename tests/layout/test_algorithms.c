/* The algorithms that do not search, and the verifier, against their definitions. */
#include "layout/cases.h"

enum { MOST = 60 };

static struct layout_case problem;

static bool is_loose(size_t number)
{
    return !model_holds_nothing(&problem.buffers[number]) &&
           problem.buffers[number].offset_kind != SPW_OFFSET_FIXED;
}

static void assert_offsets(enum spw_layout_algorithm algorithm, const uint64_t *expected)
{
    struct spw_layout_result result;

    assert_ok(case_solve(&problem, (struct spw_layout_goal){.algorithm = algorithm}, &result));
    assert_int_equal(result.lower_bound_bytes, model_peak(&problem));
    for (size_t i = 0; i < problem.count; i++)
        if (is_loose(i))
            assert_int_equal(problem.offsets[i], expected[i]);
}

/* The first of the largest that are not done and, unless `time` is negative, are born then. */
static size_t largest(const bool *done, int64_t time)
{
    size_t best = MOST;

    for (size_t i = 0; i < problem.count; i++)
        if (is_loose(i) && !done[i] && (time < 0 || problem.buffers[i].lower == time) &&
            (best == MOST || problem.buffers[i].size_bytes > problem.buffers[best].size_bytes))
            best = i;
    return best;
}

static void bump_reuses_nothing(void **state)
{
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        uint64_t expected[MOST] = {0}, top = 0;

        case_draw(&problem, &seed, round % MOST, 20, 100, WITH_ALIGNMENTS | WITH_GAPS);
        for (size_t i = 0; i < problem.count; i++) {
            expected[i] = spw_round_up(top, problem.buffers[i].alignment_bytes);
            top = is_loose(i) ? expected[i] + problem.buffers[i].size_bytes : top;
        }
        assert_offsets(SPW_LAYOUT_BUMP, expected);
    }
}

static void groups_are_joined_as_they_are_freed(void **state)
{
    for (uint64_t round = 0, seed = 2; round < 500; round++) {
        uint64_t expected[MOST] = {0}, group_bytes[MOST] = {0};
        size_t group_of[MOST] = {0}, freed[MOST], freed_count = 0, group_count = 0, next;
        bool done[MOST] = {false};

        case_draw(&problem, &seed, round % MOST, 20, 5, 0);
        for (int64_t time = 0; time < 20; time++) {
            for (size_t i = 0; i < problem.count; i++)
                if (done[i] && problem.buffers[i].upper == time)
                    freed[freed_count++] = group_of[i];
            for (; (next = largest(done, time)) < MOST; done[next] = true) {
                size_t group = group_of[next] = freed_count ? freed[--freed_count] : group_count++;

                group_bytes[group] = spw_max(group_bytes[group], problem.buffers[next].size_bytes);
            }
        }
        for (size_t i = 0; i < problem.count; i++)
            for (size_t group = 0; group < group_of[i]; group++)
                expected[i] += group_bytes[group];
        assert_offsets(SPW_LAYOUT_GROUPS, expected);
    }
}

static void greedy_takes_the_lowest_gap(void **state)
{
    for (uint64_t round = 0, seed = 3; round < 1000; round++) {
        uint64_t expected[MOST] = {0};
        bool done[MOST] = {false};

        case_draw(&problem, &seed, round % (MOST - 1), 40, 9, round % WITH_ANY);
        for (size_t i = 0; i < problem.count; i++)
            if ((done[i] = problem.buffers[i].offset_kind == SPW_OFFSET_FIXED))
                expected[i] = problem.buffers[i].offset_bytes;
        for (size_t next; (next = largest(done, -1)) < MOST; done[next] = true) {
            const struct spw_layout_buffer *buffer = &problem.buffers[next];

            for (size_t i = 0; i < problem.count; i++) {
                if (done[i] &&
                    model_overlap(buffer, expected[next], &problem.buffers[i], expected[i])) {
                    expected[next] += buffer->alignment_bytes;
                    i = SIZE_MAX;
                }
            }
        }
        assert_offsets(SPW_LAYOUT_GREEDY, expected);
    }
}

static void every_algorithm_honours_every_feature(void **state)
{
    for (uint64_t round = 0, seed = 4; round < 4 * WITH_ANY; round++) {
        struct spw_layout_goal goal = {.algorithm = round / WITH_ANY, .work_limit = 10};
        struct spw_layout_result result;

        case_draw(&problem, &seed, 100, 50, 1000, round % WITH_ANY);
        assert_ok(case_solve(&problem, goal, &result));
        assert_int_equal(result.lower_bound_bytes, model_peak(&problem));
    }
}

static void the_published_heights_are_met(void **state)
{
    static const struct {
        const char *name;
        uint64_t groups_bytes, greedy_bytes;
    } known[] = {
        {"A.1048576", 4552704, 1352704},
        {"K.1048576", 12198912, 1352704},
        {"resnet50", 2740311172, 1525214892},
    };

    for (size_t i = 0; i < SPW_COUNT(known); i++) {
        struct spw_layout_goal goal = {.algorithm = SPW_LAYOUT_GROUPS};
        struct spw_layout_result result;

        case_read(&problem, known[i].name);
        assert_ok(case_solve(&problem, goal, &result));
        assert_int_equal(result.height_bytes, known[i].groups_bytes);
        goal.algorithm = SPW_LAYOUT_GREEDY;
        assert_ok(case_solve(&problem, goal, &result));
        assert_int_equal(result.height_bytes, known[i].greedy_bytes);
    }
}

static bool overlap(size_t a, size_t b)
{
    return a != b && problem.offsets[a] != SPW_NO_OFFSET && problem.offsets[b] != SPW_NO_OFFSET &&
           model_overlap(&problem.buffers[a], problem.offsets[a], &problem.buffers[b],
                         problem.offsets[b]);
}

static void the_verifier_sees_what_all_pairs_do(void **state)
{
    size_t caught = 0;

    for (uint64_t round = 0, seed = 5; round < 2000; round++) {
        struct spw_layout_result result;
        size_t moved = random_below(&seed, MOST), culprits[2];
        bool overlaps = false;

        case_draw(&problem, &seed, MOST, 30, 6, round % 2 ? WITH_WINDOWS : 0);
        assert_ok(case_solve(&problem, (struct spw_layout_goal){.algorithm = SPW_LAYOUT_GREEDY},
                             &result));
        problem.offsets[moved] = spw_excess(problem.offsets[moved] + random_below(&seed, 3), 1);
        problem.offsets[random_below(&seed, MOST)] = SPW_NO_OFFSET;
        for (size_t i = 0; i < MOST; i++)
            overlaps |= overlap(moved, i);

        spw_layout *layout = case_declare(&problem);
        assert_int_equal(spw_layout_verify(layout, problem.offsets, culprits),
                         overlaps ? -EINVAL : 0);
        assert_true(!overlaps || (culprits[0] < culprits[1] && overlap(culprits[0], culprits[1])));
        caught += overlaps;
        spw_layout_destroy(layout);
    }
    assert_in_range(caught, 500, 1500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bump_reuses_nothing),
        cmocka_unit_test(groups_are_joined_as_they_are_freed),
        cmocka_unit_test(greedy_takes_the_lowest_gap),
        cmocka_unit_test(every_algorithm_honours_every_feature),
        cmocka_unit_test(the_published_heights_are_met),
        cmocka_unit_test(the_verifier_sees_what_all_pairs_do),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
