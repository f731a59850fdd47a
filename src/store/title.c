#include "store/title.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/units.h"
#include "disk/file.h"

#define MOST_DEFAULT_BYTES (16 * SPW_GIB)
#define START_AFRESH "delete it to start with an empty cache"

/* Gives a size of 0 where a store may be created: the file is empty, or its creation was cut off.
 */
static int read_title(const struct spw_store_file *file, uint64_t *file_bytes)
{
    uint64_t found_bytes = file->found_bytes;
    uint8_t sector[SPW_SECTOR_BYTES] = {0};
    unsigned version;

    *file_bytes = 0;
    int status = spw_store_file_read(file, sector, spw_min(found_bytes, sizeof sector), 0);
    if (status || !found_bytes)
        return status;
    /* A power cut can leave the length of the first write without its bytes. */
    if (found_bytes == sizeof sector && !sector[0] &&
        !memcmp(sector, sector + 1, sizeof sector - 1))
        return 0;

    status = spw_title_decode(sector, &version, file_bytes);
    if (status == -EMEDIUMTYPE)
        return spw_fail(status,
                        "'%s' is not a Spillway store, and was left as it is; name another file",
                        file->path);
    if (status == -EPROTONOSUPPORT)
        return spw_fail(status,
                        "the store '%s' has format version %u, and this Spillway reads version %d; "
                        "upgrade Spillway, or name another file",
                        file->path, version, SPW_STORE_VERSION);
    if (status)
        return spw_fail(status, "the first sector of the store '%s' is damaged; " START_AFRESH,
                        file->path);
    if (*file_bytes && *file_bytes != found_bytes)
        return spw_fail(
            -EBADMSG, "the store '%s' was %s from %" PRIu64 " bytes to %" PRIu64 "; " START_AFRESH,
            file->path, found_bytes < *file_bytes ? "truncated" : "extended", *file_bytes,
            found_bytes);
    return 0;
}

static int write_title(const struct spw_store_file *file, uint64_t file_bytes)
{
    _Alignas(SPW_SECTOR_BYTES) uint8_t sector[SPW_SECTOR_BYTES];

    spw_title_encode(sector, file_bytes);
    int status = spw_store_file_write(file, sector, sizeof sector, 0);
    return status ? status : spw_store_file_sync(file);
}

/* A write past this limit raises SIGXFSZ, which would end the process. */
static int check_size_limit(const struct spw_store_file *file, uint64_t file_bytes)
{
    if (file_bytes <= spw_file_size_limit())
        return 0;
    return spw_fail(-EFBIG,
                    "the store '%s' needs %s, but the file size limit is %s; raise it with "
                    "'ulimit -f unlimited' or LimitFSIZE=infinity",
                    file->path, SPW_SIZE(file_bytes), SPW_SIZE(spw_file_size_limit()));
}

static int allocate(const struct spw_store_file *file, uint64_t file_bytes,
                    struct spw_fallbacks *fallbacks)
{
    if (!TEMP_FAILURE_RETRY(fallocate(file->fd, 0, 0, (off_t)file_bytes)))
        return 0;
    if (errno != EOPNOTSUPP || ftruncate(file->fd, (off_t)file_bytes))
        return spw_fail(-errno,
                        "cannot allocate %s for the store '%s': %s; make room there, or lower "
                        "cache.disk_size",
                        SPW_SIZE(file_bytes), file->path, spw_errno_text(errno));
    return spw_fallback(fallbacks, "cache.preallocation",
                        "the file system of '%s' cannot preallocate, so a write may find it full; "
                        "put cache.path on ext4 or XFS",
                        file->path);
}

/* A file system that states no size, such as ramfs, sets no limit. */
static uint64_t room_for(const struct spw_store_file *file)
{
    struct statfs system;

    if (fstatfs(file->fd, &system) || !system.f_blocks)
        return UINT64_MAX;
    return system.f_bavail * (uint64_t)system.f_frsize;
}

static int create(struct spw_store_file *file, uint64_t file_bytes, struct spw_fallbacks *fallbacks)
{
    file->is_unfinished = true;
    if (ftruncate(file->fd, 0))
        return spw_store_file_fail(file, "empty", errno);

    uint64_t room_bytes = room_for(file);
    if (!file_bytes) {
        file_bytes = spw_min(spw_min(room_bytes / 2, MOST_DEFAULT_BYTES), spw_file_size_limit());
        file_bytes = spw_max(spw_round_down(file_bytes, SPW_MIB), SPW_MIN_STORE_BYTES);
    }
    /* Asking for too much would fill the disk for everyone until the call had failed. */
    if (file_bytes > room_bytes)
        return spw_fail(-ENOSPC,
                        "the store '%s' needs %s, and its file system has %s free; make room "
                        "there, or lower cache.disk_size",
                        file->path, SPW_SIZE(file_bytes), SPW_SIZE(room_bytes));
    file->geometry = spw_geometry_for(file_bytes);

    int status = check_size_limit(file, file_bytes);
    if (!status)
        status = write_title(file, 0);
    return status ? status : allocate(file, file_bytes, fallbacks);
}

static int adopt(struct spw_store_file *file, uint64_t file_bytes, uint64_t wanted_bytes)
{
    if (wanted_bytes && wanted_bytes != file_bytes)
        return spw_fail(-EINVAL,
                        "the store '%s' has %s (%" PRIu64 " bytes), and cache.disk_size asks for "
                        "%s; set that to auto to keep the store, or delete the store to resize it",
                        file->path, SPW_SIZE(file_bytes), file_bytes, SPW_SIZE(wanted_bytes));
    file->geometry = spw_geometry_for(file_bytes);
    return 0;
}

int spw_title_claim(struct spw_store_file *file, const struct spw_store_request *request,
                    struct spw_fallbacks *fallbacks)
{
    uint64_t wanted_bytes = spw_round_down(request->size_bytes, SPW_SECTOR_BYTES), file_bytes;
    bool is_written = request->space != NULL;

    if (request->size_bytes &&
        (wanted_bytes < SPW_MIN_STORE_BYTES || wanted_bytes > SPW_MAX_SIZE_BYTES))
        return spw_fail(
            -EINVAL, "cache.disk_size is %" PRIu64 " bytes, and a store takes from %s to %s",
            request->size_bytes, SPW_SIZE(SPW_MIN_STORE_BYTES), SPW_SIZE(SPW_MAX_SIZE_BYTES));

    int status = spw_store_file_open(file, request->path, is_written);
    if (!status)
        status = read_title(file, &file_bytes);
    if (status)
        return status;
    if (!file_bytes && !is_written)
        return spw_fail(-EMEDIUMTYPE, "'%s' holds no store yet; a cache that opens it creates one",
                        file->path);

    status =
        file_bytes ? adopt(file, file_bytes, wanted_bytes) : create(file, wanted_bytes, fallbacks);
    if (!status && is_written)
        status = check_size_limit(file, file_bytes);
    return status ? status : spw_store_file_go_direct(file, fallbacks);
}

static int sync_directory(const struct spw_store_file *file)
{
    char path[PATH_MAX];

    /* A file that has no name is in no directory. */
    if (!realpath(file->path, path))
        return errno == ENOENT ? 0 : spw_store_file_fail(file, "find", errno);

    int fd = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Some file systems cannot sync a directory, and have no need to. */
    int status = fd < 0 || (TEMP_FAILURE_RETRY(fsync(fd)) && errno != EINVAL)
                     ? spw_store_file_fail(file, "sync the directory of", errno)
                     : 0;
    if (fd >= 0)
        close(fd);
    return status;
}

int spw_title_finish(struct spw_store_file *file)
{
    int status = sync_directory(file);

    if (!status)
        status = write_title(file, file->geometry.file_bytes);
    file->is_unfinished = status != 0;
    return status;
}
