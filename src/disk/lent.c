#include "disk/lent.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/numbers.h"
#include "disk/file.h"

static int open_descriptor(const struct spw_lent_file *file, int *fd)
{
    *fd = open(file->path, (file->is_written ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    if (*fd >= 0)
        return 0;
    return spw_fail(-errno, "cannot open '%s' for %s: %s", file->path,
                    file->is_written ? "writing, which state needs" : "reading",
                    spw_errno_text(errno));
}

/* Other file systems give the size of a transfer there, which says nothing of the page cache. */
static bool has_large_blocks(int fd)
{
    struct statfs system;

    return !fstatfs(fd, &system) && (uint64_t)system.f_bsize > SPW_SECTOR_BYTES &&
           (system.f_type == XFS_SUPER_MAGIC || system.f_type == EXT4_SUPER_MAGIC ||
            system.f_type == BTRFS_SUPER_MAGIC);
}

/* Turns direct I/O on, or else gives the reason why not. */
static const char *go_direct(const struct spw_lent_file *file)
{
    if (spw_file_is_in_memory(file->fd))
        return "its file system is in memory; lend that memory, or move it to a drive";
    /* A cached page would hold sectors that are written past the cache at the same time. */
    if (file->is_written && (uint64_t)sysconf(_SC_PAGESIZE) > SPW_SECTOR_BYTES)
        return "it holds state and this machine's pages are over 4 KiB; use a kernel with 4 KiB "
               "pages";
    if (file->is_written && has_large_blocks(file->fd))
        return "it holds state and its file system's blocks are over 4 KiB; move it to one with "
               "4 KiB blocks";
    if (spw_try_direct(file->fd))
        return NULL;
    return "its file system refuses O_DIRECT; move it to ext4 or XFS on a drive";
}

int spw_lent_file_open(struct spw_lent_file *file, struct spw_fallbacks *fallbacks)
{
    int status = open_descriptor(file, &file->fd);

    file->edge_fd = file->fd;
    if (status)
        return status;

    const char *change = spw_identity_check(&file->identity, file->fd);
    if (change)
        return spw_fail(-ESTALE, "cannot use '%s': %s", file->path, change);

    const char *obstacle = go_direct(file);
    if (obstacle)
        return spw_fallback(fallbacks, "file.direct",
                            "'%s' passes through the page cache, outside the budgets, because %s",
                            file->path, obstacle);
    return file->is_written ? open_descriptor(file, &file->edge_fd) : 0;
}

void spw_lent_file_close(struct spw_lent_file *file)
{
    if (file->edge_fd >= 0 && file->edge_fd != file->fd)
        close(file->edge_fd);
    if (file->fd >= 0)
        close(file->fd);
    file->fd = file->edge_fd = -1;
}

bool spw_lent_file_is_cut(const struct spw_lent_file *file)
{
    struct stat now;

    return !fstat(file->fd, &now) && (uint64_t)now.st_size < file->needed_bytes;
}

int spw_lent_file_sync(struct spw_lent_file *file)
{
    if (!TEMP_FAILURE_RETRY(fdatasync(file->edge_fd)))
        return 0;
    file->has_failed_sync = true;
    return spw_fail(-errno, "cannot sync '%s': %s", file->path, spw_errno_text(errno));
}

const char *spw_lent_file_fault(const struct spw_lent_file *file, int status)
{
    const char *change = spw_identity_check(&file->identity, file->fd);

    if (change)
        return change;
    if (spw_lent_file_is_cut(file))
        return "the file was cut short while in use";
    if (status == -ENOSPC && file->is_aligned)
        return "No space left on device; make room there, or choose another cache.path";
    if (status == -EBADMSG)
        return "the checksum differs, so the file was changed while in use, or the drive gave "
               "wrong bytes";
    return NULL;
}
