#include "disk_signatures.h"

#include <blkid/blkid.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

static void describe_find(blkid_probe probe, char *text, size_t room)
{
    const char *type = "unknown", *label;

    if (!blkid_probe_lookup_value(probe, "PTTYPE", &type, NULL))
        snprintf(text, room, "a partition table (%s)", type);
    else if (!blkid_probe_lookup_value(probe, "TYPE", &type, NULL) &&
             !blkid_probe_lookup_value(probe, "LABEL", &label, NULL))
        snprintf(text, room, "a signature of %s labelled %s", type, SPW_QUOTE(label));
    else
        snprintf(text, room, "a signature of %s", type);
}

/* One by one, as wipefs does: the "safe" probe gives no names where there are several. */
static int list_finds(blkid_probe probe, int fd, char *list, size_t room)
{
    int result;

    if (blkid_probe_set_device(probe, fd, 0, 0))
        return -EIO;
    blkid_probe_enable_superblocks(probe, true);
    blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_LABEL |
                                                 BLKID_SUBLKS_BADCSUM);
    blkid_probe_enable_partitions(probe, true);
    blkid_probe_set_partitions_flags(probe, BLKID_PARTS_FORCE_GPT);

    while ((result = blkid_do_probe(probe)) == 0) {
        size_t length = strlen(list);
        char find[256];

        describe_find(probe, find, sizeof find);
        snprintf(list + length, room - length, "%s%s", length ? " and " : "", find);
    }
    return result < 0 ? -EIO : 0;
}

/* libblkid's reads are not aligned, so they go through the page cache, which may be out of date. */
static int probe_buffered(int fd, char *list, size_t room)
{
    int flags = fcntl(fd, F_GETFL);

    if (flags < 0 || fcntl(fd, F_SETFL, flags & ~O_DIRECT) || fsync(fd))
        return -errno;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);

    blkid_probe probe = blkid_new_probe();
    int status = probe ? list_finds(probe, fd, list, room) : -ENOMEM;
    blkid_free_probe(probe);
    return fcntl(fd, F_SETFL, flags) ? -errno : status;
}

int disk_check_no_signature(int fd, const char *path)
{
    char list[SPW_MESSAGE_BYTES / 2] = "";
    int status = probe_buffered(fd, list, sizeof list);

    if (*list)
        return spw_fail(-EEXIST,
                        "cannot format '%s': it holds %s; if all of that may be lost, run 'wipefs "
                        "--all %s' first",
                        path, list, path);
    if (status)
        return spw_fail(status, "cannot format '%s': what it holds cannot be read: %s", path,
                        spw_errno_text(status));
    return 0;
}
