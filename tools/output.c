#include "output.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "interrupt.h"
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
    if (output->kind == OUTPUT_FILE) {
        interrupt_hold(); /* it tries the folder with a draft */
        int status = spw_destination_prepare(&output->file, path);
        interrupt_release();
        return blame(output, status);
    }
    output->file.exists = fstat(STDOUT_FILENO, &output->file.about) == 0 &&
                          (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) != O_RDONLY;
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

int output_spare(const struct output *output, const char *flag, const char *input_name,
                 const char *input_path)
{
    if (input_path && output_overwrites(output, input_path))
        return spw_fail(-EINVAL, "--%s names the %s, which it would replace", flag, input_name);
    return 0;
}

struct contents {
    spw_write_contents *write;
    const void *context;
};

static int write_unless_ending(FILE *stream, const void *context)
{
    const struct contents *contents = context;
    int status = contents->write(stream, contents->context);

    return interrupt_is_ending() ? -ECANCELED : status;
}

int output_write(const struct output *output, spw_write_contents *write, const void *context)
{
    if (output->kind == OUTPUT_NONE)
        return 0;
    if (output->kind == OUTPUT_STANDARD)
        return blame(output, spw_descriptor_write(dup(STDOUT_FILENO), write, context));
    if (output->file.is_in_place)
        return blame(output, spw_destination_write(&output->file, write, context));

    interrupt_hold();
    int status = spw_destination_write(&output->file, write_unless_ending,
                                       &(struct contents){write, context});
    interrupt_release();
    return blame(output, status);
}
