#include "disk/raw.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "disk/label.h"

static const char *remedy(int error)
{
    switch (error) {
    case EBUSY:
        return "; it or a partition of it is mounted, swap, part of a RAID or volume group, or "
               "open in another manager";
    case EACCES:
    case EPERM:
        return "; give this user read and write access to it, for example by a udev rule";
    default:
        return "";
    }
}

int spw_raw_claim(const char *path, int *fd, uint64_t *size_bytes)
{
    *fd = open(path, O_RDWR | O_EXCL | O_DIRECT | O_CLOEXEC);

    off_t end = *fd < 0 ? -1 : lseek(*fd, 0, SEEK_END);
    int error = end < 0 ? errno : 0, is_read_only = 0;

    /* Such a device opens for writing all the same. */
    if (!error && !ioctl(*fd, BLKROGET, &is_read_only) && is_read_only)
        error = EROFS;
    if (!error) {
        *size_bytes = (uint64_t)end;
        return 0;
    }
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    return spw_fail(-error, "cannot claim the device '%s': %s%s", path,
                    error == EROFS ? "it is read-only" : spw_errno_text(error), remedy(error));
}

int spw_raw_open(const char *path, struct spw_spill_file *file)
{
    uint64_t size_bytes = 0;

    *file = (struct spw_spill_file){.direct = true, .start_offset = SPW_MARGIN_BYTES};
    snprintf(file->path, sizeof file->path, "%s", path);

    int status = spw_raw_claim(path, &file->fd, &size_bytes);
    if (status)
        return status;
    file->raw_bytes = spw_label_usable_bytes(size_bytes);
    status = spw_label_check(file->fd, path, size_bytes);
    if (status)
        spw_spill_file_close(file);
    return status;
}
