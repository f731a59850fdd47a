/* What a plan is made of, and how it follows the iterations that are run. */
#include "learn/script.h"

static const char chain[] = "a=%d; a- b=1024; b- c=1024; c-";

static uint64_t number(const struct actor *actor, const char *name)
{
    return settled_number(actor->stage, name);
}

static uint64_t unplanned_bytes(const struct actor *actor)
{
    return pool_statistic(actor->stage, "holder.spillway.unplanned_tensors.requested_bytes");
}

static void the_first_iteration_is_from_the_pool_and_the_second_replays(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");

    for (uint64_t iteration = 1; iteration <= 2; iteration++) {
        assert_ok(actor_begin(actor));
        assert_ok(script_run_steps(actor, "a=1024; a- b=2048; b c=1024"));
        assert_int_equal(unplanned_bytes(actor), iteration == 1 ? 3072 : 0);
        assert_int_equal(pool_statistic(actor->stage, "pool.blocks"), iteration == 1 ? 2 : 1);
        assert_ok(actor_end(actor));
    }
    assert_ptr_equal(address_of(actor, 'a'), address_of(actor, 'c'));
    assert_int_equal(number(actor, "plan.overflows"), 0);
    assert_int_equal(number(actor, "plan.replans"), 0);
    solo_close(actor);
}

static void statistics_describe_the_plan(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");

    assert_int_equal(number(actor, "plan.height_bytes"), 0);
    play(actor, "w=700 a=1000; a- b=2048; b c=1024 s=100; b- c- y=300");
    assert_int_equal(number(actor, "program.tensors"), 6);
    assert_int_equal(number(actor, "program.iterations"), 1);
    assert_int_equal(number(actor, "program.const_bytes"), 700);
    assert_int_equal(number(actor, "plan.height_bytes"), 3072);
    assert_int_equal(number(actor, "plan.lower_bound_bytes"), 3072);
    assert_int_equal(number(actor, "plan.tensors"), 3);
    assert_int_equal(number(actor, "plan.sharing_tensors"), 2);
    assert_int_equal(number(actor, "plan.output_bytes"), 512);
    assert_int_equal(number(actor, "plan.unbuffered_iterations"), 0);
    assert_int_equal(number(actor, "plan.frozen"), 0);
    solo_close(actor);
}

static void each_tensor_is_planned_at_the_largest_size_seen(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");

    play(actor, "a=4096 b=1024");
    assert_int_equal(play(actor, "a=1024 b=8192"), 1);
    assert_int_equal(number(actor, "plan.height_bytes"), 4096 + 8192);
    assert_int_equal(play(actor, "a=4096 b=8192") + play(actor, "a=1 b=1"), 0);
    assert_int_equal(number(actor, "plan.replans"), 1);
    solo_close(actor);
}

static void a_new_plan_is_adopted_only_between_iterations(void **state)
{
    struct actor *actor = solo_open(ON_HOST, ""), *other = actor_open(actor->stage, 1);

    play(actor, "a=1024; b=1024");
    assert_ok(actor_begin(actor));
    assert_ok(script_run_steps(actor, "a=1024"));
    assert_int_equal(play(other, "a=1024; b=4096"), 1);
    assert_int_equal(number(actor, "plan.height_bytes"), 5120);

    assert_ok(script_run_steps(actor, "a b=4096"));
    assert_int_equal(unplanned_bytes(actor), 4096);
    assert_ok(actor_end(actor));
    assert_int_equal(unplanned_bytes(actor), 0);
    assert_int_equal(play(actor, "a=1024; b=4096"), 0);
    assert_int_equal(number(actor, "plan.replans"), 1);
    actor_close(other);
    solo_close(actor);
}

static void an_outlier_is_forgotten_after_exactly_the_configured_run(void **state)
{
    enum { RUN = 40 };

    for (int before = 1; before < RUN + 5; before++) {
        struct actor *actor = solo_open(ON_HOST, "program.shrink_after=40");

        for (int i = 0; i < before; i++)
            assert_ok(script_run(actor, "a=2048"));
        play(actor, "a=65536");
        for (int i = 1; i < RUN; i++)
            assert_ok(script_run(actor, i == 7 ? "a=4096" : "a=2048"));
        assert_int_equal(number(actor, "plan.height_bytes"), 65536);
        play(actor, "a=2048");
        assert_int_equal(number(actor, "plan.height_bytes"), 4096);
        play(actor, "a=2048");
        assert_int_equal(
            pool_statistic(actor->stage, "holder.spillway.frame_buffers.requested_bytes"), 4096);
        solo_close(actor);
    }
}

static void a_large_iteration_starts_the_run_again(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "program.shrink_after=4");

    for (int i = 0; i < 30; i++)
        assert_int_equal(play(actor, chain, i % 4 ? 1024 : 65536), 0);
    assert_int_equal(number(actor, "plan.replans"), 0);
    solo_close(actor);
}

static void nothing_shrinks_with_a_run_of_0(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "program.shrink_after=0");

    play(actor, "a=65536");
    for (int i = 0; i < 1000; i++)
        assert_ok(script_run(actor, "a=1"));
    assert_int_equal(number(actor, "plan.height_bytes"), 65536);
    solo_close(actor);
}

static void a_late_release_is_forgotten_too(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "program.shrink_after=5");

    play(actor, "a=1024; b=1024");
    for (int i = 0; i < 5; i++) {
        assert_int_equal(number(actor, "plan.height_bytes"), 2048);
        play(actor, "a=1024-; b=1024");
    }
    assert_int_equal(number(actor, "plan.height_bytes"), 1024);
    solo_close(actor);
}

static void shapes_that_take_turns_replan_ever_more_rarely(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "program.shrink_after=4");

    for (int i = 0; i < 1024; i++)
        play(actor, i % 2 ? "a=1024; b=1024-; a- c=1024" : "a=1024-; b=1024; b- c=1024");
    assert_in_range(number(actor, "plan.replans"), 1, 2 * 8 + 1);
    solo_close(actor);
}

static void a_size_that_creeps_up_is_given_room_ahead(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");

    for (int i = 0; i < 200; i++)
        play(actor, "a=%d", 50000 + 256 * i);
    assert_in_range(number(actor, "plan.replans"), 4, 30);
    solo_close(actor);
}

static void a_tensor_that_never_materialises_costs_nothing(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "program.shrink_after=3");

    play(actor, "a=0 i=0 y=0; a- b=1024");
    assert_int_equal(play(actor, "a=0 i=0 y=0; a- b=1024"), 0);
    assert_int_equal(pool_statistic(actor->stage, "pool.allocated_bytes"), 1024);
    assert_int_equal(number(actor, "plan.tensors"), 1);

    assert_int_equal(play(actor, "a=4096 y=4096; a- b=1024"), 2);
    for (int i = 0; i < 4; i++)
        play(actor, "b=1024");
    assert_int_equal(pool_statistic(actor->stage, "pool.allocated_bytes"), 1024);
    solo_close(actor);
}

static void an_unmanaged_tensor_is_never_planned_and_goes_with_the_iteration(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");

    for (int i = 0; i < 3; i++) {
        assert_ok(actor_begin(actor));
        assert_ok(script_run_steps(actor, "a=65536? i=4096? b=1024; a i b-"));
        assert_int_equal(unplanned_bytes(actor), 65536 + 4096);
        assert_ok(actor_end(actor));
        assert_int_equal(unplanned_bytes(actor), 0);
    }
    assert_int_equal(number(actor, "plan.height_bytes"), 1024);
    assert_int_equal(number(actor, "plan.overflows") + number(actor, "plan.replans"), 0);
    solo_close(actor);
}

static void a_view_or_a_result_in_place_extends_its_sources_life(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");

    for (int i = 0; i < 2; i++)
        play(actor, "a=1024; a- b=100<a+256*; b- c=50<b+1; d=1024; c- d-; e=2048");
    assert_ptr_equal(address_of(actor, 'c'), address_of(actor, 'a') + 257);
    assert_int_equal(number(actor, "plan.tensors"), 3);
    assert_int_equal(number(actor, "plan.height_bytes"), 2048);
    assert_int_equal(number(actor, "plan.overflows"), 0);
    solo_close(actor);
}

static void a_stricter_alignment_is_an_overflow_and_is_learned(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");

    play(actor, "a=256 b=256 y=256");
    assert_int_equal(play(actor, "a=256 b=256@65536 y=256@8192"), 2);
    assert_int_equal(play(actor, "a=256 b=256@65536 y=256@8192"), 0);
    solo_close(actor);
}

/* Storage groups cannot put two small tensors where a large one was. */
static void each_algorithm_lays_the_tensors_out_its_own_way(void **state)
{
    static const struct {
        const char *setting;
        uint64_t size_bytes, sharing_count;
    } cases[] = {{"program.layout=auto", 8192, 3},
                 {"program.layout=greedy", 8192, 3},
                 {"program.layout=groups", 12288, 2},
                 {"program.layout=bump", 16384, 0}};

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        struct actor *actor = solo_open(ON_HOST, cases[i].setting);
        spw_program *planned = make_program("tensor a 8192 temp\ntensor b 4096 temp\n"
                                            "tensor c 4096 temp\nstep f 0 w=a\nstep g 0 w=b,c\n");

        play(actor, "a=8192-; b=4096 c=4096");
        assert_int_equal(play(actor, "a=8192-; b=4096 c=4096"), 0);
        assert_ok(spw_program_plan(planned, actor->stage->manager, NULL));
        assert_int_equal(number(actor, "plan.height_bytes"), cases[i].size_bytes);
        assert_int_equal(number(actor, "plan.sharing_tensors"), cases[i].sharing_count);
        assert_int_equal(program_number(planned, "plan.height_bytes"), cases[i].size_bytes);
        assert_int_equal(program_number(planned, "plan.sharing_tensors"), cases[i].sharing_count);
        spw_program_destroy(planned);
        solo_close(actor);
    }
}

/* The frame's own plan still has the room that the program has meanwhile given up. */
static void an_iteration_that_filled_an_older_plan_still_counts(void **state)
{
    struct actor *slow = solo_open(ON_HOST, "program.shrink_after=3");
    struct actor *quick = actor_open(slow->stage, 1);

    play(slow, "a=65536");
    assert_ok(actor_begin(slow));
    for (int i = 0; i < 3; i++)
        play(quick, "a=1024");
    assert_int_equal(number(slow, "plan.height_bytes"), 1024);
    assert_ok(script_run_steps(slow, "a=65536"));
    assert_ok(actor_end(slow));
    assert_int_equal(number(slow, "plan.height_bytes"), 65536);
    actor_close(quick);
    solo_close(slow);
}

static void a_frozen_plan_never_changes_and_nothing_in_it_moves(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "program.shrink_after=2 program.keep_buffer=false");
    char *addresses[KEYS];

    assert_fails(spw_program_freeze(actor->stage->program, 0), -ENODATA, "no plan to freeze");
    play(actor, "a=65536 s=100 w=100; a- b=1024 y=1024");
    assert_ok(spw_program_freeze(actor->stage->program, PATIENCE_NS));
    play(actor, "a=65536 s w; a- b=1024 y=1024");
    memcpy(addresses, actor->addresses, sizeof addresses);
    for (int i = 0; i < 6; i++) {
        assert_int_equal(play(actor, "a=100000; a- b=1024 y=4096"), 2);
        assert_int_equal(play(actor, "a=1 s* w; a- b=1 y=1") + play(actor, "a=1 s w"), 0);
        assert_memory_equal(addresses, actor->addresses, sizeof addresses);
    }
    assert_int_equal(number(actor, "plan.replans"), 0);
    assert_int_equal(number(actor, "plan.frozen"), 1);
    assert_fails(script_run(actor, "s=4096"), -E2BIG, "because the plan is frozen");
    solo_close(actor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_iteration_is_from_the_pool_and_the_second_replays),
        cmocka_unit_test(statistics_describe_the_plan),
        cmocka_unit_test(each_tensor_is_planned_at_the_largest_size_seen),
        cmocka_unit_test(a_new_plan_is_adopted_only_between_iterations),
        cmocka_unit_test(an_outlier_is_forgotten_after_exactly_the_configured_run),
        cmocka_unit_test(a_large_iteration_starts_the_run_again),
        cmocka_unit_test(nothing_shrinks_with_a_run_of_0),
        cmocka_unit_test(a_late_release_is_forgotten_too),
        cmocka_unit_test(shapes_that_take_turns_replan_ever_more_rarely),
        cmocka_unit_test(a_size_that_creeps_up_is_given_room_ahead),
        cmocka_unit_test(a_tensor_that_never_materialises_costs_nothing),
        cmocka_unit_test(an_unmanaged_tensor_is_never_planned_and_goes_with_the_iteration),
        cmocka_unit_test(a_view_or_a_result_in_place_extends_its_sources_life),
        cmocka_unit_test(a_stricter_alignment_is_an_overflow_and_is_learned),
        cmocka_unit_test(each_algorithm_lays_the_tensors_out_its_own_way),
        cmocka_unit_test(an_iteration_that_filled_an_older_plan_still_counts),
        cmocka_unit_test(a_frozen_plan_never_changes_and_nothing_in_it_moves),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
