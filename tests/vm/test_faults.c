/* Drives that fail, vanish and fill up, as the kernel reports that. */
#include "vm/guest.h"

#define RUN "run " WORKLOAD_TRACE " --device-kind none --host-size 4M --program-plan-time 1ms "

static void remove_plain_drive(void)
{
    shell("echo 1 >/sys/block/$(basename $(readlink " PLAIN "))/device/device/remove");
}

static int tidy_and_rescan(void **state)
{
    tidy_guest(state);
    shell("echo 1 >/sys/bus/pci/rescan; "
          "until serial=$(grep -l ^plain /sys/block/nvme*n1/device/serial); do sleep 0.1; done; "
          "drive=/dev/$(echo $serial | cut -d/ -f4); until [ -b $drive ]; do sleep 0.1; done; "
          "ln -sf $drive " PLAIN);
    return 0;
}

/* Gives the first error, having checked that no wrong byte came before it. */
static int iterate_until_failure(struct job *job)
{
    int status = 0;

    for (int i = 0; !status && i < 3; i++)
        status = replay_iteration(&job->replay);
    assert_int_equal(job->replay.mismatches, 0);
    return status;
}

static void a_read_error_names_the_drive_and_the_cause(void **state)
{
    static const char *const ways[] = {"disk.engine=io_uring", "disk.engine=threads",
                                       "disk.iopoll=true"};

    format_drive(UNREADABLE);
    for (size_t i = 0; i < SPW_COUNT(ways); i++) {
        struct job *job = start_job("disk.path=" UNREADABLE " %s", ways[i]);

        assert_fails(iterate_until_failure(job), -EIO,
                     "of the device '" UNREADABLE "': the drive reported a medium error");
        assert_contains(spw_last_error(), "cannot read '");
        assert_true(drive_number(job, 0, "errors") > 0);
        end_job(job);
    }
    assert_refused(spillway(RUN "--disk-path " UNREADABLE), 1, "medium error");
}

static void a_write_error_names_the_drive_and_the_cause(void **state)
{
    format_drive(UNWRITABLE);
    const struct process *process = spillway(RUN "--disk-path " UNWRITABLE);

    assert_refused(process, 1, "of the device '" UNWRITABLE "': the drive reported a medium error");
    assert_contains(process->errors, "cannot write '");
}

static void a_drive_that_fails_a_write_is_retired_and_the_run_goes_on(void **state)
{
    format_drive(UNWRITABLE);
    format_drive(NODE1);
    struct job *job = start_job("disk.path=" UNWRITABLE "," NODE1 " disk.shares=3,1");

    replay_cleanly(&job->replay, 2);
    assert_string_equal(manager_text(job->manager, "drive.0.state"), "retired");
    assert_string_equal(manager_text(job->manager, "drive.1.state"), "ok");
    assert_contains(job->log, "a drive is retired");
    assert_contains(job->log, UNWRITABLE "': the drive reported a medium error");

    uint64_t written_bytes = drive_number(job, 0, "written_bytes");
    replay_cleanly(&job->replay, 1);
    assert_int_equal(drive_number(job, 0, "written_bytes"), written_bytes);
}

static void lose_drive_in_mid_run(const char *settings, const char *place)
{
    struct job *job = start_job("%s", settings);

    assert_ok(replay_iteration(&job->replay));
    remove_plain_drive();
    assert_int_not_equal(iterate_until_failure(job), 0);
    assert_contains(spw_last_error(), place);
    assert_contains(spw_last_error(), "removed");
}

static void a_removed_device_is_an_error_that_says_so(void **state)
{
    format_drive(PLAIN);
    lose_drive_in_mid_run("disk.path=" PLAIN, "the device '" PLAIN "'");
}

static void a_removed_device_ends_polling_too(void **state)
{
    format_drive(PLAIN);
    lose_drive_in_mid_run("disk.iopoll=true disk.path=" PLAIN, "the device '" PLAIN "'");
}

static void a_file_system_whose_drive_is_removed_is_an_error_that_says_so(void **state)
{
    mount_ext4(PLAIN);
    lose_drive_in_mid_run("disk.path=/mnt", "the spill file in '/mnt'");
}

/* Requests are in flight here, and the kernel may fail them before it shows the drive as gone. */
static void a_command_ends_with_an_error_when_its_drive_is_pulled(void **state)
{
    static struct process process;

    format_drive(PLAIN);
    shell("cat /sys/block/$(basename $(readlink " PLAIN "))/stat >/tmp/before");
    process_start(&process, (struct launch){0}, RUN "--iterations 1000 --disk-path " PLAIN);
    shell("read _ _ before _ </tmp/before; stat=/sys/block/$(basename $(readlink " PLAIN "))/stat; "
          "until read _ _ sectors _ <$stat; [ $sectors -gt $((before + 16384)) ]; do sleep 0.1; "
          "done");
    remove_plain_drive();
    process_finish(&process);
    assert_refused(&process, 1, "of the device '" PLAIN "'");
}

static void a_drive_removed_before_it_holds_anything_is_replaced_by_the_other(void **state)
{
    format_drive(PLAIN);
    format_drive(NODE1);
    struct job *job = plan_job("disk.path=" PLAIN "," NODE1 " disk.shares=1,1");

    remove_plain_drive();
    assert_ok(replay_open(&job->replay));
    replay_cleanly(&job->replay, 1);
    assert_string_equal(manager_text(job->manager, "drive.0.state"), "retired");
    assert_contains(job->log, "removed");
}

static void a_full_file_system_refuses_new_runs_and_spares_old_ones(void **state)
{
    mount_ext4(PLAIN);
    struct job *job = start_job("disk.path=/mnt");

    shell("fallocate -l 64M /mnt/filler || true");
    replay_cleanly(&job->replay, 1);
    end_job(job);

    shell("fallocate -l 64M /mnt/filler || true; truncate -s $(($(stat -c %%s /mnt/filler) - "
          "2097152)) /mnt/filler; sync");
    uint64_t free_blocks = strtoull(shell("stat -f -c %%a /mnt"), NULL, 10);
    const struct process *process = spillway(RUN "--disk-path /mnt --disk-size 16M");
    assert_refused(process, 1, "cannot grow the spill file in '/mnt'");
    assert_contains(process->errors, "No space left on device");
    assert_refused(spillway(RUN "--disk-path /mnt"), 1, "disk");
    assert_int_equal(strtoull(shell("stat -f -c %%a /mnt"), NULL, 10), free_blocks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(a_read_error_names_the_drive_and_the_cause),
        guest_test(a_write_error_names_the_drive_and_the_cause),
        guest_test(a_drive_that_fails_a_write_is_retired_and_the_run_goes_on),
        guest_test(a_full_file_system_refuses_new_runs_and_spares_old_ones),
        cmocka_unit_test_teardown(a_removed_device_is_an_error_that_says_so, tidy_and_rescan),
        cmocka_unit_test_teardown(a_removed_device_ends_polling_too, tidy_and_rescan),
        cmocka_unit_test_teardown(a_file_system_whose_drive_is_removed_is_an_error_that_says_so,
                                  tidy_and_rescan),
        cmocka_unit_test_teardown(a_command_ends_with_an_error_when_its_drive_is_pulled,
                                  tidy_and_rescan),
        cmocka_unit_test_teardown(a_drive_removed_before_it_holds_anything_is_replaced_by_the_other,
                                  tidy_and_rescan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
