/* Where a command writes a result: a file, or standard output. */
#ifndef TOOLS_OUTPUT_H
#define TOOLS_OUTPUT_H

#include "base/destination.h"

enum output_kind {
    OUTPUT_NONE,
    OUTPUT_STANDARD, /* "-", or another name for standard output */
    OUTPUT_FILE
};

/* All zero is no output. */
struct output {
    enum output_kind kind;
    struct spw_destination file; /* for standard output, only `exists` and `about` */
};

/* Finds out early whether `path` can be written, and changes nothing. NULL means no output. */
int output_prepare(struct output *output, const char *path);

/* Whether writing one would undo or garble the other. */
bool outputs_collide(const struct output *a, const struct output *b);

/* Whether it is the regular file at `path`. */
bool output_overwrites(const struct output *output, const char *path);

/* Fails if the output of this flag would replace an input, whose path may be NULL. */
int output_spare(const struct output *output, const char *flag, const char *input_name,
                 const char *input_path);

int output_write(const struct output *output, spw_write_contents *write, const void *context);

#endif
