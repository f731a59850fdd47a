/* doubles: support/faulty_disk */
/* Latencies, stalls, errors and fallbacks are counted as they happen. */
#include <unistd.h>

#include "record/player.h"
#include "runtime/replaying.h"
#include "support/faulty_disk.h"

#define WAIT_NS (5 * SPW_NS_PER_MS)

static spw_manager *manager;
static struct replay replay;

/* Each weight is four chunks, and on disk unless the device holds both. */
static void start(const char *device_size)
{
    manager =
        open_manager("device.kind=emulated device.size=%s host.size=128K disk.path=.", device_size);
    replay = start_replay(make_program("tensor a 262144 const\ntensor b 262144 const\n"
                                       "step one 0 r=a\nstep two 0 r=b\n"),
                          manager);
}

static int end(void **state)
{
    disk_stall(false);
    disk_faults.read_error = 0;
    end_replay(&replay);
    spw_manager_close(manager);
    return 0;
}

static void steps_that_find_their_tensors_ready_do_not_stall(void **state)
{
    start("1M");
    replay_cleanly(&replay, 3);
    assert_int_equal(program_number(replay.program, "program.stall_count"), 0);
    assert_int_equal(program_number(replay.program, "program.stall_p99_ns"), 0);
}

static void a_step_that_is_called_again_is_one_stall(void **state)
{
    start("256K");
    disk_stall(true);
    assert_ok(spw_frame_begin(replay.frame));
    for (int i = 0; i < 3; i++)
        assert_int_equal(spw_step_begin(replay.frame, WAIT_NS), -ETIMEDOUT);
    usleep(WAIT_NS / 1000);
    disk_stall(false);
    assert_ok(spw_step_begin(replay.frame, PATIENCE_NS));
    assert_int_equal(program_number(replay.program, "program.stall_count"), 1);
    assert_int_equal(program_number(replay.program, "program.stall_p50_ns"),
                     program_number(replay.program, "program.stall_sum_ns"));
    assert_true(program_number(replay.program, "program.stall_sum_ns") > 0);

    assert_int_equal(manager_number(manager, "disk_read.latency_count"), 4);
    assert_true(manager_number(manager, "disk_read.latency_p99_ns") >= 4 * WAIT_NS);
    assert_true(manager_number(manager, "disk_read.latency_p50_ns") <=
                manager_number(manager, "disk_read.latency_p99_ns"));
    assert_int_equal(manager_number(manager, "disk_write.latency_count"), 8);
}

static void a_step_that_is_given_up_has_stalled_too(void **state)
{
    start("256K");
    disk_stall(true);
    assert_ok(spw_frame_begin(replay.frame));
    assert_int_equal(spw_step_begin(replay.frame, WAIT_NS), -ETIMEDOUT);
    disk_stall(false);
    assert_ok(spw_frame_abandon(replay.frame, PATIENCE_NS));
    assert_int_equal(program_number(replay.program, "program.stall_count"), 1);
}

static void only_wrong_bytes_are_checksum_errors(void **state)
{
    start("256K");
    disk_flip_bit(70000);
    assert_int_equal(replay_iteration(&replay), -EBADMSG);
    assert_int_equal(manager_number(manager, "disk.checksum_errors"), 1);
    disk_faults.read_error = EIO;
    assert_int_equal(spw_step_begin(replay.frame, PATIENCE_NS), -EIO);
    assert_int_equal(manager_number(manager, "disk.checksum_errors"), 1);
    assert_true(manager_number(manager, "disk_read.errors") >= 2);
}

static void paging_on_demand_stalls_only_when_something_moves(void **state)
{
    struct player player = player_open("emulated", "device.size=300K host.size=2M");

    player_begin(&player);
    for (int i = 0; i < 2; i++)
        assert_ok(PLAY(&player, {'t', .access = SPW_ACCESS_WRITE, .size_bytes = 200000}));
    assert_int_equal(player_number(&player, "program.stall_count"), 0);
    assert_ok(PLAY(&player, {'u', .access = SPW_ACCESS_WRITE, .size_bytes = 200000}));
    assert_int_equal(player_number(&player, "program.stall_count"), 1);
    player_close(&player);
}

static void fallbacks_are_counted(void **state)
{
    spw_manager *own = open_manager("device.kind=none host.size=1M disk.path=. disk.iopoll=true");
    uint64_t count = 0;
    const char *name;
    spw_stats *stats;

    assert_ok(spw_manager_stats(own, &stats));
    for (size_t i = 0; !spw_stats_name(stats, i, &name); i++)
        count += !strncmp(name, "fallback.", strlen("fallback."));
    assert_int_equal(manager_number(own, "manager.fallbacks"), count);
    assert_true(count || manager_number(own, "drive.0.iopoll"));
    spw_stats_destroy(stats);
    spw_manager_close(own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(steps_that_find_their_tensors_ready_do_not_stall, end),
        cmocka_unit_test_teardown(a_step_that_is_called_again_is_one_stall, end),
        cmocka_unit_test_teardown(a_step_that_is_given_up_has_stalled_too, end),
        cmocka_unit_test_teardown(only_wrong_bytes_are_checksum_errors, end),
        cmocka_unit_test(paging_on_demand_stalls_only_when_something_moves),
        cmocka_unit_test(fallbacks_are_counted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
