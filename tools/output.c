#include "output.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "spillway.h"

/* Says which output a failure is about. */
static int blame(const struct output *output, int status)
{
    if (!status)
        return 0;
    if (output->kind == OUTPUT_STANDARD)
        return spw_fail(status, "cannot write to standard output: %s", spw_last_error());
    return spw_fail(status, "cannot write '%.512s': %s", output->file.path, spw_last_error());
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Output that goes to /dev/null cannot get in the way of a report that goes there too. */
static bool names_standard_output(const char *path)
{
    struct stat about, standard;

    if (strcmp(path, "-") == 0)
        return true;
    return stat(path, &about) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
           is_same_file(&about, &standard) && (!S_ISCHR(about.st_mode) || isatty(STDOUT_FILENO));
}

int output_prepare(struct output *output, const char *path)
{
    *output = (struct output){0};
    if (!path)
        return 0;

    output->kind = names_standard_output(path) ? OUTPUT_STANDARD : OUTPUT_FILE;
    if (output->kind == OUTPUT_FILE)
        return blame(output, spw_destination_prepare(&output->file, path));
    output->file.exists = fstat(STDOUT_FILENO, &output->file.about) == 0;
    return output->file.exists ? 0 : blame(output, spw_fail(-EBADF, "it is closed"));
}

bool outputs_collide(const struct output *a, const struct output *b)
{
    if (!a->kind || !b->kind || !is_same_file(&a->file.about, &b->file.about))
        return false;
    if (!a->file.exists)
        return strcmp(basename(a->file.target), basename(b->file.target)) == 0;
    return !S_ISCHR(a->file.about.st_mode) ||
           (a->kind == OUTPUT_STANDARD && b->kind == OUTPUT_STANDARD);
}

bool output_overwrites(const struct output *output, const char *path)
{
    struct stat about;

    return output->file.exists && stat(path, &about) == 0 && S_ISREG(about.st_mode) &&
           is_same_file(&output->file.about, &about);
}

int output_write(const struct output *output, spw_write_contents *write, const void *context)
{
    sigset_t endings, previous;

    if (output->kind == OUTPUT_NONE)
        return 0;
    if (output->kind == OUTPUT_STANDARD) {
        signal(SIGXFSZ, SIG_IGN);
        return blame(output, spw_descriptor_write(dup(STDOUT_FILENO), write, context));
    }

    /* These wait until there is no draft to leave behind. */
    sigemptyset(&endings);
    if (!output->file.is_in_place) {
        sigaddset(&endings, SIGINT);
        sigaddset(&endings, SIGTERM);
        sigaddset(&endings, SIGHUP);
    }
    pthread_sigmask(SIG_BLOCK, &endings, &previous);
    int status = spw_destination_write(&output->file, write, context);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return blame(output, status);
}
