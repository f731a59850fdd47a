/* Nodes, stripes and polling on NVMe drives. */
#include <stdio.h>
#include <unistd.h>

#include "vm/guest.h"

#define NO_URING "/proc/sys/kernel/io_uring_disabled"

/* The CPUs that each thread with such a name may run on, sorted, as in "0-1 1". */
static const char *cpus_of_threads(const char *name)
{
    return shell("echo $(grep -l '^Name:.%s' /proc/%d/task/*/status | xargs grep -h "
                 "Cpus_allowed_list | cut -f2 | sort)",
                 name, getpid());
}

/* By the kernel's count, since it booted. */
static uint64_t bytes_written_to(const char *drive)
{
    return 512 *
           strtoull(shell("awk '{ print $7 }' /sys/block/$(basename $(readlink %s))/stat", drive),
                    NULL, 10);
}

static int format_drives(void **state)
{
    format_drive(PLAIN);
    format_drive(NODE1);
    format_drive(SLOW);
    return 0;
}

static void rings_run_on_their_drives_node_or_else_the_arenas(void **state)
{
    struct job *job = start_job("disk.path=" PLAIN "," NODE1 " disk.shares=1,1 disk.threads=2");

    assert_string_equal(manager_text(job->manager, "drive.0.numa_node"), "unknown");
    assert_int_equal(drive_number(job, 1, "numa_node"), 1);
    assert_string_equal(manager_text(job->manager, "drive.1.device"),
                        shell("basename $(readlink " NODE1 ")"));
    assert_string_equal(cpus_of_threads("spw-uring"), "0-1 0-1 1 1");
    end_job(job);

    job = start_job("disk.path=" PLAIN "," NODE1
                    " disk.shares=1,1 disk.sqpoll=true host.numa_node=0");
    assert_string_equal(cpus_of_threads("spw-uring"), "0 1");
    assert_string_equal(cpus_of_threads("iou-sqp"), "0 1");
    replay_cleanly(&job->replay, 1);
}

static void stripes_follow_the_given_shares(void **state)
{
    uint64_t before[] = {bytes_written_to(PLAIN), bytes_written_to(NODE1)};
    struct job *job = start_job("disk.path=" PLAIN "," NODE1 " disk.shares=1,3 disk.chunk_size=64K "
                                "device.kind=emulated device.size=4M");

    replay_cleanly(&job->replay, 2);
    end_job(job);
    uint64_t first = bytes_written_to(PLAIN) - before[0],
             second = bytes_written_to(NODE1) - before[1];
    assert_true(first + second > WORKLOAD_BYTES);
    assert_in_range(100 * first / (first + second), 20, 30);
}

static void a_throttled_drive_is_measured_and_gets_less(void **state)
{
    struct job *job = start_job("disk.path=" SLOW "," NODE1 " disk.size=16M disk.chunk_size=64K");

    replay_cleanly(&job->replay, 1);
    assert_true(2 * drive_number(job, 0, "share") <= drive_number(job, 1, "share"));
    assert_in_range(drive_number(job, 0, "read_bytes"), 1, drive_number(job, 1, "read_bytes"));
}

static uint64_t interrupts_of(const char *drive)
{
    return strtoull(shell("drive=$(basename $(readlink %s)); awk \"/${drive%%n1}q/ "
                          "{ sum += \\$2 + \\$3 } END { print sum }\" /proc/interrupts",
                          drive),
                    NULL, 10);
}

/* Chunks are larger than these drives' commands. */
static void run_polled(const char *paths, bool sqpoll, bool iopoll)
{
    struct job *job = start_job("disk.path=%s disk.sqpoll=%s disk.iopoll=%s", paths,
                                sqpoll ? "true" : "false", iopoll ? "true" : "false");

    replay_cleanly(&job->replay, 1);
    assert_int_equal(drive_number(job, 0, "sqpoll"), sqpoll);
    assert_int_equal(drive_number(job, 0, "iopoll"), iopoll);
    assert_true(drive_number(job, 0, "read_bytes") > WORKLOAD_BYTES / 4);
    end_job(job);
}

static void sqpoll_gives_right_bytes(void **state)
{
    run_polled(PLAIN, true, false);
}

static void iopoll_gives_right_bytes_without_interrupts(void **state)
{
    struct job *job = start_job("disk.path=" PLAIN " disk.iopoll=true");
    uint64_t before = interrupts_of(PLAIN);

    replay_cleanly(&job->replay, 1);
    assert_true(before > 0);
    assert_int_equal(interrupts_of(PLAIN), before);
    end_job(job);

    /* Small pages make the most segments. */
    run_polled(NODE1 " host.pages=4k disk.chunk_size=4M", false, true);
}

static void both_kinds_of_polling_work_together(void **state)
{
    run_polled(PLAIN "," NODE1 " disk.shares=1,1", true, true);
}

static void a_file_on_a_partition_has_its_drives_node_and_can_be_polled(void **state)
{
    shell("echo , | sfdisk -q " NODE1 "; ln -sf $(readlink " NODE1 ")p1 /tmp/partition");
    mount_ext4("/tmp/partition");

    struct job *job = start_job("disk.path=/mnt," PLAIN " disk.shares=1,1 disk.iopoll=true");
    replay_cleanly(&job->replay, 2);
    assert_int_equal(drive_number(job, 0, "numa_node"), 1);
    assert_int_equal(drive_number(job, 0, "raw"), false);
    assert_int_equal(drive_number(job, 0, "iopoll"), true);
    assert_int_equal(drive_number(job, 1, "raw"), true);
}

static void threads_take_over_where_the_sysctl_disables_io_uring(void **state)
{
    spw_manager *manager;

    if (access(NO_URING, F_OK))
        skip(); /* it came with Linux 6.6 */
    shell("echo 2 >" NO_URING);
    int status =
        try_open_manager("device.kind=none host.size=4M strict=true disk.path=" PLAIN, &manager);
    assert_contains(spw_last_error(), "kernel.io_uring_disabled");
    struct job *job = start_job("strict=false disk.path=" PLAIN);
    shell("echo 0 >" NO_URING);

    assert_int_not_equal(status, 0);
    assert_string_equal(manager_text(job->manager, "disk.engine"), "threads");
    replay_cleanly(&job->replay, 1);
}

static void the_threads_engine_stripes_raw_devices_too(void **state)
{
    struct job *job = start_job("disk.path=" PLAIN "," NODE1
                                " disk.shares=1,1 disk.engine=threads disk.threads=2");

    replay_cleanly(&job->replay, 1);
    assert_string_equal(cpus_of_threads("spw-disk"), "0-1 0-1 1 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(rings_run_on_their_drives_node_or_else_the_arenas),
        guest_test(stripes_follow_the_given_shares),
        guest_test(a_throttled_drive_is_measured_and_gets_less),
        guest_test(the_threads_engine_stripes_raw_devices_too),
        guest_test(sqpoll_gives_right_bytes),
        guest_test(iopoll_gives_right_bytes_without_interrupts),
        guest_test(both_kinds_of_polling_work_together),
        guest_test(a_file_on_a_partition_has_its_drives_node_and_can_be_polled),
        guest_test(threads_take_over_where_the_sysctl_disables_io_uring),
    };
    return cmocka_run_group_tests(tests, format_drives, NULL);
}
