/* The machine's real drives, and what is mounted from each. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "doctor/checkup.h"
#include "doctor/sysfs.h"
#include "host/mounts.h"

enum { SYSFS_SECTOR_BYTES = 512, MAX_STACKED_DEVICES = 8 };

static bool suits_spills(const struct spw_mount *mount)
{
    return (!strcmp(mount->file_system, "ext4") || !strcmp(mount->file_system, "xfs")) &&
           !strncmp(mount->options, "rw", 2) && strncmp(mount->point, "/boot", 5) != 0;
}

static int add_mount(struct drive *drive, const struct spw_mount *mount)
{
    for (size_t i = 0; i < drive->mounts.count; i++)
        if (!strcmp(drive->mounts.items[i].point, mount->point))
            return 0;
    if (!SPW_ARRAY_RESERVE(&drive->mounts, 1))
        return -ENOMEM;

    char *point = strdup(mount->point);
    if (!point)
        return spw_fail_memory();
    drive->mounts.items[drive->mounts.count++] = (struct drive_mount){point, suits_spills(mount)};
    return 0;
}

/* Of a block device, its partitions, and the RAIDs and volumes that are built on any of them. */
static int find_mounts(struct drive *drive, const char *folder, int depth)
{
    struct sysfs_line number = sysfs_line(folder, "dev");
    struct spw_kernel_file mounts = spw_mounts_open();
    const char *name = basename(folder);
    struct spw_mount mount;
    char pattern[2 * PATH_MAX];
    glob_t above = {0};
    int status = 0;

    /* Btrfs makes up a device number of its own. */
    while (!status && spw_mounts_next(&mounts, &mount))
        if (!strcmp(mount.device, number.text) ||
            (!strncmp(mount.source, "/dev/", 5) && !strcmp(mount.source + 5, name)))
            status = add_mount(drive, &mount);
    spw_kernel_file_close(&mounts);

    snprintf(pattern, sizeof pattern, "%s/{%s*,holders/*}", folder, name);
    if (depth < MAX_STACKED_DEVICES)
        glob(pattern, GLOB_BRACE, NULL, &above);
    for (size_t i = 0; !status && i < above.gl_pathc; i++)
        status = find_mounts(drive, above.gl_pathv[i], depth + 1);
    globfree(&above);
    return status;
}

static int add_drive(struct checkup *checkup, const char *folder)
{
    uint64_t size_bytes = spw_kernel_number(folder, "size", NULL, 0) * SYSFS_SECTOR_BYTES;

    /* The hidden ones are the single paths to an NVMe namespace that has its own entry. */
    if (!size_bytes || spw_kernel_number(folder, "hidden", NULL, 0))
        return 0;
    if (SPW_ARRAY_PUSH(&checkup->drives, (struct drive){.hardware = spw_hardware_at(folder),
                                                        .size_bytes = size_bytes}))
        return -ENOMEM;
    return find_mounts(&checkup->drives.items[checkup->drives.count - 1], folder, 0);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

int examine_drives(struct checkup *checkup)
{
    glob_t links = {0};
    int status = 0;

    /* Loop devices, RAM disks, RAIDs and volumes have no such link. */
    if (!glob("/sys/block/*/device", GLOB_NOSORT, NULL, &links))
        qsort(links.gl_pathv, links.gl_pathc, sizeof *links.gl_pathv, compare_names);
    for (size_t i = 0; !status && i < links.gl_pathc; i++) {
        *strrchr(links.gl_pathv[i], '/') = '\0';
        status = add_drive(checkup, links.gl_pathv[i]);
    }
    globfree(&links);
    return status;
}
