/* doubles: support/slow_mover */
/* Outputs of programs that learn: held, aliased, or left to the caller. */
#include <pthread.h>
#include <unistd.h>

#include "learn/keepsake.h"
#include "learn/script.h"
#include "support/slow_mover.h"

static void a_held_output_is_handed_over_in_place_and_never_overwritten(void **state)
{
    struct actor *actor = solo_open(ON_EMULATED, "");
    struct spw_output_info info = {.struct_size = sizeof info};
    struct keepsake kept[4];

    for (size_t i = 0; i < SPW_COUNT(kept); i++) {
        play(actor, "a=1000; a- y=70000");
        assert_ok(keepsake_hold(actor, 'y', &kept[i]));
        assert_ptr_equal(keepsake_data(&kept[i]), address_of(actor, 'y'));
    }
    assert_ok(spw_output_describe(kept[0].output, &info));
    assert_int_equal(info.tier, SPW_TIER_DEVICE);
    for (size_t i = 0; i < SPW_COUNT(kept); i++)
        assert_ok(keepsake_release(&kept[i], &actor->worker));

    uint64_t allocations = pool_statistic(actor->stage, "pool.allocations");
    play(actor, "a=1000; a- y=70000");
    assert_int_equal(pool_statistic(actor->stage, "pool.allocations"), allocations);
    assert_int_equal(pool_statistic(actor->stage, "pool.blocks"), 2);
    solo_close(actor);
}

/* The source is planned as one that dies, until an iteration makes an output of it. */
static void an_output_keeps_the_input_temp_or_const_that_it_aliases(void **state)
{
    for (const char *source = "iawz"; *source; source++) {
        struct actor *actor = solo_open(ON_HOST, "program.check=true");
        struct keepsake kept[3];

        play(actor, "i=1000 a=1000 w=1000 z=1000; i- a- z-; b=3000");
        for (size_t i = 0; i < SPW_COUNT(kept); i++) {
            play(actor, "i=1000 a=1000 w z=1000; i- a- z- y=500<%c+8; b=3000", *source);
            assert_ok(keepsake_hold(actor, 'y', &kept[i]));
            assert_ptr_equal(keepsake_data(&kept[i]), address_of(actor, *source) + 8);
        }
        assert_int_equal(play(actor, "i=1000 a=1000 w z=1000; i- a- z-; b=3000"), 0);
        assert_ok(spw_frame_begin(actor->frame));
        spw_frame_close(actor->frame);
        actor->frame = NULL;
        spw_program_destroy(actor->stage->program);
        actor->stage->program = NULL;
        for (size_t i = 0; i < SPW_COUNT(kept); i++)
            assert_ok(keepsake_release(&kept[i], &actor->worker));
        solo_close(actor);
    }
}

static void an_output_outlasts_its_frame_program_pool_and_manager(void **state)
{
    struct stage stage = stage_open(ON_EMULATED, "%s", "");
    struct actor *actor = actor_open(&stage, 0);
    struct keepsake kept[3];

    play(actor, "w=1000 x=100<w y=200000 z=0");
    for (int i = 0; i < 3; i++)
        assert_ok(keepsake_hold(actor, "xyz"[i], &kept[i]));
    assert_null(keepsake_data(&kept[2]));
    spw_manager_close(stage.manager);
    assert_ok(spw_pool_close(stage.pool));
    spw_program_destroy(stage.program);
    assert_ok(script_run(actor, "w x=100<w y=200000"));
    actor_close(actor);
    for (int i = 0; i < 3; i++)
        assert_ok(keepsake_release(&kept[i], &(struct worker){0}));
    assert_int_equal(wrong_reads, 0);
}

static void a_frozen_frame_keeps_its_address_and_hands_over_a_copy(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");
    struct keepsake before, after;

    play(actor, "y=1000");
    play(actor, "y=1000");
    assert_ok(keepsake_hold(actor, 'y', &before));
    assert_ok(spw_program_freeze(actor->stage->program, PATIENCE_NS));
    play(actor, "y=1000");
    char *address = address_of(actor, 'y');
    assert_ok(keepsake_hold(actor, 'y', &after));
    assert_ptr_not_equal(keepsake_data(&after), address);
    play(actor, "y=1000");
    assert_ptr_equal(address_of(actor, 'y'), address);
    assert_ok(keepsake_release(&before, &actor->worker));
    assert_ok(keepsake_release(&after, &actor->worker));
    solo_close(actor);
}

static void only_a_live_output_can_be_held_and_only_between_iterations(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");
    spw_frame *frame = actor->frame;
    spw_output *output;
    char bytes[100];

    play(actor, "a=100 s=100 x=100- y=100");
    assert_fails(spw_output_hold(frame, handle_of(actor, 'x'), 0, &output), -ENODATA, "not live");
    assert_fails(spw_output_hold(frame, handle_of(actor, 's'), 0, &output), -EINVAL,
                 "'s' is not an output");
    assert_fails(spw_output_hold(frame, 77, 0, &output), -EINVAL, "not a tensor of");
    assert_fails(spw_output_hold(frame, handle_of(actor, 'y'), 0, NULL), -EINVAL, "NULL");

    assert_ok(spw_output_hold(frame, handle_of(actor, 'y'), 0, &output));
    assert_fails(spw_output_read(output, 0, bytes, 101, 0), -EINVAL,
                 "end past the 100 bytes of 'y'");
    assert_fails(spw_output_read(output, 0, bytes, 50, 0), -EINVAL, "not whole units");
    assert_fails(spw_output_read(output, 0, NULL, 100, 0), -EINVAL, "NULL");
    assert_fails(spw_output_describe(output, &(struct spw_output_info){0}), -EINVAL, "struct_size");
    spw_output_release(output, NULL);
    spw_output_release(NULL, NULL);

    assert_ok(actor_begin(actor));
    assert_ok(script_run_steps(actor, "y=100"));
    assert_fails(spw_output_hold(frame, handle_of(actor, 'y'), 0, &output), -EINVAL, "not allowed");
    assert_ok(actor_abandon(actor));
    assert_fails(spw_output_hold(frame, handle_of(actor, 'y'), 0, &output), -ENODATA, "not live");
    solo_close(actor);
}

static void unmanaged_outputs_are_the_callers_to_free_or_to_leak(void **state)
{
    struct stage stage = stage_open(ON_HOST, "program.manage_outputs=false");
    struct actor *actor = actor_open(&stage, 0);
    spw_output *output;

    play(actor, "x=1000- y=1000");
    char *first = address_of(actor, 'y');
    assert_fails(spw_output_hold(actor->frame, handle_of(actor, 'y'), 0, &output), -EINVAL,
                 "the caller's already");
    assert_int_equal(play(actor, "x=1000- y=1000"), 0);
    assert_ptr_not_equal(address_of(actor, 'y'), first);
    assert_ok(spw_pool_free(stage.pool, first));

    assert_ok(actor_begin(actor));
    assert_ok(script_run_steps(actor, "y=1000"));
    assert_ok(actor_abandon(actor));
    assert_int_equal(pool_statistic(&stage, "pool.blocks"), 1);
    actor_close(actor);
    spw_program_destroy(stage.program);
    assert_fails(spw_pool_close(stage.pool), -EBUSY, "spillway.unmanaged_outputs");
    spw_manager_close(stage.manager);
}

static void *free_mover_soon(void *argument)
{
    usleep(20000);
    slow_mover_hold(false);
    return NULL;
}

/* The copy that is left behind would fault, were the region gone by the time that it starts. */
static void a_read_that_timed_out_keeps_its_memory_until_the_copy_is_over(void **state)
{
    static char bytes[100000];

    for (int is_held = 0; is_held < 2; is_held++) {
        slow_mover_start(0, 0);
        struct actor *actor = solo_open(ON_EMULATED, "");
        spw_output *output = NULL;
        pthread_t thread;

        play(actor, "y=100000");
        if (is_held)
            assert_ok(spw_output_hold(actor->frame, handle_of(actor, 'y'), 0, &output));
        slow_mover_hold(true);
        assert_int_equal(pthread_create(&thread, NULL, free_mover_soon, NULL), 0);
        int status = is_held ? spw_output_read(output, 0, bytes, sizeof bytes, 0)
                             : spw_frame_read(actor->frame, handle_of(actor, 'y'), 0, bytes,
                                              sizeof bytes, 0);
        assert_true(status == -ETIMEDOUT || !status);
        assert_ok(actor_release(actor, 'y'));
        spw_output_release(output, NULL);
        assert_ok(spw_pool_trim(actor->stage->pool));
        assert_int_equal(pool_statistic(actor->stage, "pool.regions"), 0);
        pthread_join(thread, NULL);
        solo_close(actor);
        slow_mover_stop();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_held_output_is_handed_over_in_place_and_never_overwritten),
        cmocka_unit_test(an_output_keeps_the_input_temp_or_const_that_it_aliases),
        cmocka_unit_test(an_output_outlasts_its_frame_program_pool_and_manager),
        cmocka_unit_test(a_frozen_frame_keeps_its_address_and_hands_over_a_copy),
        cmocka_unit_test(only_a_live_output_can_be_held_and_only_between_iterations),
        cmocka_unit_test(unmanaged_outputs_are_the_callers_to_free_or_to_leak),
        cmocka_unit_test(a_read_that_timed_out_keeps_its_memory_until_the_copy_is_over),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
