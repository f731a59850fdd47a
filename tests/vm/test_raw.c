/* Which devices 'spillway disk format' and a manager take, and that they leave the others alone. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "vm/guest.h"

#define PARTITION "/tmp/partition"

/* Sectors written or discarded, by the kernel's count. */
static uint64_t count_changes(void)
{
    return strtoull(
        shell("sync; awk '{ print $7 + $14 }' /sys/block/$(basename $(readlink " PLAIN "))/stat"),
        NULL, 10);
}

static void assert_format_refused(const char *device, const char *cause)
{
    uint64_t change_count = count_changes();

    assert_refused(spillway("disk format %s", device), 1, cause);
    assert_int_equal(count_changes(), change_count);
}

static void assert_open_refused(int status, const char *cause)
{
    uint64_t change_count = count_changes();
    spw_manager *manager;

    assert_fails(try_open_manager("device.kind=none host.size=4M disk.path=" PLAIN, &manager),
                 status, cause);
    assert_int_equal(count_changes(), change_count);
}

static void make_partition(const char *table)
{
    erase_drive(PLAIN);
    shell("echo , | sfdisk -q --label %s " PLAIN "; ln -sf $(readlink " PLAIN ")p1 " PARTITION,
          table);
}

static void a_device_is_used_only_once_it_is_formatted(void **state)
{
    erase_drive(PLAIN);
    assert_open_refused(-EMEDIUMTYPE, "run 'spillway disk format " PLAIN "'");

    json_t *report = json_report(spillway("disk format --json " PLAIN), 0);
    assert_string_equal(report_text(report, "path"), PLAIN);
    assert_string_equal(report_text(report, "model"), "QEMU NVMe Ctrl");
    assert_true(json_is_null(json_object_get(report, "numa_node")));
    assert_int_equal(report_number(report, NULL, "size_bytes"), DRIVE_BYTES);
    assert_int_equal(report_number(report, NULL, "usable_bytes"), DRIVE_BYTES - 2 * SPW_MIB);

    report =
        clean_report(spillway("run " WORKLOAD_TRACE " --device-size 4M --host-size 4M "
                              "--iterations 2 --program-plan-time 1ms --json --disk-path " PLAIN));
    assert_int_equal(report_number(report, "size_bytes", "disk"), DRIVE_BYTES - 2 * SPW_MIB);
    assert_true(report_number(report, "bytes_per_iteration", "disk_write") > 0);

    const struct process *again = spillway("disk format " PLAIN);
    assert_int_equal(again->exit_status, 0);
    assert_contains(again->output, "(62 MiB)");
}

static void signatures_are_refused_until_wipefs_has_erased_them(void **state)
{
    erase_drive(PLAIN);
    shell("/tools/mke2fs -qF -t ext4 -L photos " PLAIN);
    assert_format_refused(PLAIN, "it holds a signature of ext4 labelled 'photos'; if all of that "
                                 "may be lost, run 'wipefs --all " PLAIN "' first");
    shell("printf 'LUKS\\272\\276\\0\\1' | dd of=" PLAIN " conv=fsync");
    assert_format_refused(PLAIN, "crypto_LUKS and a signature of ext4");

    shell("wipefs --all " PLAIN);
    json_report(spillway("disk format --json " PLAIN), 0);
}

static void partition_tables_are_refused_even_if_only_the_backup_is_left(void **state)
{
    make_partition("dos");
    assert_format_refused(PLAIN, "a partition table (dos)");
    make_partition("gpt");
    assert_format_refused(PLAIN, "a partition table (gpt)");
    shell("dd if=/dev/zero of=" PLAIN " bs=4096 count=8 conv=fsync");
    assert_format_refused(PLAIN, "a partition table (gpt)");
}

static void a_partition_can_be_formatted_and_then_guards_its_drive(void **state)
{
    make_partition("gpt");
    json_report(spillway("disk format --json " PARTITION), 0);

    struct job *job = start_job("disk.path=" PARTITION);
    replay_cleanly(&job->replay, 1);
    assert_refused(spillway("disk format " PLAIN), 1, "p1 is open in process");
    assert_null(strstr(shell("sfdisk --verify " PLAIN), "corrupt"));
}

static void what_is_mounted_is_refused(void **state)
{
    erase_drive(PLAIN);
    mount_ext4(PLAIN);
    shell("mount -o remount,ro /mnt");
    assert_format_refused(PLAIN, "it is mounted on '/mnt'");
    assert_open_refused(-EBUSY, "mounted");
    shell("umount /mnt");

    make_partition("dos");
    mount_ext4(PARTITION);
    shell("mount -o remount,ro /mnt");
    assert_format_refused(PLAIN, "p1 is mounted on '/mnt'");

    /* As in another container, no table shows this mount. */
    int fd = open("/mnt", O_RDONLY | O_CLOEXEC);
    shell("umount -l /mnt");
    assert_format_refused(PLAIN, "it or a partition of it is mounted");
    close(fd);
}

static void swap_is_refused(void **state)
{
    erase_drive(PLAIN);
    shell("mkswap " PLAIN "; swapon " PLAIN);
    assert_format_refused(PLAIN, "it is in use as swap");
    shell("swapoff " PLAIN);
    assert_format_refused(PLAIN, "a signature of swap");
}

static void what_holds_no_signature_but_is_in_use_is_refused(void **state)
{
    erase_drive(PLAIN);
    int fd = open(PLAIN, O_RDONLY | O_CLOEXEC);
    assert_format_refused(PLAIN, "'test_raw'");
    close(fd);

    shell("insmod /modules/loop.ko*; losetup /dev/loop0 " PLAIN);
    assert_format_refused(PLAIN, "it is held by the loop device loop0");
    shell("losetup -d /dev/loop0");

    shell("insmod /modules/md-mod.ko*; echo md0 >/sys/module/md_mod/parameters/new_array; "
          "cd /sys/block/md0/md; echo none >metadata_version; "
          "cat /sys/block/$(basename $(readlink " PLAIN "))/dev >new_dev");
    assert_format_refused(PLAIN, "it is held by md0");
    shell("echo clear >/sys/block/md0/md/array_state");
}

static void a_read_only_device_is_refused(void **state)
{
    format_drive(PLAIN);
    shell("blockdev --setro " PLAIN);
    assert_format_refused(PLAIN, "it is read-only");
    assert_open_refused(-EROFS, "it is read-only");
    shell("blockdev --setrw " PLAIN);
}

static void a_device_that_was_put_to_another_use_since_is_refused(void **state)
{
    format_drive(PLAIN);
    /* This label survives, as it does with programs that spare the boot sector. */
    shell("head -c 512 " PLAIN " >/tmp/label; mkswap " PLAIN
          "; dd if=/tmp/label conv=fsync of=" PLAIN);
    assert_open_refused(-EMEDIUMTYPE, "something else has written to '" PLAIN "'");
    assert_format_refused(PLAIN, "a signature of swap");

    format_drive(PLAIN);
    shell("echo x | dd of=" PLAIN " bs=4096 seek=16382 conv=fsync");
    assert_open_refused(-EMEDIUMTYPE, "something else has written to '" PLAIN "'");
}

static void a_device_has_one_user_at_a_time(void **state)
{
    format_drive(PLAIN);
    struct job *job = start_job("disk.path=" PLAIN);

    assert_open_refused(-EBUSY, "open in another manager");
    assert_refused(
        spillway("run " WORKLOAD_TRACE " --device-size 4M --host-size 4M --disk-path " PLAIN), 1,
        "open in another manager");
    assert_format_refused(PLAIN, "it is open in process");
    replay_cleanly(&job->replay, 1);
}

static const char *digest_margins(void)
{
    return shell("for at in 0 15; do dd if=" PARTITION
                 " bs=1M skip=$at count=1 iflag=direct 2>/dev/null; done | md5sum");
}

static void a_run_that_fills_the_device_leaves_its_margins_alone(void **state)
{
    char digest[64];

    erase_drive(NODE1);
    shell("echo ,16M | sfdisk -q " NODE1 "; ln -sf $(readlink " NODE1 ")p1 " PARTITION);
    json_t *report = json_report(spillway("disk format --json " PARTITION), 0);
    assert_int_equal(report_number(report, NULL, "numa_node"), 1);
    snprintf(digest, sizeof digest, "%s", digest_margins());

    /* Seven tensors fill all 14 MiB, since the host holds only the one in use. */
    shell("exec >/tmp/full.trace; echo spillway-trace 1; names='a b c d e f g'; "
          "for name in $names; do echo tensor $name 2097152 state; done; "
          "for name in $names; do echo step use_$name 0 r=$name w=$name; done");
    report = clean_report(
        spillway("run /tmp/full.trace --device-kind none --host-size 2M "
                 "--iterations 2 --program-plan-time 1ms --json --disk-path " PARTITION));
    assert_int_equal(report_number(report, "peak_bytes", "disk"), 14 * SPW_MIB);
    assert_string_equal(digest_margins(), digest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(a_device_is_used_only_once_it_is_formatted),
        guest_test(signatures_are_refused_until_wipefs_has_erased_them),
        guest_test(partition_tables_are_refused_even_if_only_the_backup_is_left),
        guest_test(a_partition_can_be_formatted_and_then_guards_its_drive),
        guest_test(what_is_mounted_is_refused),
        guest_test(swap_is_refused),
        guest_test(what_holds_no_signature_but_is_in_use_is_refused),
        guest_test(a_read_only_device_is_refused),
        guest_test(a_device_that_was_put_to_another_use_since_is_refused),
        guest_test(a_device_has_one_user_at_a_time),
        guest_test(a_run_that_fills_the_device_leaves_its_margins_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
