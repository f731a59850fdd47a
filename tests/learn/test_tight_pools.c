/* What a plan sets aside never keeps an iteration from running that would fit without it. */
#include <pthread.h>
#include <sched.h>

#include "learn/script.h"

/* The pool has 8 MiB. */
#define MIB 1048576

static void a_small_output_does_not_take_an_outliers_room(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");
    spw_output *held[20];

    play(actor, "y=%d", 3 * MIB);
    for (size_t i = 0; i < SPW_COUNT(held); i++) {
        assert_int_equal(play(actor, "y=1024"), 0);
        assert_ok(spw_output_hold(actor->frame, handle_of(actor, 'y'), 0, &held[i]));
    }
    assert_int_equal(pool_statistic(actor->stage, "holder.spillway.outputs.requested_bytes"),
                     20 * 1024);
    for (size_t i = 0; i < SPW_COUNT(held); i++)
        spw_output_release(held[i], NULL);
    solo_close(actor);
}

static void an_output_whose_slot_finds_no_room_takes_only_its_size(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "pool.region_size=8M");
    void *block;

    assert_ok(spw_pool_allocate(actor->stage->pool, 2 * MIB, NULL, &block));
    play(actor, "y=%d", 6 * MIB);
    assert_ok(spw_tensor_release(actor->frame, handle_of(actor, 'y')));
    assert_ok(spw_pool_free(actor->stage->pool, block));
    assert_ok(spw_pool_allocate(actor->stage->pool, 4 * MIB, NULL, &block));
    play(actor, "y=%d", 4 * MIB);
    assert_int_equal(pool_statistic(actor->stage, "holder.spillway.outputs.requested_bytes"),
                     4 * MIB);
    assert_ok(spw_pool_free(actor->stage->pool, block));
    solo_close(actor);
}

static void a_buffer_with_nothing_live_makes_way_for_an_overflow(void **state)
{
    struct actor *actor = solo_open(ON_HOST, *state);

    play(actor, "a=%d", 5 * MIB);
    play(actor, "a=%d", 5 * MIB);
    assert_int_equal(play(actor, "a=%d", 6 * MIB), 1);
    assert_int_equal(settled_number(actor->stage, "plan.height_bytes"), 6 * MIB);
    play(actor, "a=%d", 6 * MIB);
    play(actor, "a=%d", 6 * MIB);
    assert_int_equal(settled_number(actor->stage, "plan.overflows"), 1);
    assert_int_equal(settled_number(actor->stage, "plan.unbuffered_iterations"), 1);
    solo_close(actor);
}

static void an_iteration_that_its_own_buffer_stops_runs_when_tried_again(void **state)
{
    struct actor *actor = solo_open(ON_HOST, *state);

    play(actor, "a=%d", 6 * MIB);
    assert_fails(script_run(actor, "a=1024; a b=3145728"), -EAGAIN, "own buffer of 6 MiB");
    assert_ok(actor_abandon(actor));
    assert_int_equal(play(actor, "a=1024; a b=%d", 3 * MIB), 1);
    solo_close(actor);
}

static int count_taken(void *count, enum spw_region_event event, void *start, uint64_t size_bytes)
{
    *(unsigned *)count += event == SPW_REGION_TAKEN;
    return 0;
}

static void a_frame_that_gets_no_buffer_asks_ever_more_seldom(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "pool.region_size=1M");
    unsigned taken_count = 0;
    void *block;

    play(actor, "a=%d", 6 * MIB);
    assert_ok(spw_pool_trim(actor->stage->pool));
    assert_ok(spw_pool_allocate(actor->stage->pool, 4 * MIB, NULL, &block));
    assert_ok(spw_pool_add_visitor(actor->stage->pool, count_taken, &taken_count));
    for (int i = 0; i < 100; i++)
        assert_int_equal(play(actor, "a=100000"), 0);
    assert_in_range(taken_count, 2, 10);
    assert_int_equal(settled_number(actor->stage, "plan.unbuffered_iterations"), 100);
    assert_ok(spw_pool_free(actor->stage->pool, block));
    solo_close(actor);
}

static void *wait_for_block(void *pool)
{
    struct spw_allocation request = {sizeof request, .timeout_ns = PATIENCE_NS};
    void *block;

    spw_pool_allocate(pool, 4 * MIB, &request, &block);
    return block;
}

static void a_frame_that_has_returned_its_buffer_queues_behind_those_who_wait(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "program.keep_buffer=false");
    const char *script = "a=1024";
    pthread_t thread;
    void *block;

    play(actor, "a=%d", 6 * MIB);
    assert_ok(actor_begin(actor));
    assert_ok(script_run_steps(actor, script));
    assert_ok(pthread_create(&thread, NULL, wait_for_block, actor->stage->pool));
    while (!pool_statistic(actor->stage, "pool.waiting"))
        sched_yield();
    assert_ok(actor_end(actor));

    assert_ok(actor_begin(actor));
    int status = script_begin_step(actor, &script, 0);
    assert_true(status == 0 || status == -ETIMEDOUT);
    assert_int_equal(pool_statistic(actor->stage, "holder.spillway.frame_buffers.requested_bytes"),
                     0);
    pthread_join(thread, &block);
    assert_non_null(block);
    assert_ok(actor_abandon(actor));
    assert_ok(spw_pool_free(actor->stage->pool, block));
    solo_close(actor);
}

/* Nobody else could free anything, so waiting would be for good. */
static void a_step_that_can_never_fit_says_so_at_once(void **state)
{
    static const char *const cases[][2] = {
        {"pool.size=1M", "raise pool.size to at least 1572864 bytes, or"},
        {"host.size=1M", "raise host.size to at least 1572864 bytes, or"},
        {"host.size=1280K pool.size=1M",
         "pool.size to at least 1572864 bytes, and host.size to 1572864"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        struct actor *actor = solo_open(ON_HOST, cases[i][0]);
        const char *script = "b=655360 c=262144 d=4096<b+0";

        assert_ok(actor_begin(actor));
        assert_ok(script_run_steps(actor, "s=131072 a=524288"));
        assert_fails(script_begin_step(actor, &script, SPW_FOREVER), -E2BIG,
                     "step 1: it needs 1.50 MiB live at once ('b' 640 KiB, 'a' 512 KiB, "
                     "'c' 256 KiB, 's' 128 KiB), and the pool has at most 1 MiB");
        assert_contains(spw_last_error(), cases[i][1]);
        assert_ok(script_run_steps(actor, "!a c=262144 s"));
        assert_ok(actor_end(actor));
        solo_close(actor);
    }
}

#define KEPT_OR_RETURNED(test)                                   \
    cmocka_unit_test_prestate(test, "program.keep_buffer=true"), \
        cmocka_unit_test_prestate(test, "program.keep_buffer=false")

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_output_does_not_take_an_outliers_room),
        cmocka_unit_test(an_output_whose_slot_finds_no_room_takes_only_its_size),
        KEPT_OR_RETURNED(a_buffer_with_nothing_live_makes_way_for_an_overflow),
        KEPT_OR_RETURNED(an_iteration_that_its_own_buffer_stops_runs_when_tried_again),
        cmocka_unit_test(a_step_that_can_never_fit_says_so_at_once),
        cmocka_unit_test(a_frame_that_gets_no_buffer_asks_ever_more_seldom),
        cmocka_unit_test(a_frame_that_has_returned_its_buffer_queues_behind_those_who_wait),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
