#include "disk/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/direct_buffer.h"
#include "base/numbers.h"
#include "base/units.h"
#include "host/memory.h"

const char *spw_remedy_for(int error, const char *usual)
{
    return error == EMFILE ? "each drive takes a descriptor and each ring two, so raise 'ulimit "
                             "-n' or LimitNOFILE"
                           : usual;
}

/* For file systems without O_TMPFILE. The name exists only between these two calls. */
static int create_and_unlink(const char *directory)
{
    char path[PATH_MAX + 32];

    snprintf(path, sizeof path, "%s/spillway-XXXXXX", directory);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static int create(struct spw_spill_file *file)
{
    /* O_EXCL: it can never be given a name. */
    file->fd = open(file->path, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file->fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR))
        file->fd = create_and_unlink(file->path);
    if (file->fd >= 0)
        return 0;
    return spw_fail(-errno, "cannot create a spill file in '%s': %s; %s", file->path,
                    spw_errno_text(errno),
                    spw_remedy_for(errno, "disk.path must be a directory that "
                                          "this user can write to, or a block device"));
}

static bool is_in_memory(const struct statfs *system)
{
    return system->f_type == TMPFS_MAGIC || system->f_type == RAMFS_MAGIC;
}

bool spw_file_is_in_memory(int fd)
{
    struct statfs system;

    return !fstatfs(fd, &system) && is_in_memory(&system);
}

/* As some of FUSE do, which state no size and no free blocks. */
static bool hides_its_room(int fd)
{
    struct statfs system;

    return !fstatfs(fd, &system) && !system.f_blocks && !is_in_memory(&system);
}

uint64_t spw_spill_file_room(const struct spw_spill_file *file)
{
    struct statfs system;

    if (fstatfs(file->fd, &system))
        return 0;
    /* ramfs, and a tmpfs without a limit. */
    if (!system.f_blocks && is_in_memory(&system))
        return spw_memory_available();
    return system.f_bavail * (uint64_t)system.f_frsize;
}

uint64_t spw_file_size_limit(void)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_FSIZE, &limit) ? UINT64_MAX : limit.rlim_cur;
}

uint64_t spw_spill_file_capacity(const struct spw_spill_file *file)
{
    if (file->raw_bytes)
        return file->raw_bytes;
    return spw_min(file->size_bytes + spw_spill_file_room(file), spw_file_size_limit());
}

/* Growing a file past this limit raises SIGXFSZ, which would end the process. */
static int check_size_limit(const struct spw_spill_file *file, uint64_t size_bytes)
{
    uint64_t limit_bytes = spw_file_size_limit();

    if (size_bytes <= limit_bytes)
        return 0;
    return spw_fail(-EFBIG,
                    "the spill file in '%s' needs %s, but the file size limit is %s; raise it "
                    "with 'ulimit -f unlimited' or LimitFSIZE=infinity",
                    file->path, SPW_SIZE(size_bytes), SPW_SIZE(limit_bytes));
}

static int allocate(const struct spw_spill_file *file, uint64_t size_bytes)
{
    uint64_t added_bytes = size_bytes - file->size_bytes;

    /* Asking for too much would fill the disk for everyone until the call had failed. */
    if (added_bytes > spw_spill_file_room(file))
        return -ENOSPC;
    long result = TEMP_FAILURE_RETRY(
        file->preallocates ? fallocate(file->fd, 0, (off_t)file->size_bytes, (off_t)added_bytes)
                           : ftruncate(file->fd, (off_t)size_bytes));
    return result ? -errno : 0;
}

static int grow_raw(struct spw_spill_file *file, uint64_t size_bytes)
{
    if (size_bytes > file->raw_bytes)
        return spw_fail(-ENOSPC, "the device '%s' has room for %s, and %s is needed", file->path,
                        SPW_SIZE(file->raw_bytes), SPW_SIZE(size_bytes));
    file->size_bytes = size_bytes;
    return 0;
}

void spw_spill_file_shrink(struct spw_spill_file *file, uint64_t size_bytes)
{
    size_bytes = spw_max(size_bytes, SPW_SECTOR_BYTES);
    if (size_bytes < file->size_bytes &&
        (file->raw_bytes || !ftruncate(file->fd, (off_t)size_bytes)))
        file->size_bytes = size_bytes;
}

int spw_spill_file_grow(struct spw_spill_file *file, uint64_t size_bytes)
{
    if (size_bytes <= file->size_bytes)
        return 0;
    if (file->raw_bytes)
        return grow_raw(file, size_bytes);
    int status = check_size_limit(file, size_bytes);
    if (status)
        return status;

    status = allocate(file, size_bytes);
    if (!status) {
        file->size_bytes = size_bytes;
        return 0;
    }
    /* A failed fallocate() keeps the blocks that it got. */
    bool undone = ftruncate(file->fd, (off_t)file->size_bytes) == 0;
    return spw_fail(status,
                    "cannot grow the spill file in '%s' from %s to %s%s: %s, with %s free; make "
                    "room there, or choose another disk.path",
                    file->path, SPW_SIZE(file->size_bytes), SPW_SIZE(size_bytes),
                    undone ? "" : ", nor shrink it back", spw_errno_text(status),
                    SPW_SIZE(spw_spill_file_room(file)));
}

static int allocate_first_sector(struct spw_spill_file *file, struct spw_fallbacks *fallbacks)
{
    if (hides_its_room(file->fd))
        return spw_fail(-ENOSPC,
                        "the file system of '%s' does not say how much room it has; put disk.path "
                        "on ext4 or XFS on a drive",
                        file->path);

    int status = spw_spill_file_grow(file, SPW_SECTOR_BYTES);
    if (status != -EOPNOTSUPP)
        return status;

    file->preallocates = false;
    status = spw_fallback(fallbacks, "disk.preallocation",
                          "the file system of '%s' cannot preallocate, so a write may find it "
                          "full; put disk.path on ext4 or XFS",
                          file->path);
    return status ? status : spw_spill_file_grow(file, SPW_SECTOR_BYTES);
}

static int round_trip(int fd)
{
    char *written = spw_direct_buffer_map(2 * SPW_SECTOR_BYTES);
    int status = 0;

    if (!written)
        return -ENOMEM;
    char *read_back = written + SPW_SECTOR_BYTES;
    memset(written, 0xa5, SPW_SECTOR_BYTES);
    if (pwrite(fd, written, SPW_SECTOR_BYTES, 0) < 0 ||
        pread(fd, read_back, SPW_SECTOR_BYTES, 0) < 0)
        status = -errno;
    else if (memcmp(written, read_back, SPW_SECTOR_BYTES) != 0)
        status = -EIO;
    spw_direct_buffer_unmap(written, 2 * SPW_SECTOR_BYTES);
    return status;
}

bool spw_try_direct(int fd)
{
    _Alignas(SPW_SECTOR_BYTES) char sector[SPW_SECTOR_BYTES];

    /* Some file systems accept the flag and then refuse every read. */
    if (!fcntl(fd, F_SETFL, O_DIRECT) &&
        (pread(fd, sector, sizeof sector, 0) >= 0 || errno != EINVAL))
        return true;
    fcntl(fd, F_SETFL, 0);
    return false;
}

/* Some file systems accept O_DIRECT and then refuse every write, so only a write can tell. */
static int choose_mode(struct spw_spill_file *file, struct spw_fallbacks *fallbacks)
{
    bool in_memory = spw_file_is_in_memory(file->fd);
    int status = in_memory || fcntl(file->fd, F_SETFL, O_DIRECT) ? -EINVAL : round_trip(file->fd);

    file->direct = status != -EINVAL;
    if (!file->direct) {
        status = spw_fallback(fallbacks, "disk.direct",
                              "spilled tensors take up memory outside the budgets, because the "
                              "file system of '%s' %s; put disk.path on ext4 or XFS on a drive",
                              file->path, in_memory ? "is in memory" : "refuses O_DIRECT");
        if (status)
            return status;
        status = fcntl(file->fd, F_SETFL, 0) ? -errno : round_trip(file->fd);
    }
    if (status)
        return spw_fail(status, "a test write to the spill file in '%s' failed: %s", file->path,
                        spw_errno_text(status));
    return 0;
}

int spw_spill_file_open(const char *directory, struct spw_fallbacks *fallbacks,
                        struct spw_spill_file *file)
{
    *file = (struct spw_spill_file){.preallocates = true};
    snprintf(file->path, sizeof file->path, "%s", directory);

    int status = create(file);
    if (status)
        return status;
    status = allocate_first_sector(file, fallbacks);
    if (!status)
        status = choose_mode(file, fallbacks);
    if (status)
        spw_spill_file_close(file);
    return status;
}

void spw_spill_file_close(struct spw_spill_file *file)
{
    close(file->fd);
    file->fd = -1;
}
