#include "store/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "disk/file.h"

#define MOST_DEFAULT_BYTES (16 * SPW_GIB)
#define START_AFRESH "delete it to start with an empty cache"

enum { LOCK_TRIES = 100, LOCK_PAUSE_NS = 5 * SPW_NS_PER_MS };

static int fail_to(const struct spw_store_file *file, const char *action, int error)
{
    return spw_fail(-error, "cannot %s the store '%s': %s", action, file->path,
                    spw_errno_text(error));
}

static int move(const struct spw_store_file *file, bool writes, char *data, uint64_t size_bytes,
                uint64_t offset)
{
    for (uint64_t done_bytes = 0; done_bytes < size_bytes;) {
        off_t place = (off_t)(offset + done_bytes);
        ssize_t moved_bytes =
            writes ? pwrite(file->fd, data + done_bytes, size_bytes - done_bytes, place)
                   : pread(file->fd, data + done_bytes, size_bytes - done_bytes, place);

        if (moved_bytes > 0)
            done_bytes += (uint64_t)moved_bytes;
        else if (!moved_bytes || errno != EINTR)
            return fail_to(file, writes ? "write to" : "read", moved_bytes ? errno : EIO);
    }
    return 0;
}

int spw_store_file_read(const struct spw_store_file *file, void *data, uint64_t size_bytes,
                        uint64_t offset)
{
    return move(file, false, data, size_bytes, offset);
}

int spw_store_file_write(const struct spw_store_file *file, const void *data, uint64_t size_bytes,
                         uint64_t offset)
{
    return move(file, true, (char *)data, size_bytes, offset);
}

int spw_store_file_sync(const struct spw_store_file *file)
{
    return fdatasync(file->fd) ? fail_to(file, "sync", errno) : 0;
}

static int check_kind(const struct spw_store_file *file, const struct stat *found)
{
    if (S_ISREG(found->st_mode))
        return 0;
    return spw_fail(-EMEDIUMTYPE, "'%s' is %s, and a store is a regular file; name a file",
                    file->path,
                    S_ISDIR(found->st_mode) ? "a directory" : "a device, a pipe or a socket");
}

static int open_descriptor(struct spw_store_file *file, bool is_written)
{
    struct stat found;

    /* Merely opening a device or a pipe can have effects. */
    file->was_absent = stat(file->path, &found) != 0;
    int status = file->was_absent ? 0 : check_kind(file, &found);
    if (status)
        return status;

    file->fd =
        open(file->path,
             (is_written ? O_RDWR : O_RDONLY) | (is_written && file->was_absent ? O_CREAT : 0) |
                 O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
             S_IRUSR | S_IWUSR);
    if (file->fd >= 0)
        return 0;
    status = -errno;
    return spw_fail(status, "cannot open the store '%s': %s; %s", file->path,
                    spw_errno_text(status),
                    spw_remedy_for(-status, is_written ? "cache.path must name a file in a "
                                                         "directory that this user can write to"
                                                       : "name a store that this user can read"));
}

/*
 * The lock belongs to the descriptor that does the I/O, so that of a killed process lasts until
 * the kernel has finished its writes. That takes a moment.
 */
static int lock(const struct spw_store_file *file, bool is_written)
{
    for (int tries = 1; flock(file->fd, (is_written ? LOCK_EX : LOCK_SH) | LOCK_NB); tries++) {
        if (errno != EWOULDBLOCK)
            return fail_to(file, "lock", errno);
        if (tries == LOCK_TRIES)
            return spw_fail(-EBUSY,
                            "the store '%s' is busy: another cache or command has it open; %s",
                            file->path,
                            is_written ? "close that, or give each cache its own cache.path"
                                       : "close that first");
        nanosleep(&(struct timespec){.tv_nsec = LOCK_PAUSE_NS}, NULL);
    }
    return 0;
}

static int open_and_lock(struct spw_store_file *file, bool is_written, struct stat *found)
{
    /* Whoever held the lock may have deleted the file. */
    for (int tries = 1;; tries++) {
        int status = open_descriptor(file, is_written);

        if (!status)
            status = lock(file, is_written);
        if (status)
            return status;
        if (fstat(file->fd, found) || fcntl(file->fd, F_SETFL, 0))
            return fail_to(file, "examine", errno);
        if (found->st_nlink || tries > 2)
            return check_kind(file, found);
        spw_store_file_close(file);
    }
}

/* Gives a size of 0 where a store may be created: the file is empty, or its creation was cut off.
 */
static int read_title(const struct spw_store_file *file, uint64_t found_bytes, uint64_t *file_bytes)
{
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
    int result;

    do
        result = fallocate(file->fd, 0, 0, (off_t)file_bytes);
    while (result && errno == EINTR);
    if (!result)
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

static int create(struct spw_store_file *file, uint64_t file_bytes, struct spw_fallbacks *fallbacks)
{
    file->is_unfinished = true;
    if (ftruncate(file->fd, 0))
        return fail_to(file, "empty", errno);

    uint64_t room_bytes = spw_spill_file_room(&(struct spw_spill_file){.fd = file->fd});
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

static int go_direct(const struct spw_store_file *file, struct spw_fallbacks *fallbacks)
{
    _Alignas(SPW_SECTOR_BYTES) char sector[SPW_SECTOR_BYTES];
    bool is_in_memory = spw_file_is_in_memory(file->fd);

    /* Some file systems accept the flag and then refuse every transfer. */
    if (!is_in_memory && !fcntl(file->fd, F_SETFL, O_DIRECT) &&
        (pread(file->fd, sector, sizeof sector, 0) >= 0 || errno != EINVAL))
        return 0;
    fcntl(file->fd, F_SETFL, 0);
    return spw_fallback(fallbacks, "cache.direct",
                        "the store '%s' takes up memory outside the budgets, because its file "
                        "system %s; put cache.path on ext4 or XFS on a drive",
                        file->path, is_in_memory ? "is in memory" : "refuses O_DIRECT");
}

int spw_store_file_open(struct spw_store_file *file, const struct spw_store_request *request,
                        struct spw_fallbacks *fallbacks)
{
    uint64_t wanted_bytes = spw_round_down(request->size_bytes, SPW_SECTOR_BYTES), file_bytes;
    bool is_written = request->space != NULL;
    struct stat found;

    *file = (struct spw_store_file){.fd = -1};
    if ((size_t)snprintf(file->path, sizeof file->path, "%s", request->path) >= sizeof file->path)
        return spw_fail(-ENAMETOOLONG, "the path of a store must be under %d bytes", PATH_MAX);
    if (request->size_bytes &&
        (wanted_bytes < SPW_MIN_STORE_BYTES || wanted_bytes > SPW_MAX_SIZE_BYTES))
        return spw_fail(-EINVAL, "cache.disk_size is %s, and a store takes from %s to %s",
                        SPW_SIZE(request->size_bytes), SPW_SIZE(SPW_MIN_STORE_BYTES),
                        SPW_SIZE(SPW_MAX_SIZE_BYTES));

    int status = open_and_lock(file, is_written, &found);
    if (!status)
        status = read_title(file, (uint64_t)found.st_size, &file_bytes);
    if (status)
        return status;
    if (!file_bytes && !is_written)
        return spw_fail(-EMEDIUMTYPE, "'%s' holds no store yet; a cache that opens it creates one",
                        file->path);

    status =
        file_bytes ? adopt(file, file_bytes, wanted_bytes) : create(file, wanted_bytes, fallbacks);
    if (!status && is_written)
        status = check_size_limit(file, file_bytes);
    return status ? status : go_direct(file, fallbacks);
}

static int sync_directory(const struct spw_store_file *file)
{
    char path[PATH_MAX];
    int fd =
        realpath(file->path, path) ? open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    /* Some file systems cannot sync a directory, and have no need to. */
    int status = fd < 0 || (fsync(fd) && errno != EINVAL)
                     ? fail_to(file, "sync the directory of", errno)
                     : 0;
    if (fd >= 0)
        close(fd);
    return status;
}

int spw_store_file_finish(struct spw_store_file *file)
{
    int status = sync_directory(file);

    if (!status)
        status = write_title(file, file->geometry.file_bytes);
    file->is_unfinished = status != 0;
    return status;
}

void spw_store_file_close(struct spw_store_file *file)
{
    char path[PATH_MAX];

    if (file->fd < 0)
        return;
    if (file->is_unfinished && !ftruncate(file->fd, 0) && file->was_absent &&
        realpath(file->path, path))
        unlink(path);
    /* A forked child, or a ring that is being torn down, may share the descriptor. */
    flock(file->fd, LOCK_UN);
    close(file->fd);
    file->fd = -1;
}
