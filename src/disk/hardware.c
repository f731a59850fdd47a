#include "disk/hardware.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/numbers.h"
#include "base/text.h"
#include "host/kernel_file.h"
#include "host/node.h"

enum { MAX_STACKED_DEVICES = 8 };

static int node_of(const char *folder, int depth);

/* RAID and the device mapper list their members, and NVMe multipath its controllers. */
static int node_of_members(const char *folder, int depth)
{
    char pattern[PATH_MAX + 64];
    glob_t members = {0};
    int node = SPW_NO_NODE;

    snprintf(pattern, sizeof pattern, "%s/{slaves/*,device/nvme{,[0-9],[0-9][0-9]}[0-9]}", folder);
    glob(pattern, GLOB_BRACE, NULL, &members);
    for (size_t i = 0; i < members.gl_pathc; i++) {
        int found = node_of(members.gl_pathv[i], depth + 1);

        node = !i || found == node ? found : SPW_NO_NODE;
        if (node == SPW_NO_NODE)
            break;
    }
    globfree(&members);
    return node;
}

/* The nearest ancestor that knows, which is usually the PCI function. */
static int node_of(const char *folder, int depth)
{
    char path[PATH_MAX];

    if (depth > MAX_STACKED_DEVICES || !realpath(folder, path))
        return SPW_NO_NODE;
    for (char *end; (end = strrchr(path, '/')) && strstr(path, "/devices/"); *end = '\0') {
        uint64_t node = spw_kernel_number(path, "numa_node", NULL, UINT64_MAX);
        int found = node <= INT_MAX ? (int)node : node_of_members(path, depth);

        if (found != SPW_NO_NODE)
            return found;
    }
    return SPW_NO_NODE;
}

static void describe_disk(const char *disk, struct spw_hardware *hardware)
{
    struct spw_kernel_file model = spw_kernel_file_open(disk, "device/model");
    uint64_t segment_count = spw_kernel_number(disk, "queue/max_segments", NULL, 0);
    uint64_t most_bytes = spw_kernel_number(disk, "queue/max_sectors_kb", NULL, 0) * SPW_KIB;

    if (spw_kernel_file_next(&model))
        snprintf(hardware->model, sizeof hardware->model, "%s", spw_trim(model.line));
    spw_kernel_file_close(&model);
    hardware->has_poll_queues = spw_kernel_number(disk, "queue/io_poll", NULL, 0);
    hardware->command_bytes =
        spw_min(segment_count, most_bytes / SPW_SECTOR_BYTES) * SPW_SECTOR_BYTES;
}

struct spw_hardware spw_hardware_at(const char *folder)
{
    struct spw_hardware hardware = {.node = node_of(folder, 0)};
    char path[PATH_MAX];

    if (!realpath(folder, path))
        return hardware;
    char *last_slash = strrchr(path, '/');
    snprintf(hardware.name, sizeof hardware.name, "%s", last_slash + 1);
    if (spw_kernel_number(path, "partition", NULL, 0))
        *last_slash = '\0';
    describe_disk(path, &hardware);
    return hardware;
}

struct spw_hardware spw_hardware_of(dev_t device)
{
    char folder[64];

    snprintf(folder, sizeof folder, "/sys/dev/block/%u:%u", major(device), minor(device));
    return spw_hardware_at(folder);
}

struct spw_hardware spw_hardware_under(int fd)
{
    struct stat place;

    return fstat(fd, &place) ? (struct spw_hardware){.node = SPW_NO_NODE}
                             : spw_hardware_of(place.st_dev);
}

bool spw_hardware_is_virtio(const struct spw_hardware *hardware)
{
    return !strncmp(hardware->name, "vd", 2);
}
