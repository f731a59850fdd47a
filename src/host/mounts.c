#include "host/mounts.h"

#include <string.h>

/* mountinfo writes a space or a backslash as a backslash and three octal digits. */
static char *unescape(char *path)
{
    for (char *at = strchr(path, '\\'); at; at = strchr(at + 1, '\\')) {
        if (strspn(at + 1, "01234567") < 3)
            continue;
        *at = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
    return path;
}

static char *skip_to_field(char **rest, int skipped)
{
    while (skipped--)
        strsep(rest, " ");
    return strsep(rest, " ");
}

/* The fields are: id, parent, device, root, point, any number more, "-", type, source, options. */
static bool parse_mount(char *line, struct spw_mount *mount)
{
    char *device = skip_to_field(&line, 2);
    char *root = skip_to_field(&line, 0);
    char *point = skip_to_field(&line, 0);
    char *rest = line ? strstr(line, " - ") : NULL;
    if (!rest)
        return false;

    mount->device = device;
    mount->root = unescape(root);
    mount->point = unescape(point);
    mount->file_system = skip_to_field(&rest, 2);
    mount->source = skip_to_field(&rest, 0);
    mount->options = skip_to_field(&rest, 0);
    return mount->options != NULL;
}

struct spw_kernel_file spw_mounts_open(void)
{
    return spw_kernel_file_open("/proc/self", "mountinfo");
}

bool spw_mounts_next(struct spw_kernel_file *mounts, struct spw_mount *mount)
{
    while (spw_kernel_file_next(mounts))
        if (parse_mount(mounts->line, mount))
            return true;
    return false;
}
