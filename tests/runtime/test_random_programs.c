/* doubles: support/faulty_disk support/slow_mover */
/* Seeded programs, at budgets down to the least, with transfers that are late and out of order. */
#include <pthread.h>

#include "runtime/program.h"
#include "runtime/replaying.h"
#include "support/faulty_disk.h"
#include "support/random_program.h"
#include "support/slow_mover.h"

static void run_many(const char *kind, const char *engine, uint64_t first_seed)
{
    require_engine(engine);
    for (uint64_t seed = first_seed; seed < first_seed + (SANITIZED ? 12 : 45); seed++) {
        disk_faults = (struct disk_faults){.seed = seed, .max_delay_us = 200};
        disk_faults.stutters = seed % 5 == 0;
        slow_mover_start(seed, 500);
        replay_random_program(seed, kind, engine, compute_on_cpu());
        slow_mover_stop();
    }
}

static void emulated_over_io_uring(void **state)
{
    run_many("emulated", "io_uring", 1000);
}

static void emulated_over_threads(void **state)
{
    run_many("emulated", "threads", 2000);
}

static void no_device_over_io_uring(void **state)
{
    run_many("none", "io_uring", 3000);
}

static void no_device_over_threads(void **state)
{
    run_many("none", "threads", 4000);
}

static void *run_frame(void *argument)
{
    struct replay *replay = argument;
    intptr_t status = 0;

    while (!status && replay->iterations < 4)
        status = replay_iteration(replay);
    return (void *)(status ? status : replay_check_results(replay));
}

/* Each frame starts an iteration ahead of the one before, so they hold different bytes. */
static void frames_side_by_side_keep_their_own_bytes(void **state)
{
    enum { FRAMES = 3 };

    disk_faults = (struct disk_faults){.max_delay_us = 100};
    spw_manager *manager = open_manager("device.kind=emulated device.size=3M host.size=128K "
                                        "disk.path=. program.max_frames=%d",
                                        FRAMES);
    for (uint64_t seed = 0; seed < 12; seed++) {
        spw_program *program = seed ? random_program(seed, 170000)
                                    : make_program("tensor a 900000 state\ntensor b 900000 state\n"
                                                   "step one 0 r=a w=a\nstep two 0 r=b w=b\n");
        struct replay replays[FRAMES];
        pthread_t threads[FRAMES];
        void *status;

        assert_ok(spw_program_plan(program, manager, NULL));
        for (int i = 0; i < FRAMES; i++) {
            replays[i] = (struct replay){.program = program, .compute = compute_on_cpu()};
            assert_ok(replay_open(&replays[i]));
        }
        for (int i = 0; i < FRAMES; i++) {
            for (int ahead = 0; ahead < i; ahead++)
                assert_ok(replay_iteration(&replays[i]));
        }
        for (int i = 0; i < FRAMES; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, run_frame, &replays[i]), 0);
        for (int i = 0; i < FRAMES; i++) {
            pthread_join(threads[i], &status);
            assert_null(status);
            assert_int_equal(replays[i].mismatches, 0);
            replay_close(&replays[i]);
        }
        spw_program_destroy(program);
    }
    spw_manager_close(manager);
}

static void a_dropped_dependency_shows_as_a_mismatch(void **state)
{
    spw_manager *manager = open_manager("device.kind=emulated device.size=64K host.size=1M");
    spw_program *program = make_program("tensor a 65536 const\ntensor b 65536 const\n"
                                        "step one 0 r=a\nstep two 0 r=b\n");

    slow_mover_start(0, 0);
    struct replay replay = start_replay(program, manager);
    for (int step = 0; step < 2; step++)
        program->schedule.ops.items[program->schedule.step_ops[step]].dependency_count = 0;
    slow_mover_hold(true);
    assert_ok(replay_iteration(&replay));
    slow_mover_hold(false);
    assert_int_equal(replay.mismatches, 2);
    assert_string_equal(replay.first_mismatch,
                        "'a' held wrong bytes in iteration 1, at step 'one'");
    end_replay(&replay);
    slow_mover_stop();
    spw_manager_close(manager);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(emulated_over_io_uring),
        cmocka_unit_test(emulated_over_threads),
        cmocka_unit_test(no_device_over_io_uring),
        cmocka_unit_test(no_device_over_threads),
        cmocka_unit_test(frames_side_by_side_keep_their_own_bytes),
        cmocka_unit_test(a_dropped_dependency_shows_as_a_mismatch),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
