/*
 * A file to write. A regular one is replaced whole, or else left as it was. Messages here give only
 * the cause, for the caller to put after the path.
 */
#ifndef SPW_BASE_DESTINATION_H
#define SPW_BASE_DESTINATION_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

struct spw_destination {
    const char *path;      /* as it was given */
    bool is_in_place;      /* a pipe, a device or someone's open descriptor */
    char target[PATH_MAX]; /* of any other: where its symbolic links lead */
    bool exists;
    struct stat about; /* the file if it exists, or else its folder */
};

/* Gives 0 or a negative errno, and need not look at the stream's errors. */
typedef int spw_write_contents(FILE *stream, const void *context);

/* Finds out whether `path` can be written, and changes nothing. `path` must outlive the result. */
int spw_destination_prepare(struct spw_destination *destination, const char *path);

/* A broken pipe and the limit on a file's size are errors, and raise no signal. */
int spw_destination_write(const struct spw_destination *destination, spw_write_contents *write,
                          const void *context);

/* Writes in place, leaving signals alone. Takes over `fd`, or reports errno if it is negative. */
int spw_descriptor_write(int fd, spw_write_contents *write, const void *context);

#endif
