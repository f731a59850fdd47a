#include "doctor/place_fixes.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "doctor/shell.h"
#include "doctor/sysfs.h"

/* Of those on a real drive. NULL if none will do. */
static const char *roomiest_mount(const struct checkup *checkup, const struct place *unfit)
{
    const char *best = NULL;
    uint64_t most_bytes = 0;

    for (size_t i = 0; i < checkup->drives.count; i++)
        for (size_t j = 0; j < checkup->drives.items[i].mounts.count; j++) {
            const struct drive_mount *mount = &checkup->drives.items[i].mounts.items[j];
            struct statvfs system;
            struct stat point;

            /* A container has single files mounted, and disk.path cannot hold a comma. */
            if (!mount->suits_spills || strpbrk(mount->point, ",\"\n") ||
                stat(mount->point, &point) || !S_ISDIR(point.st_mode) ||
                point.st_dev == unfit->device || statvfs(mount->point, &system) ||
                system.f_flag & ST_RDONLY || system.f_bavail * system.f_frsize <= most_bytes)
                continue;
            best = mount->point;
            most_bytes = system.f_bavail * system.f_frsize;
        }
    return best;
}

static void prescribe_directory(struct findings *findings, const char *path)
{
    prescribe(findings, FIX_NOW, "sudo install -d -m 700 -o %s %s", user_name().text, SHELL(path));
}

/* disk.path with `path` for one of its places, unless it has that already. */
static void prescribe_list(struct checkup *checkup, const struct place *unfit, const char *path)
{
    char list[2 * PATH_MAX + SPW_MAX_LIST_ITEMS] = "", *end = list;
    bool is_listed = false;

    for (size_t i = 0; i < checkup->paths.count; i++)
        is_listed |= !strcmp(checkup->paths.items[i], path);
    for (size_t i = 0; i < checkup->paths.count; i++) {
        bool is_unfit = &checkup->places[i] == unfit;

        if (!is_unfit || !is_listed)
            end = stpcpy(stpcpy(end, end == list ? "" : ","),
                         is_unfit ? path : checkup->paths.items[i]);
    }
    const char *quote = !strpbrk(list, "#;") ? "" : strchr(list, '"') ? "'" : "\"";
    prescribe(&checkup->findings, FIX_SETTING, "disk.path = %s%s%s", quote, list, quote);
}

void prescribe_another_place(struct checkup *checkup, const struct place *place)
{
    const char *point = roomiest_mount(checkup, place);
    char path[PATH_MAX] = SPW_DEFAULT_DISK_PATH;

    if (!point) {
        prescribe(&checkup->findings, FIX_INSPECT, "lsblk -o NAME,SIZE,FSTYPE,MOUNTPOINT");
        prescribe(&checkup->findings, FIX_CONTAINER, "--mount type=volume,dst=%s",
                  SHELL(place->path));
        return;
    }
    if (strcmp(point, "/") != 0)
        snprintf(path, sizeof path, "%s/spillway", point);
    else if (!strcmp(place->path, path))
        snprintf(path, sizeof path, "/var/lib/spillway");
    if (access(path, W_OK))
        prescribe_directory(&checkup->findings, path);
    prescribe_list(checkup, place, path);
}

static void prescribe_ownership(struct findings *findings, const struct place *place)
{
    char folder[64];

    prescribe(findings, FIX_NOW, "sudo chown %s %s", user_name().text, SHELL(place->path));

    /* A rule that went by the kernel's name could hand over another drive after the next boot. */
    snprintf(folder, sizeof folder, "/sys/dev/block/%u:%u", major(place->device),
             minor(place->device));
    struct sysfs_line id = sysfs_line(folder, "wwid");
    if (id.text[0] && !strpbrk(id.text, "'\"\\*?[|"))
        prescribe(findings, FIX_PERSISTENT,
                  "echo 'SUBSYSTEM==\"block\", ATTR{wwid}==\"%s\", OWNER=\"%s\"' | sudo tee -a "
                  "/etc/udev/rules.d/99-spillway.rules",
                  id.text, user_name().text);
}

static void prescribe_for_device(struct findings *findings, const struct place *place)
{
    struct shell_word path = shell_word(place->path);

    switch (place->error) {
    case -EACCES:
        prescribe_ownership(findings, place);
        break;
    case -EPERM:
        prescribe(findings, FIX_SERVICE, "DeviceAllow=%s rw", path.text);
        prescribe(findings, FIX_CONTAINER, "--device %s", path.text);
        break;
    case -EBUSY:
        prescribe(findings, FIX_INSPECT, "lsblk %s; sudo fuser -v %s", path.text, path.text);
        break;
    case -EMEDIUMTYPE:
        prescribe(findings, FIX_INSPECT, "lsblk -f %s", path.text);
        prescribe(findings, FIX_NOW, "sudo spillway disk format %s", path.text);
        break;
    default:
        prescribe(findings, FIX_INSPECT, "sudo dmesg | tail");
    }
}

static bool names_device(const char *path)
{
    return !strncmp(path, "/dev/", 5) && strncmp(path, "/dev/shm/", 9) != 0;
}

void prescribe_access(struct checkup *checkup, const struct place *place)
{
    struct findings *findings = &checkup->findings;
    struct shell_word path = shell_word(place->path);

    if (place->is_raw) {
        prescribe_for_device(findings, place);
    } else if (place->error == -ENOENT && names_device(place->path)) {
        prescribe(findings, FIX_INSPECT, "ls -l /dev/disk/by-id");
        prescribe(findings, FIX_CONTAINER, "--device %s", path.text);
    } else if (place->error == -ENOENT) {
        prescribe_directory(findings, place->path);
    } else if (place->error == -EACCES && place->device) {
        prescribe(findings, FIX_NOW, "sudo setfacl -m u:%s:rwx %s", user_name().text, path.text);
    } else if (place->error == -EACCES) {
        prescribe(findings, FIX_INSPECT, "namei -l %s", path.text); /* a parent is closed to us */
        prescribe_another_place(checkup, place);
    } else if (place->error == -EROFS) {
        prescribe(findings, FIX_NOW, "sudo mount -o remount,rw \"$(findmnt -no TARGET -T %s)\"",
                  path.text);
        prescribe(findings, FIX_SERVICE, "ReadWritePaths=%s", path.text);
    } else if (place->error == -EFBIG) {
        prescribe_file_size(checkup);
    } else {
        prescribe_another_place(checkup, place);
    }
}

void prescribe_poll_queues(struct checkup *checkup, const struct place *place)
{
    struct findings *findings = &checkup->findings;
    const char *name = place->hardware.name;

    if (place->hardware.has_poll_queues || strncmp(name, "nvme", 4) != 0) {
        prescribe(findings, FIX_SETTING, "disk.iopoll = false");
        return;
    }
    /* Short of a reboot, only resetting the controller under its users would add the queues. */
    prescribe(findings, FIX_PERSISTENT,
              "echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX nvme.poll_queues=4\"' | sudo tee "
              "/etc/default/grub.d/spillway.cfg && sudo update-grub");
    prescribe(findings, FIX_ALTERNATIVE, "disk.iopoll = false");
}
