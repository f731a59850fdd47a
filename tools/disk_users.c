#include "disk_users.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "host/kernel_file.h"

/* The device, or one of its partitions. */
struct part {
    dev_t device;
    const char *folder; /* in sysfs */
    char subject[64];   /* of a sentence about it */
};

static struct spw_phrase first_line(const char *folder, const char *name)
{
    struct spw_kernel_file file = spw_kernel_file_open(folder, name);
    struct spw_phrase line = {""};

    if (spw_kernel_file_next(&file))
        snprintf(line.text, sizeof line.text, "%s", file.line);
    spw_kernel_file_close(&file);
    return line;
}

/* From "259:1". */
static dev_t parse_device(const char *text)
{
    char *end;
    unsigned major = (unsigned)strtoul(text, &end, 10);

    return makedev(major, *end == ':' ? (unsigned)strtoul(end + 1, NULL, 10) : 0);
}

/* Looks only within /dev, since a path on a dead network mount would never answer. */
static bool names_part(const char *path, const struct part *part)
{
    struct stat place;

    return !strncmp(path, "/dev/", strlen("/dev/")) && !stat(path, &place) &&
           S_ISBLK(place.st_mode) && place.st_rdev == part->device;
}

static int check_mounts(const struct part *part)
{
    struct spw_kernel_file mounts = spw_kernel_file_open("/proc/self", "mountinfo");
    int status = 0;

    while (!status && spw_kernel_file_next(&mounts)) {
        char number[32], place[PATH_MAX];

        if (sscanf(mounts.line, "%*s %*s %31s %*s %4095s", number, place) == 2 &&
            parse_device(number) == part->device)
            status = spw_fail(-EBUSY, "%s is mounted on %s", part->subject, SPW_QUOTE(place));
    }
    spw_kernel_file_close(&mounts);
    return status;
}

static int check_swap(const struct part *part)
{
    struct spw_kernel_file swaps = spw_kernel_file_open("/proc", "swaps");
    int status = 0;

    while (!status && spw_kernel_file_next(&swaps)) {
        swaps.line[strcspn(swaps.line, " \t")] = '\0';
        if (names_part(swaps.line, part))
            status = spw_fail(-EBUSY, "%s is in use as swap", part->subject);
    }
    spw_kernel_file_close(&swaps);
    return status;
}

/* Calls `check` with each path that matches, until it fails. */
static int check_each(const char *folder, const char *pattern, const struct part *part,
                      int (*check)(char *path, const struct part *part))
{
    char whole[PATH_MAX + 32];
    glob_t paths = {0};

    snprintf(whole, sizeof whole, "%s/%s", folder, pattern);
    int status = glob(whole, 0, NULL, &paths) == GLOB_NOSPACE ? spw_fail_memory() : 0;
    for (size_t i = 0; !status && i < paths.gl_pathc; i++)
        status = check(paths.gl_pathv[i], part);
    globfree(&paths);
    return status;
}

static int refuse_holder(char *holder, const struct part *part)
{
    return spw_fail(-EBUSY, "%s is held by %s, a RAID, volume or other device built on it",
                    part->subject, basename(holder));
}

static int check_loop(char *loop, const struct part *part)
{
    if (!names_part(first_line(loop, "loop/backing_file").text, part))
        return 0;
    return spw_fail(-EBUSY, "%s is held by the loop device %s", part->subject, basename(loop));
}

static int check_descriptor(char *link, const struct part *part)
{
    char target[PATH_MAX] = "";

    if (readlink(link, target, sizeof target - 1) < 0 || !names_part(target, part))
        return 0;

    char *process = dirname(dirname(link));
    struct spw_phrase name = first_line(process, "comm");
    /* udev looks at a device for a moment after each change, such as that of wipefs. */
    if (!strcmp(name.text, "systemd-udevd") || !strcmp(name.text, "(udev-worker)"))
        return 0;
    return spw_fail(-EBUSY, "%s is open in process %s, %s", part->subject, basename(process),
                    SPW_QUOTE(name.text));
}

static int check_part(const struct part *part)
{
    int status = check_mounts(part);

    if (!status)
        status = check_swap(part);
    if (!status)
        status = check_each(part->folder, "holders/*", part, refuse_holder);
    if (!status)
        status = check_each("/sys/block", "loop*", part, check_loop);
    return status ? status : check_each("/proc", "[0-9]*/fd/*", part, check_descriptor);
}

static int check_partition(char *marker, const struct part *whole)
{
    char *folder = dirname(marker);
    struct part partition = {parse_device(first_line(folder, "dev").text), folder, ""};

    (void)whole;
    snprintf(partition.subject, sizeof partition.subject, "its partition %s", basename(folder));
    return check_part(&partition);
}

int disk_check_unused(dev_t device)
{
    char folder[64];
    struct part whole = {device, folder, "it"};

    snprintf(folder, sizeof folder, "/sys/dev/block/%u:%u", major(device), minor(device));
    int status = check_part(&whole);
    return status ? status : check_each(folder, "*/partition", &whole, check_partition);
}
