/* doubles: runtime/fickle_planner support/faulty_disk */
/* What a program that records promises, case by case. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "record/player.h"
#include "runtime/fickle_planner.h"
#include "support/counted_heap.h"
#include "support/faulty_disk.h"

#define TIERS "device.size=700K host.size=512K"

enum { WEIGHT_BYTES = 300000, HIDDEN_BYTES = 150000 };
enum { R = SPW_ACCESS_READ, W = SPW_ACCESS_WRITE, RW = R | W, LAST = R | SPW_ACCESS_RELEASE };

#define SIZED(key, how, bytes) ((struct move){key, .access = (how), .size_bytes = (bytes)})
#define LIVE(key, how) SIZED(key, how, 0)

/* 'p' is never released, and no step reads it after the second. */
static void play_layers(struct player *player, const char *weights, uint64_t hidden_bytes)
{
    assert_ok(
        PLAY(player, SIZED('i', LAST, 1000), SIZED('p', W, 70000), SIZED('h', W, hidden_bytes)));
    assert_ok(PLAY(player, LIVE('p', R), SIZED('s', RW, 200000)));
    for (; *weights; weights++) {
        assert_ok(PLAY(player, SIZED(*weights, R, WEIGHT_BYTES), LIVE('h', LAST),
                       SIZED('g', W, hidden_bytes)));
        assert_ok(PLAY(player, LIVE('g', LAST), SIZED('h', W, hidden_bytes)));
    }
}

static void play_iteration(struct player *player, const char *weights, uint64_t hidden_bytes)
{
    player_begin(player);
    play_layers(player, weights, hidden_bytes);
    assert_ok(PLAY(player, LIVE('h', LAST), SIZED('y', W, hidden_bytes)));
    player_end(player);
    assert_ok(player_read_back(player, 'y'));
}

static void iterate(struct player *player, const char *weights, uint64_t hidden_bytes)
{
    play_iteration(player, weights, hidden_bytes);
    assert_ok(spw_program_await_plan(player->program, PATIENCE_NS));
}

static struct player open_planned(const char *kind, const char *settings)
{
    struct player player = player_open(kind, settings);

    iterate(&player, "abcdef", HIDDEN_BYTES);
    iterate(&player, "abcdef", HIDDEN_BYTES);
    return player;
}

static void assert_counts(struct player *player, uint64_t on_demand, uint64_t departures,
                          uint64_t replans)
{
    assert_int_equal(player_number(player, "plan.demand_iterations"), on_demand);
    assert_int_equal(player_number(player, "plan.departures"), departures);
    assert_int_equal(player_number(player, "plan.replans"), replans);
}

static void only_the_first_iteration_is_on_demand(void **state)
{
    struct player player = open_planned(*state, strcmp(*state, "none") ? TIERS : "host.size=700K");

    iterate(&player, "abcdef", HIDDEN_BYTES / 3);
    iterate(&player, "abcdef", HIDDEN_BYTES);
    assert_counts(&player, 1, 0, 0);
    assert_int_equal(player_number(&player, "program.iterations"), 4);
    assert_true(player_number(&player, "disk_read.iteration_bytes") > 0);
    assert_true(player_number(&player, "iteration.predicted_ns") >=
                player_number(&player, "iteration.compute_ns"));
    player_close(&player);
}

static void another_order_is_learned_if_it_persists(void **state)
{
    struct player player = open_planned("emulated", TIERS);

    iterate(&player, "abcfed", HIDDEN_BYTES);
    iterate(&player, "abcdef", HIDDEN_BYTES);
    assert_counts(&player, 2, 1, 0);
    for (int i = 0; i < 5; i++)
        iterate(&player, "abf", HIDDEN_BYTES);
    assert_counts(&player, 5, 4, 1);
    iterate(&player, "abcdef", HIDDEN_BYTES);
    player_close(&player);
}

static void a_larger_size_is_learned_at_once_with_room_to_grow(void **state)
{
    struct player player = open_planned("emulated", TIERS);

    iterate(&player, "abcdef", HIDDEN_BYTES + 1000);
    iterate(&player, "abcdef", HIDDEN_BYTES + 9000);
    assert_counts(&player, 2, 1, 1);
    player_close(&player);
}

static void a_plan_that_is_outgrown_before_it_comes_is_replaced(void **state)
{
    struct player player = player_open("emulated", TIERS);

    fickleness.stalls = true;
    for (int shift = 4; shift >= 0; shift--)
        play_iteration(&player, "abcdef", HIDDEN_BYTES >> shift);
    fickleness.stalls = false;
    assert_ok(spw_program_freeze(player.program, PATIENCE_NS));
    iterate(&player, "abcdef", HIDDEN_BYTES);
    assert_counts(&player, 5, 0, 0);
    player_close(&player);
}

static void so_is_one_for_an_order_that_has_been_left(void **state)
{
    struct player player = player_open("emulated", TIERS);

    fickleness.stalls = true;
    for (int i = 0; i < 8; i++)
        play_iteration(&player, i ? "fedcba" : "abcdef", HIDDEN_BYTES);
    fickleness.stalls = false;
    assert_ok(spw_program_freeze(player.program, PATIENCE_NS));
    iterate(&player, "fedcba", HIDDEN_BYTES);
    assert_counts(&player, 8, 0, 0);
    assert_int_equal(player_number(&player, "plan.attempts"), 2);
    player_close(&player);
}

static void write_once(struct player *player, uint64_t size_bytes)
{
    player_begin(player);
    assert_ok(PLAY(player, SIZED('g', W, size_bytes)));
    player_end(player);
}

static void a_failure_to_plan_is_over_once_the_old_plan_serves_again(void **state)
{
    struct player player = player_open("emulated", "device.size=320K host.size=1M");

    write_once(&player, 1000);
    assert_ok(spw_program_await_plan(player.program, PATIENCE_NS));
    write_once(&player, WEIGHT_BYTES); /* which fits, but not with an eighth more */
    assert_int_equal(spw_program_await_plan(player.program, PATIENCE_NS), -E2BIG);
    write_once(&player, 1000);
    assert_ok(spw_program_freeze(player.program, PATIENCE_NS));
    player_close(&player);
}

static void a_plan_that_soon_follows_another_is_hurried_and_then_made_again(void **state)
{
    const uint64_t hour_ns = 3600 * SPW_NS_PER_S;
    struct player player =
        player_open("emulated", TIERS " program.drift=1000 program.plan_time=3600s");

    play_iteration(&player, "abcdef", HIDDEN_BYTES / 2);
    play_iteration(&player, "abcdef", HIDDEN_BYTES);
    while (spw_program_await_plan(player.program, 0))
        usleep(1000);
    assert_true(fickleness.plan_time_ns < hour_ns);
    uint64_t attempts = player_number(&player, "plan.attempts");
    play_iteration(&player, "abcdef", HIDDEN_BYTES);
    assert_int_equal(player_number(&player, "plan.demand_iterations"), 2);
    assert_int_equal(player_number(&player, "plan.attempts"), attempts + 1);
    player_close(&player);
}

static void orders_that_never_settle_are_planned_ever_more_seldom(void **state)
{
    struct player player = player_open("emulated", "device.size=4M host.size=1M");

    for (int i = 0; i < 40; i++)
        iterate(&player, (const char *[]){"ab", "ba", "aa", "bb", "aba", "bab", "abb"}[i % 7],
                1000);
    assert_in_range(player_number(&player, "plan.attempts"), 2, 10);
    player_close(&player);
}

static void what_is_gone_cannot_be_read(void **state)
{
    struct player player = open_planned("emulated", TIERS);

    player_begin(&player);
    play_layers(&player, "ab", HIDDEN_BYTES);
    assert_fails(PLAY(&player, SIZED('g', R, 100)), -ENODATA, "'g': it is not live");
    assert_fails(player_read_back(&player, 'p'), -ENODATA, "planned life of 'p' has ended");
    assert_fails(PLAY(&player, LIVE('p', R)), -ENODATA, "planned life of 'p' has ended");
    assert_ok(PLAY(&player, LIVE('h', R))); /* and not after a departure either */
    assert_fails(PLAY(&player, LIVE('p', R)), -ENODATA, "planned life of 'p' has ended");
    assert_ok(spw_tensor_release(player.frame, player_key(&player, 'h')->handle));
    assert_fails(player_read_back(&player, 'h'), -ENODATA, "'h' is not live");
    player_abandon(&player);

    iterate(&player, "abcdef", HIDDEN_BYTES);
    player_begin(&player);
    play_layers(&player, "abc", HIDDEN_BYTES);
    assert_ok(player_read_back(&player, 'p'));
    player_abandon(&player);
    assert_counts(&player, 2, 1, 1);
    player_close(&player);
}

static int play_large_step(const char *kind, const char *others, const char *key,
                           uint64_t size_bytes)
{
    char settings[128];

    snprintf(settings, sizeof settings, "%s %s=%" PRIu64, others, key, size_bytes);
    struct player player = player_open(kind, settings);
    player_begin(&player);

    int status = PLAY(&player, SIZED('g', W, 100 * 1024), SIZED('m', W, 300 * 1024 + 1));
    player_close(&player);
    return status;
}

static void assert_smallest(const char *kind, const char *others, const char *key,
                            uint64_t smallest_bytes)
{
    char remedy[128];

    snprintf(remedy, sizeof remedy, "the smallest %s that would do is %" PRIu64 " bytes", key,
             smallest_bytes);
    assert_fails(play_large_step(kind, others, key, smallest_bytes - 1), -E2BIG, remedy);
    assert_ok(play_large_step(kind, others, key, smallest_bytes));
}

static void a_step_that_cannot_fit_names_the_size_that_would_do(void **state)
{
    assert_smallest("emulated", "host.size=2M", "device.size", 400 * 1024 + 256);
    assert_smallest("emulated", "host.size=2M device.size=1M", "program.device_size",
                    400 * 1024 + 256);
    assert_smallest("none", "", "host.size", 404 * SPW_KIB);
    assert_smallest("none", "host.headroom=64K", "host.size", 468 * SPW_KIB);
}

static void a_step_works_if_it_fits_at_all(void **state)
{
    struct player player = player_open("emulated", "device.size=512K host.size=2M");

    player_begin(&player);
    assert_ok(PLAY(&player, SIZED('g', W, 100 * 1024), SIZED('h', W, 156 * 1024),
                   SIZED('l', W, 100 * 1024)));
    assert_fails(PLAY(&player, LIVE('h', R), SIZED('m', W, 356 * 1024 + 1)), -E2BIG,
                 "step 1: device.size is 512 KiB, which is too small: its tensors take 512.25 KiB "
                 "at once ('m' 356.00 KiB, 'h' 156 KiB); the smallest device.size that would do is "
                 "524544 bytes");
    assert_ok(PLAY(&player, LIVE('h', R), SIZED('m', W, 356 * 1024)));
    assert_ok(PLAY(&player, LIVE('g', R), LIVE('m', R)));
    assert_ok(PLAY(&player, LIVE('l', R), LIVE('h', R), LIVE('g', R)));
    player_close(&player);
}

static void room_that_a_plan_had_to_spare_does_not_count_against_a_step(void **state)
{
    struct player player = player_open("emulated", "device.size=512K host.size=2M");

    player_begin(&player);
    assert_ok(PLAY(&player, SIZED('g', W, WEIGHT_BYTES)));
    assert_ok(PLAY(&player, LIVE('g', R)));
    player_end(&player);
    assert_ok(spw_program_await_plan(player.program, PATIENCE_NS));

    player_begin(&player);
    assert_ok(PLAY(&player, SIZED('g', W, 1024)));
    assert_ok(PLAY(&player, SIZED('h', W | SPW_ACCESS_RELEASE, 512 * 1024)));
    assert_ok(PLAY(&player, LIVE('g', R), SIZED('h', W, 511 * 1024)));
    assert_ok(player_read_back(&player, 'g'));
    player_close(&player);
}

static void free_room_on_the_device_serves_when_the_host_is_full(void **state)
{
    struct player player = player_open("emulated", "device.size=1M host.size=128K disk.size=0");

    player.timeout_ns = 0;
    player_begin(&player);
    assert_ok(PLAY(&player, SIZED('s', RW, 100000), SIZED('g', W, WEIGHT_BYTES)));
    assert_ok(PLAY(&player, SIZED('s', RW, 200000))); /* into its neighbour */
    assert_ok(PLAY(&player, LIVE('g', R)));
    assert_ok(PLAY(&player, LIVE('s', R)));
    player_close(&player);
}

static void full_lower_tiers_are_an_error_that_can_be_mended(void **state)
{
    struct player player =
        player_open("emulated", "device.size=320K host.size=128K disk.size=640K");

    player_begin(&player);
    for (const char *key = "ghl"; *key; key++)
        assert_ok(PLAY(&player, SIZED(*key, W, WEIGHT_BYTES)));
    assert_fails(PLAY(&player, SIZED('m', W, WEIGHT_BYTES)), -E2BIG, "of disk are full");
    assert_ok(spw_tensor_release(player.frame, player_key(&player, 'g')->handle));
    assert_ok(PLAY(&player, SIZED('m', W, WEIGHT_BYTES)));
    assert_ok(player_read_back(&player, 'h'));
    assert_ok(player_read_back(&player, 'l'));
    player_close(&player);
}

static void disk_faults_on_demand_are_reported_and_retried(void **state)
{
    struct player player = player_open("emulated", "device.size=320K host.size=128K");

    player_begin(&player);
    assert_ok(PLAY(&player, SIZED('g', W, WEIGHT_BYTES)));
    disk_faults.write_error = ENOSPC;
    assert_fails(PLAY(&player, SIZED('h', W, WEIGHT_BYTES)), -ENOSPC, "cannot write 'g'");
    assert_ok(player_read_back(&player, 'g'));
    disk_faults.write_error = 0;

    disk_stall(true);
    player.gives_up = true;
    player.timeout_ns = SPW_NS_PER_MS;
    assert_fails(PLAY(&player, SIZED('h', W, WEIGHT_BYTES)), -ETIMEDOUT, "'g' to move");
    disk_stall(false);
    player.timeout_ns = PATIENCE_NS;
    assert_ok(PLAY(&player, SIZED('h', W | SPW_ACCESS_RELEASE, WEIGHT_BYTES)));

    disk_flip_bit(70000);
    assert_fails(PLAY(&player, LIVE('g', R)), -EBADMSG, "checksum");
    disk_flip_bit(70000);
    assert_ok(PLAY(&player, LIVE('g', R)));
    player_close(&player);
}

static void weights_are_copied_and_written_once(void **state)
{
    struct player player = player_open("emulated", "device.size=320K host.size=128K");

    for (int i = 0; i < 4; i++) {
        player_begin(&player);
        for (const char *key = i < 3 ? "abcdef" : "abdcfe"; *key; key++)
            assert_ok(PLAY(&player, SIZED(*key, R, WEIGHT_BYTES)));
        player_end(&player);
        assert_ok(spw_program_await_plan(player.program, PATIENCE_NS));
    }
    assert_in_range(manager_number(player.manager, "disk_write.bytes"), 5 * WEIGHT_BYTES,
                    6 * WEIGHT_BYTES);
    player_close(&player);
}

static void outputs_can_be_held_and_frames_replaced(void **state)
{
    struct player player = open_planned("emulated", TIERS);
    char *expected = malloc(HIDDEN_BYTES), *found = malloc(HIDDEN_BYTES);
    spw_output *held;
    spw_frame *second;

    assert_fails(spw_frame_open(player.program, NULL, &second), -EAGAIN, "one frame at a time");
    memcpy(expected, player_key(&player, 'y')->bytes, HIDDEN_BYTES);
    assert_fails(
        spw_output_hold(player.frame, player_key(&player, 's')->handle, PATIENCE_NS, &held),
        -EINVAL, "not an output");
    assert_ok(spw_output_hold(player.frame, player_key(&player, 'y')->handle, PATIENCE_NS, &held));
    player_reopen(&player);
    iterate(&player, "abcdef", HIDDEN_BYTES);
    iterate(&player, "abcdef", HIDDEN_BYTES);
    assert_counts(&player, 2, 0, 0);
    assert_ok(spw_output_read(held, 0, found, HIDDEN_BYTES, PATIENCE_NS));
    assert_memory_equal(found, expected, HIDDEN_BYTES);
    spw_output_release(held, NULL);
    free(expected);
    free(found);
    player_close(&player);
}

static void a_trace_has_the_measured_times(void **state)
{
    struct player player = player_open("emulated", TIERS);
    char path[256];
    spw_program *saved;

    snprintf(path, sizeof path, "%s/recorded-%d.trace", test_directory(), getpid());
    assert_fails(spw_program_write_trace(player.program, path), -ENODATA, "nothing to save");
    for (int i = 0; i < 2; i++) {
        struct spw_tensor_info tensor = {.struct_size = sizeof tensor};
        struct spw_step_info step = {.struct_size = sizeof step};
        spw_tensor handle;

        iterate(&player, "ab", HIDDEN_BYTES);
        assert_ok(spw_program_write_trace(player.program, path));
        assert_ok(spw_program_read_trace(path, &saved));
        unlink(path);
        assert_int_equal(program_number(saved, "program.steps"), 7);
        for (size_t index = 0; !spw_program_describe_step(saved, index, &step); index++)
            assert_true(step.duration_ns > 0);
        assert_ok(spw_program_describe_tensor(saved, 0, &tensor, &handle));
        assert_int_equal(tensor.kind, SPW_TENSOR_INPUT);
        assert_true(tensor_named(saved, "h@3"));
        spw_program_destroy(saved);
    }
    player_close(&player);
}

static void count_steps(void *context, const struct spw_event *event)
{
    *(int *)context += event->kind == SPW_EVENT_STEP;
}

static void a_frozen_plan_stays_and_can_be_observed(void **state)
{
    struct player player = player_open("cuda", TIERS " program.drift=25");
    int step_count = 0;

    assert_fails(spw_program_freeze(player.program, PATIENCE_NS), -ENODATA, "no plan to freeze");
    iterate(&player, "abc", HIDDEN_BYTES);
    assert_ok(spw_program_freeze(player.program, PATIENCE_NS));
    for (int i = 0; i < 4; i++)
        iterate(&player, "cba", HIDDEN_BYTES);
    assert_ok(spw_frame_observe(player.frame, count_steps, &step_count));
    iterate(&player, "abc", HIDDEN_BYTES);
    assert_ok(spw_frame_observe(player.frame, NULL, NULL));
    assert_int_equal(step_count, 9);
    assert_counts(&player, 5, 4, 0);
    player_close(&player);
}

static void a_steady_iteration_allocates_nothing(void **state)
{
    static char weight[WEIGHT_BYTES];
    struct player player = player_open("emulated", TIERS " program.drift=1000");
    unsigned long before = 0;

    for (int i = 0; i < 4; i++) {
        before = this_threads_allocations;
        assert_ok(spw_frame_begin(player.frame));
        for (const char *key = "a\0b\0c\0d\0"; *key; key += 2) {
            struct spw_operand step[] = {
                {sizeof *step, key, sizeof weight, SPW_TENSOR_CONST, R, .contents = weight},
                {sizeof *step, "t", HIDDEN_BYTES, SPW_TENSOR_TEMP,
                 .access = W | SPW_ACCESS_RELEASE}};

            assert_ok(spw_step_use(player.frame, step, 2, PATIENCE_NS));
            assert_ok(spw_step_end(player.frame));
        }
        assert_ok(spw_frame_end(player.frame, PATIENCE_NS));
        if (!i)
            assert_ok(spw_program_await_plan(player.program, PATIENCE_NS));
    }
    assert_int_equal(this_threads_allocations, before);
    player_close(&player);
}

static void what_cannot_be_recorded_is_refused(void **state)
{
    spw_manager *alone = open_manager("device.kind=none host.size=1M");
    spw_manager *manager = open_manager("device.kind=emulated " TIERS);
    spw_options *options = make_options("program.max_frames=2");
    spw_program *declared = make_program("tensor a 1 const\nstep s 0 r=a\n"), *program;
    spw_frame *frame;

    assert_ok(spw_program_create(&program));
    assert_fails(spw_program_record(declared, manager, NULL), -EINVAL, "starts with no steps");
    assert_fails(spw_program_record(program, alone, NULL), -EINVAL, "no tier below the host");
    assert_fails(spw_program_record(program, manager, options), -EINVAL, "program.max_frames");
    assert_ok(spw_program_record(program, manager, NULL));
    assert_fails(spw_program_plan(program, manager, NULL), -EINVAL, "already records");
    assert_fails(spw_program_load(program, 1, 0, NULL, 0, 0), -EINVAL, "that records");
    assert_ok(spw_frame_open(program, NULL, &frame));
    assert_ok(spw_frame_begin(frame));
    assert_fails(spw_step_begin(frame, 0), -EINVAL, "records from spw_step_use()");
    spw_program_destroy(program);
    spw_frame_close(frame);
    spw_program_destroy(declared);
    spw_options_destroy(options);
    spw_manager_close(manager);
    spw_manager_close(alone);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(only_the_first_iteration_is_on_demand, "emulated"),
        cmocka_unit_test_prestate(only_the_first_iteration_is_on_demand, "none"),
        cmocka_unit_test_prestate(only_the_first_iteration_is_on_demand, "cuda"),
        cmocka_unit_test(another_order_is_learned_if_it_persists),
        cmocka_unit_test(a_larger_size_is_learned_at_once_with_room_to_grow),
        cmocka_unit_test(a_plan_that_is_outgrown_before_it_comes_is_replaced),
        cmocka_unit_test(so_is_one_for_an_order_that_has_been_left),
        cmocka_unit_test(a_failure_to_plan_is_over_once_the_old_plan_serves_again),
        cmocka_unit_test(a_plan_that_soon_follows_another_is_hurried_and_then_made_again),
        cmocka_unit_test(orders_that_never_settle_are_planned_ever_more_seldom),
        cmocka_unit_test(what_is_gone_cannot_be_read),
        cmocka_unit_test(a_step_works_if_it_fits_at_all),
        cmocka_unit_test(a_step_that_cannot_fit_names_the_size_that_would_do),
        cmocka_unit_test(room_that_a_plan_had_to_spare_does_not_count_against_a_step),
        cmocka_unit_test(free_room_on_the_device_serves_when_the_host_is_full),
        cmocka_unit_test(full_lower_tiers_are_an_error_that_can_be_mended),
        cmocka_unit_test(disk_faults_on_demand_are_reported_and_retried),
        cmocka_unit_test(weights_are_copied_and_written_once),
        cmocka_unit_test(outputs_can_be_held_and_frames_replaced),
        cmocka_unit_test(a_trace_has_the_measured_times),
        cmocka_unit_test(a_frozen_plan_stays_and_can_be_observed),
        cmocka_unit_test(a_steady_iteration_allocates_nothing),
        cmocka_unit_test(what_cannot_be_recorded_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
