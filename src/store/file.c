#include "store/file.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "disk/file.h"

enum { LOCK_TRIES = 100, LOCK_PAUSE_NS = 5 * SPW_NS_PER_MS };

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct spw_store_file *open_files;

static void lock_list(void)
{
    pthread_mutex_lock(&list_lock);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&list_lock);
}

/* A child that kept a descriptor would keep its store busy after the parent had crashed. */
static void enter_child(void)
{
    for (; open_files; open_files = open_files->next) {
        close(open_files->fd);
        open_files->fd = -1;
    }
    unlock_list();
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(lock_list, unlock_list, enter_child);
}

static void enlist(struct spw_store_file *file)
{
    lock_list();
    file->next = open_files;
    open_files = file;
    unlock_list();
}

static void unlist(const struct spw_store_file *file)
{
    struct spw_store_file **link = &open_files;

    lock_list();
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    unlock_list();
}

int spw_store_file_fail(const struct spw_store_file *file, const char *action, int error)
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
            return spw_store_file_fail(file, writes ? "write to" : "read",
                                       moved_bytes ? errno : EIO);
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
    return TEMP_FAILURE_RETRY(fdatasync(file->fd)) ? spw_store_file_fail(file, "sync", errno) : 0;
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
    if (file->fd >= 0) {
        enlist(file);
        return 0;
    }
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
            return spw_store_file_fail(file, "lock", errno);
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

int spw_store_file_open(struct spw_store_file *file, const char *path, bool is_written)
{
    struct stat found;

    *file = (struct spw_store_file){.fd = -1};
    if ((size_t)snprintf(file->path, sizeof file->path, "%s", path) >= sizeof file->path)
        return spw_fail(-ENAMETOOLONG, "the path of a store must be under %d bytes", PATH_MAX);
    /* Whoever held the lock may have deleted the file. */
    for (int tries = 1;; tries++) {
        int status = open_descriptor(file, is_written);

        if (!status)
            status = lock(file, is_written);
        if (status)
            return status;
        if (fstat(file->fd, &found) || fcntl(file->fd, F_SETFL, 0))
            return spw_store_file_fail(file, "examine", errno);
        file->found_bytes = (uint64_t)found.st_size;
        if (found.st_nlink || tries > 2)
            return check_kind(file, &found);
        spw_store_file_close(file);
    }
}

int spw_store_file_go_direct(const struct spw_store_file *file, struct spw_fallbacks *fallbacks)
{
    bool is_in_memory = spw_file_is_in_memory(file->fd);

    if (!is_in_memory && spw_try_direct(file->fd))
        return 0;
    return spw_fallback(fallbacks, "cache.direct",
                        "the store '%s' takes up memory outside the budgets, because its file "
                        "system %s; put cache.path on ext4 or XFS on a drive",
                        file->path, is_in_memory ? "is in memory" : "refuses O_DIRECT");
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
    unlist(file);
    close(file->fd);
    file->fd = -1;
}
