/* A file that a command writes. A regular one is replaced whole, or else left as it was. */
#ifndef TOOLS_OUTPUT_H
#define TOOLS_OUTPUT_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

enum output_kind {
    OUTPUT_NONE,
    OUTPUT_STANDARD, /* "-", or another name for standard output */
    OUTPUT_STREAM,   /* a pipe, a device or someone's open descriptor, which is written in place */
    OUTPUT_FILE
};

/* All zero is no output. */
struct output {
    enum output_kind kind;
    const char *path;      /* as it was given, for messages */
    char target[PATH_MAX]; /* of a file: where its symbolic links lead */
    bool exists;
    struct stat about; /* the file if it exists, or else its folder */
};

/* Finds out early whether `path` can be written, and changes nothing. NULL means no output. */
int output_prepare(struct output *output, const char *path);

/* Whether writing one would undo or garble the other. */
bool outputs_collide(const struct output *a, const struct output *b);

/* Whether it is the regular file at `path`. */
bool output_overwrites(const struct output *output, const char *path);

/* `write` gives 0 or a negative errno, and need not look at the stream's errors. */
int output_write(const struct output *output, int (*write)(FILE *stream, const void *context),
                 const void *context);

#endif
