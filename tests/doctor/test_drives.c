/* Drives, their mounts and their nodes, as doctor finds them in a made-up sysfs. */
/* doubles: doctor/sysfs_tree */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "doctor/examination.h"
#include "doctor/place_fixes.h"
#include "doctor/sysfs_tree.h"

#define SMALL "device.kind=none host.size=8K host.lock=false "

static void real_drives_are_listed_with_what_is_mounted_from_them(void **state)
{
    tree_drive("nvme10n1", 10, -1);
    tree_file(tree_drive("nvme2c2n1", 11, 1), "hidden", "1\n");
    tree_file(tree_drive("sr0", 12, 0), "size", "0\n");
    tree_file("sys/block/loop0", "size", "100\n");

    const char *drive = tree_drive("nvme2n1", 2, 1);
    tree_file(drive, "queue/io_poll", "1\n");
    tree_file(drive, "nvme2n1p1/dev", "259:3\n");
    tree_file(drive, "nvme2n1p2/dev", "259:4\n");
    tree_file(drive, "nvme2n1p3/dev", "259:5\n");
    tree_file("sys/block/dm-0", "dev", "253:0\n");
    tree_link("sys/block/nvme2n1/nvme2n1p2/holders/dm-0", "sys/block/dm-0");
    tree_file("proc/self", "mountinfo",
              "1 0 259:3 / /mnt/a\\040b\\033 rw - ext4 /dev/nvme2n1p1 rw\n"
              "2 0 253:0 / /volume rw - xfs /dev/mapper/volume rw\n"
              "3 0 0:40 / /copies rw - btrfs /dev/nvme2n1p3 rw\n"
              "4 0 259:30 / /elsewhere rw - ext4 /dev/nvme2n11 rw\n");

    assert_json(examine(SMALL), "drives",
                "[{\"name\":\"nvme2n1\",\"model\":\"Fast Drive\",\"size_bytes\":1073741824,"
                "\"numa_node\":1,\"poll_queues\":true,"
                "\"mount_points\":[\"/mnt/a b\\u001B\",\"/volume\",\"/copies\"]},"
                "{\"name\":\"nvme10n1\",\"model\":\"Fast Drive\",\"size_bytes\":1073741824,"
                "\"numa_node\":null,\"poll_queues\":false,\"mount_points\":[]}]");
    assert_contains(examined_text(), "nvme2n1: Fast Drive, 1 GiB, node 1, poll queues, mounted at "
                                     "/mnt/a b? /volume /copies\n");
}

static void a_drive_on_another_node_is_only_a_warning(void **state)
{
    tree_drive("nvme0n1", 0, 0);
    tree_drive("nvme1n1", 1, 1);
    tree_put_places_on("nvme1n1");

    json_t *report = examine(SMALL "disk.engine=threads disk.path=. host.numa_node=0");
    json_t *finding =
        expect_finding(report, "disk.node", "warning", "is on node 1 and the arena on node 0");
    assert_json(report, "opens", "true");
    assert_json(report, "places.0.device", "\"nvme1n1\"");
    assert_string_equal(fix_of(finding, "inspect"), "lsblk -f /dev/nvme0n1");
    assert_string_equal(fix_of(finding, "setting"), "host.numa_node = 1");

    finding = expect_finding(examine(SMALL "disk.engine=threads disk.path=."), "host.numa_node",
                             "warning", "may lie on any");
    assert_string_equal(fix_of(finding, "setting"), "host.numa_node = 1");
    assert_json(examine(SMALL "disk.engine=threads disk.path=. host.numa_node=1"), "findings",
                "[]");
}

static void iopoll_needs_poll_queues(void **state)
{
    require_engine("io_uring");
    tree_drive("nvme0n1", 0, 0);
    tree_put_places_on("nvme0n1");
    json_t *report = examine(SMALL "disk.path=. disk.iopoll=true");

    assert_json(report, "opens", "false");
    if (!strcmp(json_at(report, "io_uring.works"), "false"))
        skip(); /* this user's other rings have used up a tight memlock limit */
    assert_contains(
        fix_of(expect_finding(report, "disk.iopoll", "problem", "no poll queues"), "persistent"),
        "nvme.poll_queues=4");
}

static void a_place_in_memory_is_replaced_by_one_on_a_drive(void **state)
{
    char folder[PATH_MAX], text[2 * PATH_MAX];
    struct stat memory, here;

    if (stat("/dev/shm", &memory) || stat(".", &here) || memory.st_dev == here.st_dev ||
        access("/dev/shm", W_OK))
        skip();
    assert_non_null(getcwd(folder, sizeof folder));
    tree_drive("nvme0n1", 0, 0);
    snprintf(text, sizeof text,
             "1 0 259:0 / %s rw - ext4 /dev/nvme0n1 rw\n2 0 259:0 / / ro - ext4 /dev/nvme0n1 ro\n",
             folder);
    tree_file("proc/self", "mountinfo", text);

    json_t *report = examine(SMALL "disk.engine=threads disk.path=/dev/shm,sys");
    json_t *finding = expect_finding(report, "disk.direct", "problem", "is in memory");
    assert_json(report, "places.0.direct", "false");
    assert_json(report, "places.1.direct", "true");
    snprintf(text, sizeof text, "disk.path = %s/spillway,sys", folder);
    assert_string_equal(fix_of(finding, "setting"), text);
    assert_contains(fix_of(finding, "now"), "sudo install -d");
}

static void a_raw_device_gets_the_fix_for_its_error(void **state)
{
    static const struct {
        int error;
        const char *fix;
    } cases[] = {
        {-EMEDIUMTYPE, "sudo spillway disk format '/dev/a b'"},
        {-EBUSY, "sudo fuser -v '/dev/a b'"},
        {-EPERM, "--device '/dev/a b'"},
        {-EACCES, "SUBSYSTEM==\"block\", ATTR{wwid}==\"eui.0123\", OWNER="},
    };

    tree_file("sys/dev/block/0:0", "wwid", "eui.0123\n");
    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        struct place place = {.path = "/dev/a b", .is_raw = true, .error = cases[i].error};
        struct checkup checkup = {0};

        diagnose(&checkup.findings, SEVERITY_PROBLEM, "disk.path", "refused");
        prescribe_access(&checkup, &place);

        const struct finding *finding = checkup.findings.list.items;
        assert_contains(finding->fixes.items[finding->fixes.count - 1].text, cases[i].fix);
        checkup_free(&checkup);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYSFS_TREE_TEST(real_drives_are_listed_with_what_is_mounted_from_them),
        SYSFS_TREE_TEST(a_drive_on_another_node_is_only_a_warning),
        SYSFS_TREE_TEST(iopoll_needs_poll_queues),
        SYSFS_TREE_TEST(a_place_in_memory_is_replaced_by_one_on_a_drive),
        SYSFS_TREE_TEST(a_raw_device_gets_the_fix_for_its_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
