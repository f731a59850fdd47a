/* Doctor on a real kernel: what it finds, and that its commands cure it. */
#include <unistd.h>

#include "doctor/examination.h"
#include "vm/guest.h"

#define ON_NODE1 "doctor --json --device-kind none --host-size 8M --host-numa-node 1 "

/* The guest has only root, and so no sudo. */
static void paste(const char *command)
{
    assert_contains(command, "sudo ");
    shell("sudo() { \"$@\"; }; PATH=$PATH:/%s; %s", BUILD_DIR, command);
}

static void the_fix_for_a_short_pool_is_exactly_enough(void **state)
{
    resize_pool(1, 1);
    json_t *report = json_report(spillway(ON_NODE1 "--disk-size 0"), 1);

    assert_json(report, "nodes.0.hugetlb_2m", "{\"pages\":16,\"free_pages\":16}");
    assert_json(report, "nodes.1.hugetlb_1g", "{\"pages\":1,\"free_pages\":1}");
    paste(fix_of(expect_finding(report, "host.pages", "problem", "node 1 has 1 free"), "now"));

    report = json_report(spillway(ON_NODE1 "--disk-size 0"), 0);
    assert_json(report, "nodes.1.hugetlb_2m", "{\"pages\":4,\"free_pages\":4}");
    assert_json(report, "findings", "[]");
}

static void a_raw_device_opens_and_polls_once_it_is_formatted(void **state)
{
    erase_drive(NODE1);
    json_t *report = json_report(spillway(ON_NODE1 "--disk-iopoll --disk-path " NODE1), 1);

    assert_json(report, "places.0.raw", "true");
    paste(fix_of(expect_finding(report, "disk.path", "problem", "not given to Spillway"), "now"));

    report = json_report(spillway(ON_NODE1 "--disk-iopoll --disk-path " NODE1), 0);
    assert_json(report, "places.0.numa_node", "1");
    assert_json(report, "places.0.iopoll", "true");
    assert_json(report, "places.0.free_bytes", "65011712");
    assert_json(report, "findings", "[]");
}

static void a_mounted_drive_is_found_with_its_node(void **state)
{
    mount_ext4(NODE1);
    json_t *report = json_report(spillway(ON_NODE1 "--host-numa-node 0 --disk-path /mnt"), 0);

    assert_int_equal(json_array_size(json_object_get(report, "drives")), 5);
    assert_contains(json_at(report, "drives"),
                    "\"model\":\"QEMU NVMe Ctrl\",\"size_bytes\":67108864,\"numa_node\":1,"
                    "\"poll_queues\":true,\"mount_points\":[\"/mnt\"]");
    assert_json(report, "places.0.file_system", "\"ext4\"");
    expect_finding(report, "disk.node", "warning", "on node 1 and the arena on node 0");

    report = json_report(spillway(ON_NODE1 "--disk-path /tmp," NODE1), 1);
    assert_string_equal(fix_of(expect_finding(report, "disk.direct", "problem", "/tmp"), "setting"),
                        "disk.path = /mnt/spillway," NODE1);
    expect_finding(report, "disk.path", "problem", "is mounted");
}

static void the_sysctl_is_told_from_seccomp(void **state)
{
    if (access("/proc/sys/kernel/io_uring_disabled", F_OK))
        skip(); /* it came with Linux 6.6 */
    shell("sysctl -w kernel.io_uring_disabled=2");
    json_t *report = json_report(spillway(ON_NODE1 "--disk-size 0"), 0);

    paste(fix_of(find_finding(report, "disk.engine", 0), "now"));
    assert_json(report, "io_uring.denied_by", "[\"sysctl\"]");
    assert_json(json_report(spillway(ON_NODE1 "--disk-size 0"), 0), "io_uring.works", "true");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(the_fix_for_a_short_pool_is_exactly_enough),
        guest_test(a_raw_device_opens_and_polls_once_it_is_formatted),
        guest_test(a_mounted_drive_is_found_with_its_node),
        guest_test(the_sysctl_is_told_from_seccomp),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
