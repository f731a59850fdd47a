/* A subcommand's arguments: its own flags, one for each of the library's options, an operand. */
#ifndef TOOLS_FLAGS_H
#define TOOLS_FLAGS_H

#include <stdbool.h>
#include <stddef.h>

#include "config/table.h"
#include "spillway.h"

struct flag {
    const char *name;   /* without the dashes */
    const char *values; /* stands for its value in help, with ",..." if a list; NULL for a switch */
    const char *help;
    const char *value; /* its default, and then what was given; "" for a switch that is on */
    const char *alias; /* another name for it, or NULL */
};

struct command_line {
    struct flag *flags;
    size_t flag_count;
    /* Help leaves out the options of these, and a flag for one gets a notice. */
    bool opens_no_pool, runs_no_program, opens_no_cache;

    const char *operand;     /* at most one; NULL if there is none */
    const char *config_path; /* of --config, or NULL */
    bool wants_help;
};

/*
 * Fills in `line`, and sets `options` from --config, then the environment, then the flags. With
 * NULL for `options`, only the command's own flags are known.
 */
int flags_parse(int argc, char **argv, struct command_line *line, spw_options *options);

/* What a command line says of the options, unchecked. NULL where it is silent. */
struct option_flags {
    const char *config_path;
    const char *values[SPW_OPTION_COUNT];
};

/* The two ends of flags_parse(), for a command that keeps the sources of options apart. */
int flags_collect(int argc, char **argv, struct command_line *line, struct option_flags *given);
int flags_set_options(const struct option_flags *given, spw_options *options);

/* All that flags_parse() does after flags_collect(): the file, the environment and the flags. */
int flags_read_options(const struct option_flags *given, spw_options *options);

/* Where the flag's value is in `names`, which ends with NULL. */
int flag_choose(const struct flag *flag, const char *const *names, int *choice);

int flag_read_whole(const struct flag *flag, uint64_t least, uint64_t most, uint64_t *value);

void flags_print_help(const struct command_line *line);

/* What follows that in a command that takes the library's options. */
void flags_print_options_help(const struct command_line *line);

struct flag_name {
    char text[64];
};

/* "disk-read-bandwidth" for the key "disk.read_bandwidth". */
struct flag_name flag_name_of(const char *key);

#endif
