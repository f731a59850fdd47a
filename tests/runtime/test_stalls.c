/* doubles: support/faulty_disk */
/* What a call that timed out leaves behind holds up no other call past its own timeout. */
#include <fcntl.h>
#include <unistd.h>

#include "record/player.h"
#include "runtime/lender.h"
#include "support/faulty_disk.h"

enum { TENSOR_BYTES = 262144 };

static atomic_bool file_system_stalls;
static atomic_int sync_error, sync_count;

__typeof__(fdatasync) __real_fdatasync;
__typeof__(fallocate) __real_fallocate;

int __wrap_fdatasync(int fd)
{
    sync_count++;
    while (file_system_stalls)
        usleep(200);
    errno = atomic_exchange(&sync_error, 0);
    return errno ? -1 : 0;
}

int __wrap_fallocate(int fd, int mode, off_t offset, off_t size)
{
    while (file_system_stalls)
        usleep(200);
    return __real_fallocate(fd, mode, offset, size);
}

#define assert_stalls(call, part)           \
    do {                                    \
        assert_int_equal(call, -ETIMEDOUT); \
    } while (!strstr(spw_last_error(), "unanswered") || !strstr(spw_last_error(), part))

static spw_manager *manager;
static struct lender lender;
static struct walker walker;

/* State that stays on the device, and whose home is a file. */
static int open_lent_state(void **state)
{
    spw_program *program = make_program("tensor s 262144 state\nstep one 0 r=s w=s\n");

    manager = open_manager("device.kind=emulated device.size=1M host.size=1M");
    lender = lender_open();
    lender_lend(&lender, program, 0, IN_FILE, 7, SPW_RESIDENCE_ALWAYS);
    assert_ok(spw_program_plan(program, manager, NULL));
    walker = walker_open(program, false);
    walker_iterate(&walker);
    sync_count = 0;
    return 0;
}

static int close_lent_state(void **state)
{
    assert_ok(spw_frame_flush(walker.frame, PATIENCE_NS));
    lender_assert_returned(&lender, &walker);
    assert_ok(spw_manager_drain(manager, PATIENCE_NS));
    file_system_stalls = true;
    disk_stall(true);
    walker_close(&walker);
    spw_manager_close(manager);
    file_system_stalls = false;
    lender_close(&lender);
    return 0;
}

static void no_step_changes_what_a_flush_is_still_writing(void **state)
{
    disk_stall(true);
    assert_stalls(spw_frame_flush(walker.frame, SPW_NS_PER_MS), lender.path);
    assert_int_equal(
        spw_frame_write(walker.frame, walker.tensors->handle, 0, NULL, TENSOR_BYTES, 0),
        -ETIMEDOUT);
    walker_begin(&walker);
    assert_stalls(spw_step_begin(walker.frame, 0), lender.path);
    assert_stalls(spw_manager_drain(manager, 0), lender.path);
    disk_stall(false);
    walker_run_steps(&walker, 1);
    assert_ok(spw_frame_end(walker.frame, PATIENCE_NS));
}

static void a_flush_gets_there_with_no_time_to_wait(void **state)
{
    int status;

    while ((status = spw_frame_flush(walker.frame, 0)) == -ETIMEDOUT)
        usleep(100);
    assert_ok(status);
    assert_int_equal(sync_count, 1);
    assert_int_equal(manager_number(manager, "disk_write.bytes"), TENSOR_BYTES);
}

static void a_sync_times_out_and_its_failure_is_not_lost(void **state)
{
    file_system_stalls = true;
    assert_stalls(spw_frame_flush(walker.frame, SPW_NS_PER_MS), "the file system of");
    assert_string_equal(manager_text(manager, "disk.unanswered_path"), lender.path);
    assert_int_equal(spw_manager_drain(manager, 0), -ETIMEDOUT);
    walker_iterate(&walker);
    sync_error = EIO;
    file_system_stalls = false;
    assert_fails(spw_frame_flush(walker.frame, PATIENCE_NS), -EIO, "cannot sync");
}

static void no_later_flush_vouches_for_state_that_a_sync_may_have_lost(void **state)
{
    spw_program *program = make_program("tensor a 262144 state\ntensor b 262144 state\n"
                                        "step one 0 r=a w=a\nstep two 0 r=b w=b\n");

    manager = open_manager("device.kind=emulated device.size=256K host.size=128K");
    lender = lender_open();
    lender_lend(&lender, program, 0, IN_FILE, 0, SPW_RESIDENCE_AUTO);
    lender_lend(&lender, program, 1, IN_FILE, 0, SPW_RESIDENCE_AUTO);
    assert_ok(spw_program_plan(program, manager, NULL));
    walker = walker_open(program, false);
    walker_iterate(&walker);
    sync_error = EINTR; /* which loses nothing */
    assert_ok(spw_frame_flush(walker.frame, PATIENCE_NS));
    assert_int_equal(sync_error, 0);
    walker_iterate(&walker);
    sync_error = EIO;
    assert_fails(spw_frame_flush(walker.frame, PATIENCE_NS), -EIO, "cannot sync");
    assert_fails(spw_frame_flush(walker.frame, PATIENCE_NS), -EIO, "may be lost");
    walker_close(&walker);
    spw_manager_close(manager);
    lender_close(&lender);
}

static void growing_the_spill_file_times_out_and_locks_nothing(void **state)
{
    struct player player = player_open("emulated", "device.size=256K host.size=128K");

    player_begin(&player);
    assert_ok(PLAY(&player, {'g', 0, SPW_ACCESS_WRITE, .size_bytes = TENSOR_BYTES}));
    file_system_stalls = player.gives_up = true;
    player.timeout_ns = 5 * SPW_NS_PER_MS;
    assert_stalls(PLAY(&player, {'h', 0, SPW_ACCESS_WRITE, .size_bytes = TENSOR_BYTES}),
                  "the file system of");
    assert_string_equal(manager_text(player.manager, "disk.unanswered_path"), test_directory());
    assert_int_equal(manager_number(player.manager, "disk.reserved_bytes"), 0);
    file_system_stalls = false;
    player.timeout_ns = PATIENCE_NS;
    assert_ok(PLAY(&player, {'h', 0, SPW_ACCESS_WRITE, .size_bytes = TENSOR_BYTES}));
    assert_ok(player_read_back(&player, 'g'));
    player_close(&player);
}

static void the_room_of_a_hold_that_timed_out_is_kept_while_it_is_written(void **state)
{
    spw_program *program = make_program("tensor y 262144 output\nstep one 0 w=y\n");
    spw_output *output;

    manager =
        open_manager("device.kind=emulated device.size=1M host.size=128K disk.path=. disk.size=1M");
    assert_ok(spw_program_plan(program, manager, NULL));
    walker = walker_open(program, false);
    walker_iterate(&walker);
    disk_stall(true);
    assert_stalls(
        spw_output_hold(walker.frame, walker.tensors->handle, 20 * SPW_NS_PER_MS, &output),
        "write");
    assert_fails(spw_output_hold(walker.frame, walker.tensors->handle, 0, &output), -ETIMEDOUT,
                 "the last copy of 'y'");
    assert_int_equal(manager_number(manager, "disk.reserved_bytes"), TENSOR_BYTES);
    disk_stall(false);
    walker_close(&walker);
    assert_int_equal(manager_number(manager, "disk.reserved_bytes"), 0);
    spw_manager_close(manager);
}

static void a_program_that_learns_times_out_behind_anothers_stalled_load(void **state)
{
    static char found[TENSOR_BYTES];
    spw_program *loaded = make_program("tensor a 262144 const\ntensor b 262144 const\n"
                                       "step one 0 r=a\nstep two 0 r=b\n"),
                *learner;
    spw_options *options = make_options("program.device_size=256K");
    struct spw_operand operand = {sizeof operand, "s", TENSOR_BYTES, SPW_TENSOR_STATE,
                                  .access = SPW_ACCESS_WRITE};
    spw_frame *frame;
    spw_pool *pool;

    manager = open_manager("device.kind=emulated device.size=8M host.size=128K disk.path=.");
    assert_ok(spw_program_plan(loaded, manager, options));
    assert_ok(spw_pool_open(manager, SPW_TIER_DEVICE, NULL, &pool));
    assert_ok(spw_program_create(&learner));
    assert_ok(spw_program_learn(learner, pool, NULL));
    assert_ok(spw_frame_open(learner, NULL, &frame));
    disk_stall(true);
    assert_int_equal(spw_program_load(loaded, tensor_named(loaded, "a"), 0, NULL, TENSOR_BYTES, 0),
                     -ETIMEDOUT);

    assert_ok(spw_frame_begin(frame));
    assert_ok(spw_step_use(frame, &operand, 1, PATIENCE_NS));
    memset(operand.data, 5, TENSOR_BYTES);
    assert_ok(spw_step_end(frame));
    assert_stalls(spw_frame_read(frame, operand.tensor, 0, found, sizeof found, SPW_NS_PER_MS),
                  test_directory());
    disk_stall(false);
    assert_ok(spw_frame_read(frame, operand.tensor, 0, found, sizeof found, PATIENCE_NS));
    assert_int_equal(found[TENSOR_BYTES - 1], 5);

    spw_frame_close(frame);
    spw_program_destroy(learner);
    spw_program_destroy(loaded);
    assert_ok(spw_pool_close(pool));
    spw_manager_close(manager);
    spw_options_destroy(options);
}

#define LENT_STATE_TEST(test) \
    cmocka_unit_test_setup_teardown(test, open_lent_state, close_lent_state)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LENT_STATE_TEST(no_step_changes_what_a_flush_is_still_writing),
        LENT_STATE_TEST(a_flush_gets_there_with_no_time_to_wait),
        LENT_STATE_TEST(a_sync_times_out_and_its_failure_is_not_lost),
        cmocka_unit_test(no_later_flush_vouches_for_state_that_a_sync_may_have_lost),
        cmocka_unit_test(growing_the_spill_file_times_out_and_locks_nothing),
        cmocka_unit_test(the_room_of_a_hold_that_timed_out_is_kept_while_it_is_written),
        cmocka_unit_test(a_program_that_learns_times_out_behind_anothers_stalled_load),
    };

    alarm(2 * PATIENCE_NS / SPW_NS_PER_S);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
