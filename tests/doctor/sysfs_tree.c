#include "doctor/sysfs_tree.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "disk/hardware.h"

FILE *__real_fopen(const char *path, const char *mode);
int __real_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found);

static char drive_of_places[64];

static const char *redirect(const char *path)
{
    return !strncmp(path, "/sys/", 5) || !strcmp(path, "/proc/self/mountinfo") ||
                   !strncmp(path, "/proc/driver/", 13)
               ? path + 1
               : path;
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
    return __real_fopen(redirect(path), mode);
}

int __wrap_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
    return __real_glob(redirect(pattern), flags, on_error, found);
}

struct spw_hardware __wrap_spw_hardware_of(dev_t device)
{
    return spw_hardware_at(drive_of_places);
}

long __wrap_mbind(void)
{
    return 0;
}

long __wrap_move_pages(void)
{
    errno = ENOSYS;
    return -1;
}

static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
}

void tree_file(const char *folder, const char *name, const char *text)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    make_parents(path);
    put_file(path, text);
}

void tree_link(const char *path, const char *target)
{
    char whole[PATH_MAX];

    make_parents(strdupa(path));
    assert_non_null(realpath(target, whole));
    assert_int_equal(symlink(whole, path), 0);
}

const char *tree_drive(const char *name, int minor, int node)
{
    static char folder[128];
    char function[64], text[64];

    snprintf(function, sizeof function, "sys/devices/pci0000:00/0000:00:%02d.0", minor);
    snprintf(text, sizeof text, "%d\n", node);
    tree_file(function, "numa_node", text);
    snprintf(folder, sizeof folder, "%s/%s", function, name);
    snprintf(text, sizeof text, "259:%d\n", minor);
    tree_file(folder, "dev", text);
    tree_file(folder, "size", "2097152\n");
    tree_file(folder, "device/model", "Fast Drive   \n");
    snprintf(text, sizeof text, "sys/block/%s", name);
    tree_link(text, folder);
    return folder;
}

void tree_put_places_on(const char *name)
{
    snprintf(drive_of_places, sizeof drive_of_places, "sys/block/%s", name);
}

int sysfs_tree_enter(void **state)
{
    if (workplace_enter(state))
        return -1;
    drive_of_places[0] = '\0';
    tree_file("sys/devices/system/node", "online", "0-1\n");
    tree_file("sys/devices/system/node", "node0/meminfo", "Node 0 MemTotal:  33554432 kB\n");
    tree_file("sys/devices/system/node", "node1/meminfo", "Node 1 MemTotal:  33554432 kB\n");
    return 0;
}
