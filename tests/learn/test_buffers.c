/* What each frame has for itself, what frames share, and how they take turns. */
#include <pthread.h>
#include <sched.h>

#include "learn/script.h"

enum { RACERS = 6 };

static uint64_t buffer_bytes(const struct stage *stage)
{
    return pool_statistic(stage, "holder.spillway.frame_buffers.requested_bytes");
}

static void each_frame_has_one_contiguous_buffer_from_the_same_plan(void **state)
{
    struct actor *first = solo_open(ON_EMULATED, ""), *second = actor_open(first->stage, 1);
    uint64_t size_bytes;

    play(first, "a=65536; b=1024 i=1024");
    assert_int_equal(play(second, "a=65536; b=1024 i=1024"), 0);
    play(first, "a=65536; b=1024 i=1024");
    assert_int_equal(pool_statistic(first->stage, "pool.blocks"), 2);

    char *start = address_of(first, 'a');
    for (const char *key = "bi"; *key; key++) {
        assert_int_equal(address_of(first, *key) - address_of(first, 'a'),
                         address_of(second, *key) - address_of(second, 'a'));
        start = address_of(first, *key) < start ? address_of(first, *key) : start;
    }
    assert_ok(spw_pool_block_size(first->stage->pool, start, &size_bytes, NULL));
    assert_int_equal(size_bytes, 65536 + 2048);
    actor_close(second);
    assert_int_equal(pool_statistic(first->stage, "pool.blocks"), 1);
    solo_close(first);
}

static void a_buffer_can_go_back_between_iterations(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "program.keep_buffer=false");

    play(actor, "a=65536");
    for (int abandons = 0; abandons < 2; abandons++) {
        assert_ok(actor_begin(actor));
        assert_ok(script_run_steps(actor, "a=65536"));
        assert_int_equal(buffer_bytes(actor->stage), 65536);
        assert_ok(abandons ? actor_abandon(actor) : actor_end(actor));
        assert_int_equal(pool_statistic(actor->stage, "pool.blocks"), 0);
    }
    solo_close(actor);
}

static void a_frame_waits_for_a_buffer_that_will_come_back(void **state)
{
    struct actor *first = solo_open(ON_HOST, "program.keep_buffer=false pool.size=1M");
    struct actor *second = actor_open(first->stage, 1);

    play(first, "a=300000 b=300000");
    assert_ok(actor_begin(first));
    assert_ok(script_run_steps(first, "a=300000"));
    assert_ok(actor_begin(second));
    assert_fails(script_begin_step(second, &(const char *){"a=300000"}, SPW_NS_PER_MS), -ETIMEDOUT,
                 "the frame's buffer");
    assert_ok(actor_end(first));
    assert_ok(script_run_steps(second, "a=300000"));
    assert_int_equal(settled_number(first->stage, "plan.overflows"), 0);
    actor_close(second);
    solo_close(first);
}

static void a_frame_does_without_a_buffer_that_will_not(void **state)
{
    struct actor *first = solo_open(ON_HOST, "pool.size=1M"), *second = actor_open(first->stage, 1);

    play(first, "a=600000");
    play(first, "a=600000");
    play(second, "a=1000; a-");
    assert_int_equal(settled_number(first->stage, "plan.unbuffered_iterations"), 1);
    actor_close(second);
    solo_close(first);
}

struct racer {
    struct actor *actor;
    pthread_barrier_t *start;
    const char *script;
    int iterations, status;
};

static void *race(void *argument)
{
    struct racer *racer = argument;

    pthread_barrier_wait(racer->start);
    for (int i = 0; !racer->status && i < racer->iterations; i++) {
        racer->status = script_run(racer->actor, racer->script);
        sched_yield();
    }
    return NULL;
}

/* Gives how many different addresses they found w at. */
static int run_race(struct stage *stage, const char *script, int iterations)
{
    struct racer racers[RACERS];
    pthread_t threads[RACERS];
    pthread_barrier_t start;
    int addresses = 1;

    pthread_barrier_init(&start, NULL, RACERS);
    for (int i = 0; i < RACERS; i++) {
        racers[i] = (struct racer){actor_open(stage, i), &start, script, .iterations = iterations};
        assert_int_equal(pthread_create(&threads[i], NULL, race, &racers[i]), 0);
    }
    for (int i = 0; i < RACERS; i++) {
        pthread_join(threads[i], NULL);
        addresses += address_of(racers[i].actor, 'w') != address_of(racers[0].actor, 'w');
    }
    for (int i = 0; i < RACERS; i++) {
        assert_ok(racers[i].status);
        actor_close(racers[i].actor);
    }
    pthread_barrier_destroy(&start);
    return addresses;
}

/* Two frames that each took an a from the pool would wait for one another's for ever. */
static void take_turns(enum site site, int iterations)
{
    static const char script[] = "a=12288; a- b=12288 c=12288";
    struct actor *actor = solo_open(site, "program.keep_buffer=false pool.size=40K");

    play(actor, "%s", script);
    run_race(actor->stage, script, iterations);
    assert_int_equal(settled_number(actor->stage, "plan.unbuffered_iterations"), 0);
    assert_int_equal(settled_number(actor->stage, "plan.overflows"), 0);
    solo_close(actor);
}

static void more_frames_than_fit_take_turns(void **state)
{
    take_turns(ON_HOST, SANITIZED ? 200 : 1000);
}

static void they_also_wait_for_a_buffer_that_is_still_on_a_stream(void **state)
{
    plug_in_gpu(0, 100);
    take_turns(ON_GPU, 8);
}

static void race_for_consts(enum site site)
{
    struct stage stage = stage_open(site, "%s", "");

    assert_int_equal(run_race(&stage, "w=200000; v=70000 w", 2), 1);
    assert_int_equal(settled_number(&stage, "program.const_bytes"), 270000);
    assert_int_equal(pool_statistic(&stage, "pool.allocations"), 2);
    stage_close(&stage);
}

static void racing_frames_load_a_const_tensor_once(void **state)
{
    for (int i = 0; i < 5; i++)
        race_for_consts(ON_HOST);
}

static void no_stream_reads_a_const_tensor_before_another_has_loaded_it(void **state)
{
    for (uint64_t seed = 0; seed < 5; seed++) {
        plug_in_gpu(seed, 2000);
        race_for_consts(ON_GPU);
    }
}

static void *load_const(void *actor)
{
    return (void *)(intptr_t)script_run(actor, "w=200000");
}

static void a_frame_can_give_up_on_a_const_tensor_that_another_seeks_room_for(void **state)
{
    struct actor *first = solo_open(ON_HOST, "pool.size=1M pool.region_size=1M");
    struct actor *second = actor_open(first->stage, 1);
    void *ballast, *status;
    pthread_t thread;

    assert_ok(spw_pool_allocate(first->stage->pool, 900000, NULL, &ballast));
    assert_int_equal(pthread_create(&thread, NULL, load_const, first), 0);
    while (!pool_statistic(first->stage, "pool.waiting"))
        sched_yield();
    assert_ok(actor_begin(second));
    assert_fails(script_begin_step(second, &(const char *){"w=200000"}, 0), -ETIMEDOUT,
                 "'w': timed out while another frame waits");
    assert_ok(spw_pool_free(first->stage->pool, ballast));
    assert_ok(script_run_steps(second, "w=200000"));
    pthread_join(thread, &status);
    assert_null(status);
    actor_close(second);
    solo_close(first);
}

static void state_is_each_frames_own_and_keeps_its_bytes_as_it_grows(void **state)
{
    struct actor *first = solo_open(ON_HOST, ""), *second = actor_open(first->stage, 1);

    for (int size = 100; size < 100000; size += size / 8) {
        play(first, "s=%d* t=%d*", size, 2 * size);
        play(second, "s=%d*; t=100", size);
    }
    assert_int_equal(pool_statistic(first->stage, "pool.blocks"), 4);
    actor_close(second);
    assert_int_equal(pool_statistic(first->stage, "pool.blocks"), 2);
    solo_close(first);
}

static void zeroing_hides_what_was_there_before(void **state)
{
    for (int zeroes = 0; zeroes < 2; zeroes++) {
        struct actor *actor = solo_open(ON_HOST, zeroes ? "program.zero=true" : "");

        for (int i = 0; i < 3; i++) {
            actor->expects_zeros = i == 2;
            play(actor, "a=1000-; b=1000- y=1000 c=1000?");
        }
        assert_int_equal(wrong_reads != 0, !zeroes);
        wrong_reads = 0;
        solo_close(actor);
    }
}

static void an_iteration_can_be_abandoned_anywhere_and_teaches_nothing(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");

    play(actor, "a=1024 s=100");
    play(actor, "a=1024 s=100");
    for (int calls = 0; calls <= 8; calls++) {
        const char *script = "a=1024 i=500; a- b=9000 c=10<b; y=700 d=300? s*; z=10<i";

        assert_ok(actor_begin(actor));
        for (int i = 0; i < calls; i++)
            assert_ok(i % 2 ? actor_end_step(actor) : script_begin_step(actor, &script, 0));
        assert_ok(actor_abandon(actor));
        assert_ok(actor_abandon(actor));
        assert_int_equal(pool_statistic(actor->stage, "pool.blocks"), 2);
    }
    assert_int_equal(play(actor, "a=1024 s"), 0);
    assert_int_equal(settled_number(actor->stage, "plan.replans"), 0);
    solo_close(actor);
}

static void a_step_that_finds_no_room_can_be_tried_again(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "pool.size=1M pool.region_size=1M");
    void *ballast;

    assert_ok(spw_pool_allocate(actor->stage->pool, 700000, NULL, &ballast));
    assert_ok(actor_begin(actor));
    assert_fails(script_begin_step(actor, &(const char *){"a=100000 b=400000"}, 0), -ETIMEDOUT,
                 "'b': the host pool has no room");
    assert_fails(script_run_steps(actor, "a=100000 b=2000000"), -E2BIG, "'b'");
    assert_int_equal(pool_statistic(actor->stage, "pool.blocks"), 1);
    assert_ok(spw_pool_free(actor->stage->pool, ballast));
    assert_ok(script_run_steps(actor, "a=100000 b=400000; a b"));
    solo_close(actor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_frame_has_one_contiguous_buffer_from_the_same_plan),
        cmocka_unit_test(a_buffer_can_go_back_between_iterations),
        cmocka_unit_test(a_frame_waits_for_a_buffer_that_will_come_back),
        cmocka_unit_test(a_frame_does_without_a_buffer_that_will_not),
        cmocka_unit_test(more_frames_than_fit_take_turns),
        cmocka_unit_test(they_also_wait_for_a_buffer_that_is_still_on_a_stream),
        cmocka_unit_test(racing_frames_load_a_const_tensor_once),
        cmocka_unit_test(no_stream_reads_a_const_tensor_before_another_has_loaded_it),
        cmocka_unit_test(a_frame_can_give_up_on_a_const_tensor_that_another_seeks_room_for),
        cmocka_unit_test(state_is_each_frames_own_and_keeps_its_bytes_as_it_grows),
        cmocka_unit_test(zeroing_hides_what_was_there_before),
        cmocka_unit_test(an_iteration_can_be_abandoned_anywhere_and_teaches_nothing),
        cmocka_unit_test(a_step_that_finds_no_room_can_be_tried_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
