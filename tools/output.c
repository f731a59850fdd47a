#include "output.h"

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

static int fail_writing(const struct output *output)
{
    int status = errno > 0 ? -errno : -EIO;

    if (output->kind == OUTPUT_STANDARD)
        return spw_fail(status, "cannot write to standard output: %s", spw_errno_text(status));
    return spw_fail(status, "cannot write '%.512s': %s", output->path, spw_errno_text(status));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static struct path beside(const char *path, const char *name)
{
    struct path result;

    snprintf(result.text, sizeof result.text, "%.*s%s", (int)(last_name(path) - path), path, name);
    return result;
}

/* Output that goes to /dev/null cannot get in the way of a report that goes there too. */
static bool is_standard_output(const struct stat *about)
{
    struct stat standard;

    return fstat(STDOUT_FILENO, &standard) == 0 && is_same_file(about, &standard) &&
           (!S_ISCHR(about->st_mode) || isatty(STDOUT_FILENO));
}

/* The last link may dangle, which realpath() refuses. False sets errno. */
static bool follow_links(struct output *output)
{
    struct path next;
    struct statfs system;
    char link[PATH_MAX];

    snprintf(next.text, sizeof next.text, "%s", output->path);
    for (int links = 0; links <= MAX_LINKS; links++) {
        if (!memccpy(output->target, next.text, '\0', sizeof output->target)) {
            errno = ENAMETOOLONG;
            return false;
        }
        ssize_t length = readlink(output->target, link, sizeof link - 1);
        if (length < 0)
            return errno == EINVAL || errno == ENOENT;
        link[length] = '\0';

        /* Whoever holds the descriptor behind /dev/fd/3 would not see a replacement. */
        if (statfs(beside(output->target, ".").text, &system) == 0 &&
            system.f_type == PROC_SUPER_MAGIC) {
            output->kind = OUTPUT_STREAM;
            return true;
        }
        next = beside(link[0] == '/' ? "" : output->target, link);
    }
    errno = ELOOP;
    return false;
}

static int create_draft(const struct output *output, struct path *draft)
{
    char name[32];

    snprintf(name, sizeof name, ".spillway-%016" PRIx64,
             spw_mix(spw_now_ns() ^ spw_mix((uint64_t)getpid())));
    *draft = beside(output->target, name);
    return open(draft->text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                output->exists ? output->about.st_mode & ACCESSPERMS : DEFFILEMODE);
}

static int try_folder(struct output *output)
{
    struct path draft;

    if (!output->exists && stat(beside(output->target, ".").text, &output->about))
        return fail_writing(output);
    int fd = create_draft(output, &draft);
    if (fd < 0) {
        int status = fail_writing(output);

        return spw_fail(status, "%s%s", spw_last_error(),
                        output->exists ? "; it is replaced by a new file in its folder" : "");
    }
    close(fd);
    unlink(draft.text);
    return 0;
}

int output_prepare(struct output *output, const char *path)
{
    *output = (struct output){.kind = path ? OUTPUT_FILE : OUTPUT_NONE, .path = path};
    if (!path)
        return 0;

    bool is_dash = strcmp(path, "-") == 0;
    output->exists =
        (is_dash ? fstat(STDOUT_FILENO, &output->about) : stat(path, &output->about)) == 0;
    if (is_dash || (output->exists && is_standard_output(&output->about))) {
        output->kind = OUTPUT_STANDARD;
        return output->exists ? 0 : fail_writing(output);
    }
    if (output->exists && S_ISDIR(output->about.st_mode)) {
        errno = EISDIR;
        return fail_writing(output);
    }
    if (output->exists ? access(path, W_OK) : errno != ENOENT)
        return fail_writing(output);

    if (output->exists && !S_ISREG(output->about.st_mode))
        output->kind = OUTPUT_STREAM;
    else if (!follow_links(output))
        return fail_writing(output);
    return output->kind == OUTPUT_FILE ? try_folder(output) : 0;
}

bool outputs_collide(const struct output *a, const struct output *b)
{
    if (!a->kind || !b->kind || !is_same_file(&a->about, &b->about))
        return false;
    if (!a->exists)
        return strcmp(last_name(a->target), last_name(b->target)) == 0;
    return !S_ISCHR(a->about.st_mode) || (a->kind == OUTPUT_STANDARD && b->kind == OUTPUT_STANDARD);
}

bool output_overwrites(const struct output *output, const char *path)
{
    struct stat about;

    return output->exists && stat(path, &about) == 0 && S_ISREG(about.st_mode) &&
           is_same_file(&output->about, &about);
}

/* Takes over `fd`, which is negative if opening it has just failed. */
static int fill(const struct output *output, int fd, int (*write)(FILE *, const void *),
                const void *context)
{
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");

    if (!stream) {
        int status = fail_writing(output);

        if (fd >= 0)
            close(fd);
        return status;
    }
    int status = write(stream, context);
    if (!status && (fflush(stream) || ferror(stream)))
        status = fail_writing(output);
    /* Without the sync, a crash could leave the new name on a file that has no contents. */
    if (!status && output->kind == OUTPUT_FILE && fsync(fd) && errno != EINVAL)
        status = fail_writing(output);
    if (fclose(stream) && !status)
        status = fail_writing(output);
    return status;
}

static int replace(const struct output *output, int (*write)(FILE *, const void *),
                   const void *context)
{
    struct path draft;
    int fd = create_draft(output, &draft);

    if (fd < 0)
        return fail_writing(output);
    /* As far as this user and this file system allow, the owner and the mode stay. */
    if (output->exists) {
        (void)!fchown(fd, output->about.st_uid, output->about.st_gid);
        (void)fchmod(fd, output->about.st_mode & ACCESSPERMS);
    }
    int status = fill(output, fd, write, context);
    if (!status && rename(draft.text, output->target))
        status = fail_writing(output);
    if (status)
        unlink(draft.text);
    return status;
}

int output_write(const struct output *output, int (*write)(FILE *stream, const void *context),
                 const void *context)
{
    sigset_t endings, previous;

    if (output->kind == OUTPUT_NONE)
        return 0;
    signal(SIGXFSZ, SIG_IGN);
    if (output->kind == OUTPUT_STANDARD)
        return fill(output, dup(STDOUT_FILENO), write, context);
    if (output->kind == OUTPUT_STREAM)
        return fill(output, open(output->path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY), write,
                    context);

    /* These wait until there is no draft to leave behind. */
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &endings, &previous);
    int status = replace(output, write, context);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return status;
}
