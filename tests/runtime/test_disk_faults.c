/* doubles: support/faulty_disk */
/* What a caller sees of a disk that is corrupt, full, failing or stalled. */
#include "runtime/replaying.h"
#include "support/faulty_disk.h"

enum { TENSOR_BYTES = 262144 };

/* The device holds one of these at a time, and the host none. */
static const char two_weights[] = "tensor a 262144 const\ntensor b 262144 const\n"
                                  "step one 0 r=a\nstep two 0 r=b\n";
static const char two_states[] = "tensor a 262144 state\ntensor b 262144 state\n"
                                 "step one 0 r=a w=a\nstep two 0 r=b w=b\n";

static spw_manager *manager;
static struct replay replay;
static char bytes[TENSOR_BYTES];

static void start(const char *lines, const char *settings)
{
    disk_faults = (struct disk_faults){0};
    manager = open_manager("device.kind=emulated device.size=256K host.size=128K disk.path=. %s",
                           settings);
    replay = start_replay(make_program(lines), manager);
}

static int end(void **state)
{
    disk_stall(false);
    end_replay(&replay);
    spw_manager_close(manager);
    return 0;
}

static void fill_in_step(const char *name, int value)
{
    assert_ok(spw_step_begin(replay.frame, PATIENCE_NS));
    memset(spw_tensor_data(replay.frame, tensor_named(replay.program, name)), value, TENSOR_BYTES);
    assert_ok(spw_step_end(replay.frame));
}

static int read_back(const char *name, uint64_t timeout_ns)
{
    return spw_frame_read(replay.frame, tensor_named(replay.program, name), 0, bytes, sizeof bytes,
                          timeout_ns);
}

static int write_zeros(const char *name, uint64_t timeout_ns)
{
    return spw_frame_write(replay.frame, tensor_named(replay.program, name), 0, NULL, TENSOR_BYTES,
                           timeout_ns);
}

static void assert_filled(const char *name, int value)
{
    assert_ok(read_back(name, PATIENCE_NS));
    assert_int_equal(bytes[0], value);
    assert_memory_equal(bytes, bytes + 1, sizeof bytes - 1);
}

static void a_corrupt_byte_is_an_error_until_it_is_mended(void **state)
{
    start(two_weights, "");
    disk_flip_bit(TENSOR_BYTES + 70000);
    assert_fails(replay_iteration(&replay), -EBADMSG,
                 "step 1 'two': cannot read 'b' at byte 327680");
    assert_null(spw_tensor_data(replay.frame, tensor_named(replay.program, "b")));
    assert_fails(spw_step_begin(replay.frame, PATIENCE_NS), -EBADMSG, "the checksum differs");
    assert_int_equal(read_back("b", PATIENCE_NS), -EBADMSG);

    disk_flip_bit(TENSOR_BYTES + 70000);
    assert_ok(spw_step_begin(replay.frame, PATIENCE_NS));
    assert_true(pattern_matches(spw_tensor_data(replay.frame, tensor_named(replay.program, "b")),
                                pattern_seed(1, 0), 0, TENSOR_BYTES));
}

static void without_checksums_the_pattern_check_finds_it(void **state)
{
    start(two_weights, "disk.checksums=false");
    disk_flip_bit(TENSOR_BYTES + 70000);
    assert_ok(replay_iteration(&replay));
    assert_int_equal(replay.mismatches, 1);
    assert_contains(replay.first_mismatch, "'b'");

    replay.verify = VERIFY_SAMPLE;
    assert_ok(replay_iteration(&replay));
    assert_int_equal(replay.mismatches, 1);
    assert_ok(read_back("a", PATIENCE_NS));
    disk_flip_bit(TENSOR_BYTES + 2 * SPW_IO_UNIT_BYTES + 31);
    assert_ok(replay_iteration(&replay));
    assert_int_equal(replay.mismatches, 2);
}

static void a_full_disk_loses_nothing_and_the_step_can_be_retried(void **state)
{
    start(two_states, "");
    disk_faults.write_error = ENOSPC;
    assert_ok(spw_frame_begin(replay.frame));
    fill_in_step("a", 7);
    for (int attempt = 0; attempt < 2; attempt++)
        assert_fails(spw_step_begin(replay.frame, PATIENCE_NS), -ENOSPC, "cannot write 'a'");
    assert_filled("a", 7);
    assert_ok(read_back("b", PATIENCE_NS));
    assert_true(pattern_matches(bytes, pattern_seed(1, 0), 0, TENSOR_BYTES));

    disk_faults.write_error = 0;
    fill_in_step("b", 8);
    assert_ok(spw_frame_end(replay.frame, PATIENCE_NS));
    assert_filled("a", 7);
    assert_filled("b", 8);
}

static void a_write_back_that_fails_after_the_iteration_loses_nothing(void **state)
{
    start(two_states, "");
    assert_ok(spw_frame_begin(replay.frame));
    fill_in_step("a", 1);
    assert_ok(spw_step_begin(replay.frame, PATIENCE_NS));
    memset(spw_tensor_data(replay.frame, tensor_named(replay.program, "b")), 2, TENSOR_BYTES);
    disk_stall(true);
    assert_ok(spw_step_end(replay.frame));
    assert_ok(spw_frame_end(replay.frame, PATIENCE_NS));
    disk_faults.write_error = EIO;
    disk_stall(false);

    assert_filled("b", 2);
    assert_fails(write_zeros("a", PATIENCE_NS), -EIO, "cannot write 'b'");
    assert_ok(spw_frame_begin(replay.frame));
    assert_fails(spw_step_begin(replay.frame, PATIENCE_NS), -EIO, "cannot write 'b'");
    assert_filled("a", 1);
    assert_filled("b", 2);
}

static void a_stalled_disk_times_out_and_then_carries_on(void **state)
{
    start(two_states, "");
    disk_stall(true);
    assert_ok(spw_frame_begin(replay.frame));
    assert_fails(spw_step_begin(replay.frame, 0), -ETIMEDOUT,
                 "waiting for 'a' to reach the device");
    assert_int_equal(spw_step_begin(replay.frame, 5 * SPW_NS_PER_MS), -ETIMEDOUT);
    assert_int_equal(read_back("b", SPW_NS_PER_MS), -ETIMEDOUT);
    disk_stall(false);
    fill_in_step("a", 3);
    assert_filled("a", 3);
}

static void a_read_that_timed_out_never_touches_the_callers_memory(void **state)
{
    char untouched[64] = {0};

    start(two_states, "");
    memset(bytes, 0, sizeof bytes);
    disk_stall(true);
    assert_fails(read_back("a", SPW_NS_PER_MS), -ETIMEDOUT, "'a', which is in the disk tier");
    disk_stall(false);
    assert_ok(write_zeros("b", PATIENCE_NS));
    assert_memory_equal(bytes, untouched, sizeof untouched);
}

static void a_torn_write_must_be_repeated(void **state)
{
    start(two_states, "");
    disk_stall(true);
    assert_int_equal(write_zeros("a", SPW_NS_PER_MS), -ETIMEDOUT);
    disk_stall(false);
    assert_fails(spw_frame_begin(replay.frame), -ENODATA, "'a'");
    assert_ok(write_zeros("a", PATIENCE_NS));
    assert_filled("a", 0);
    assert_ok(spw_frame_begin(replay.frame));
}

static void a_failed_write_spoils_only_what_it_touched(void **state)
{
    start(two_states, "");
    spw_tensor a = tensor_named(replay.program, "a");

    disk_stall(true);
    assert_int_equal(spw_frame_write(replay.frame, a, 0, NULL, SPW_IO_UNIT_BYTES, 0), -ETIMEDOUT);
    assert_int_equal(write_zeros("b", 0), -ETIMEDOUT); /* it never got its turn */
    disk_stall(false);
    assert_ok(read_back("b", PATIENCE_NS));
    assert_true(pattern_matches(bytes, pattern_seed(1, 0), 0, TENSOR_BYTES));
    assert_int_equal(read_back("a", PATIENCE_NS), -ENODATA);
    assert_ok(
        spw_frame_read(replay.frame, a, SPW_IO_UNIT_BYTES, bytes, SPW_IO_UNIT_BYTES, PATIENCE_NS));
    assert_true(pattern_matches(bytes, pattern_seed(0, 0), SPW_IO_UNIT_BYTES, SPW_IO_UNIT_BYTES));
}

static void corrupt_state_is_cured_by_writing_it_anew(void **state)
{
    start(two_states, "");
    assert_ok(replay_iteration(&replay));
    assert_ok(write_zeros("a", PATIENCE_NS));
    disk_flip_bit(5);
    assert_int_equal(read_back("a", PATIENCE_NS), -EBADMSG);
    assert_ok(write_zeros("a", PATIENCE_NS));
    assert_ok(spw_frame_begin(replay.frame));
    assert_ok(spw_step_begin(replay.frame, PATIENCE_NS));
    assert_int_equal(*(char *)spw_tensor_data(replay.frame, tensor_named(replay.program, "a")), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_corrupt_byte_is_an_error_until_it_is_mended, end),
        cmocka_unit_test_teardown(without_checksums_the_pattern_check_finds_it, end),
        cmocka_unit_test_teardown(a_full_disk_loses_nothing_and_the_step_can_be_retried, end),
        cmocka_unit_test_teardown(a_write_back_that_fails_after_the_iteration_loses_nothing, end),
        cmocka_unit_test_teardown(a_stalled_disk_times_out_and_then_carries_on, end),
        cmocka_unit_test_teardown(a_read_that_timed_out_never_touches_the_callers_memory, end),
        cmocka_unit_test_teardown(a_torn_write_must_be_repeated, end),
        cmocka_unit_test_teardown(a_failed_write_spoils_only_what_it_touched, end),
        cmocka_unit_test_teardown(corrupt_state_is_cured_by_writing_it_anew, end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
