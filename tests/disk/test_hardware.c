/* Finding a drive's node and limits, in a made-up sysfs. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "disk/hardware.h"
#include "host/node.h"
#include "support/rig.h"

#define NEAR "devices/pci0/0.1/nvme/nvme0/nvme0n1"
#define FAR "devices/pci1/1.1/nvme/nvme1/nvme1n1"

static char root[256];

/* Makes the folders on the way. Valid until the next call. */
static const char *path_to(const char *name)
{
    static char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    return path;
}

static void put(const char *name, const char *text)
{
    FILE *file = fopen(path_to(name), "w");

    assert_non_null(file);
    fprintf(file, "%s\n", text);
    fclose(file);
}

static void link_to(const char *target, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s", path_to(target));
    assert_int_equal(symlink(path, path_to(name)), 0);
}

static int make_machine(void **state)
{
    snprintf(root, sizeof root, "%s/spillway-test-XXXXXX", test_directory());
    assert_non_null(mkdtemp(root));
    put("devices/pci0/0.1/numa_node", "0");
    put("devices/pci1/1.1/numa_node", "1");
    put("devices/pci2/2.1/numa_node", "-1");
    put("devices/pci2/2.1/virtio0/block/vda/size", "8");
    put(NEAR "/size", "8");
    put(FAR "/device/model", "Fast Drive 9   ");
    put(FAR "/queue/max_segments", "127");
    put(FAR "/queue/max_sectors_kb", "512");
    put(FAR "/queue/io_poll", "1");
    put(FAR "/nvme1n1p2/partition", "2");
    link_to(FAR "/nvme1n1p2", "devices/virtual/block/dm-0/slaves/nvme1n1p2");
    link_to(NEAR, "devices/virtual/block/md0/slaves/nvme0n1");
    link_to(FAR, "devices/virtual/block/md0/slaves/nvme1n1");
    link_to("devices/virtual/subsys1", "devices/virtual/subsys1/nvme5n1/device");
    link_to("devices/pci1/1.1/nvme/nvme1", "devices/virtual/subsys1/nvme1");
    return 0;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    return remove(path);
}

static int remove_machine(void **state)
{
    return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void a_partition_has_its_drives_traits(void **state)
{
    struct spw_hardware found = spw_hardware_at(path_to(FAR "/nvme1n1p2"));

    assert_string_equal(found.name, "nvme1n1p2");
    assert_string_equal(found.model, "Fast Drive 9");
    assert_int_equal(found.node, 1);
    assert_int_equal(found.command_bytes, 508 * SPW_KIB);
    assert_true(found.has_poll_queues);
}

static void a_stack_has_a_node_if_its_members_agree(void **state)
{
    assert_int_equal(spw_hardware_at(path_to("devices/virtual/block/dm-0")).node, 1);
    assert_int_equal(spw_hardware_at(path_to("devices/virtual/subsys1/nvme5n1")).node, 1);
    assert_int_equal(spw_hardware_at(path_to("devices/virtual/block/md0")).node, SPW_NO_NODE);
}

static void what_sysfs_does_not_know_is_unknown(void **state)
{
    struct spw_hardware found = spw_hardware_at(path_to("devices/pci2/2.1/virtio0/block/vda"));

    assert_true(found.node == SPW_NO_NODE && !found.has_poll_queues && !found.command_bytes);
    assert_string_equal(spw_hardware_of(0).name, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_partition_has_its_drives_traits),
        cmocka_unit_test(a_stack_has_a_node_if_its_members_agree),
        cmocka_unit_test(what_sysfs_does_not_know_is_unknown),
    };

    return cmocka_run_group_tests(tests, make_machine, remove_machine);
}
