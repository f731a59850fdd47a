#include "base/destination.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "spillway.h"

enum { MAX_LINKS = 40 };

struct path {
    char text[PATH_MAX + 32];
};

static int fail_with(int code)
{
    int status = code > 0 ? -code : -EIO;

    return spw_fail(status, "%s", spw_errno_text(status));
}

static struct path beside(const char *path, const char *name)
{
    struct path result;

    snprintf(result.text, sizeof result.text, "%.*s%s", (int)(basename(path) - path), path, name);
    return result;
}

/* The last link may dangle, which realpath() refuses. */
static int follow_links(struct spw_destination *destination)
{
    struct path next;
    struct statfs system;
    char link[PATH_MAX];

    snprintf(next.text, sizeof next.text, "%s", destination->path);
    for (int links = 0; links <= MAX_LINKS; links++) {
        if (!memccpy(destination->target, next.text, '\0', sizeof destination->target))
            return fail_with(ENAMETOOLONG);
        ssize_t length = readlink(destination->target, link, sizeof link - 1);
        if (length < 0)
            return errno == EINVAL || errno == ENOENT ? 0 : fail_with(errno);
        link[length] = '\0';

        /* Whoever holds the descriptor behind /dev/fd/3 would not see a replacement. */
        if (statfs(beside(destination->target, ".").text, &system) == 0 &&
            system.f_type == PROC_SUPER_MAGIC) {
            destination->is_in_place = true;
            return 0;
        }
        next = beside(link[0] == '/' ? "" : destination->target, link);
    }
    return fail_with(ELOOP);
}

static int create_draft(const struct spw_destination *destination, struct path *draft)
{
    char name[32];

    snprintf(name, sizeof name, ".spillway-%016" PRIx64,
             spw_mix(spw_now_ns() ^ spw_mix((uint64_t)gettid())));
    *draft = beside(destination->target, name);
    return open(draft->text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                destination->exists ? destination->about.st_mode & ACCESSPERMS : DEFFILEMODE);
}

static int try_folder(struct spw_destination *destination)
{
    struct path draft;

    if (!destination->exists && stat(beside(destination->target, ".").text, &destination->about))
        return fail_with(errno);
    int fd = create_draft(destination, &draft);
    if (fd < 0) {
        int status = fail_with(errno);

        return spw_fail(status, "%s%s", spw_last_error(),
                        destination->exists ? "; it is replaced by a new file in its folder" : "");
    }
    close(fd);
    unlink(draft.text);
    return 0;
}

int spw_destination_prepare(struct spw_destination *destination, const char *path)
{
    *destination = (struct spw_destination){.path = path};
    destination->exists = stat(path, &destination->about) == 0;
    if (destination->exists && S_ISDIR(destination->about.st_mode))
        return fail_with(EISDIR);
    if (destination->exists ? access(path, W_OK) : errno != ENOENT)
        return fail_with(errno);

    destination->is_in_place = destination->exists && !S_ISREG(destination->about.st_mode);
    int status = destination->is_in_place ? 0 : follow_links(destination);
    return status || destination->is_in_place ? status : try_folder(destination);
}

static int fill(int fd, bool must_sync, spw_write_contents *write, const void *context)
{
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");

    if (!stream) {
        int status = fail_with(errno);

        if (fd >= 0)
            close(fd);
        return status;
    }
    int status = write(stream, context);
    if (!status && (fflush(stream) || ferror(stream)))
        status = fail_with(errno);
    if (!status && must_sync && TEMP_FAILURE_RETRY(fsync(fd)) && errno != EINVAL)
        status = fail_with(errno);
    if (fclose(stream) && !status)
        status = fail_with(errno);
    return status;
}

int spw_descriptor_write(int fd, spw_write_contents *write, const void *context)
{
    return fill(fd, false, write, context);
}

static int replace(const struct spw_destination *destination, spw_write_contents *write,
                   const void *context)
{
    struct path draft;
    int fd = create_draft(destination, &draft);

    if (fd < 0)
        return fail_with(errno);
    /* As far as this user and this file system allow, the owner and the mode stay. */
    if (destination->exists) {
        (void)!fchown(fd, destination->about.st_uid, destination->about.st_gid);
        (void)fchmod(fd, destination->about.st_mode & ACCESSPERMS);
    }
    /* Without the sync, a crash could leave the new name on a file that has no contents. */
    int status = fill(fd, true, write, context);
    if (!status && rename(draft.text, destination->target))
        status = fail_with(errno);
    if (status)
        unlink(draft.text);
    return status;
}

/* One that was pending before is the caller's own. */
static void discard_new_signal(int number, const sigset_t *pending_before)
{
    sigset_t only;

    sigemptyset(&only);
    sigaddset(&only, number);
    if (!sigismember(pending_before, number))
        sigtimedwait(&only, NULL, &(struct timespec){0});
}

int spw_destination_write(const struct spw_destination *destination, spw_write_contents *write,
                          const void *context)
{
    const int flags = O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY;
    sigset_t held, previous, pending;

    /* The kernel sends both to the thread that writes, so no other thread has to block them. */
    sigemptyset(&held);
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &held, &previous);
    sigpending(&pending);

    int status = destination->is_in_place
                     ? spw_descriptor_write(open(destination->path, flags), write, context)
                     : replace(destination, write, context);
    if (status) {
        discard_new_signal(SIGPIPE, &pending);
        discard_new_signal(SIGXFSZ, &pending);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return status;
}
