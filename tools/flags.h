/* A subcommand's arguments: its own flags, one for each of the library's options, an operand. */
#ifndef TOOLS_FLAGS_H
#define TOOLS_FLAGS_H

#include <stdbool.h>
#include <stddef.h>

#include "spillway.h"

struct flag {
    const char *name;   /* without the dashes */
    const char *values; /* stands for its value in help; NULL if it takes none */
    const char *help;
    const char *value; /* its default, and then what was given; "" for one that takes none */
};

struct command_line {
    struct flag *flags;
    size_t flag_count;
    const char *operand; /* at most one; NULL if there is none */
    bool wants_help;
};

/* Fills in `line`, and sets `options` from --config, then the environment, then the flags. */
int flags_parse(int argc, char **argv, struct command_line *line, spw_options *options);

void flags_print_help(const struct command_line *line);

struct flag_name {
    char text[64];
};

/* "disk-read-bandwidth" for the key "disk.read_bandwidth". */
struct flag_name flag_name_of(const char *key);

#endif
