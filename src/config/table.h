/* The table of options, which drives the API, both readers, the flags and the help. */
#ifndef SPW_CONFIG_TABLE_H
#define SPW_CONFIG_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "config/settings.h"

enum spw_option_type {
    SPW_OPTION_NUMBER,    /* uint64_t */
    SPW_OPTION_SIZE,      /* uint64_t */
    SPW_OPTION_BANDWIDTH, /* uint64_t */
    SPW_OPTION_DURATION,  /* uint64_t, in nanoseconds */
    SPW_OPTION_CHOICE,    /* int */
    SPW_OPTION_BOOLEAN,   /* bool */
    SPW_OPTION_NUMBERS,   /* struct spw_number_list */
    SPW_OPTION_PATH,      /* char[PATH_MAX], a list */
    SPW_OPTION_FILE       /* char[PATH_MAX], one path */
};

struct spw_option {
    const char *key;
    size_t field_offset, field_bytes; /* in struct spw_settings */
    enum spw_option_type type;
    const char *values; /* stands for the value in help */
    uint64_t least, most;
    uint64_t multiple_of; /* or 0 */
    const char *const *choices;
    const char *default_value; /* a quantity takes "auto" if, and only if, that is its default */
    const char *help;
};

enum { SPW_OPTION_COUNT = 51 };

extern const struct spw_option spw_option_table[];

static inline bool spw_option_names_files(const struct spw_option *option)
{
    return option->type == SPW_OPTION_PATH || option->type == SPW_OPTION_FILE;
}

/* NULL for an unknown key, with a message that suggests the nearest. */
const struct spw_option *spw_option_find(const char *key);

/* The option whose key is most like this one. */
const struct spw_option *spw_option_nearest(const char *key);

/* Stores the value in the option's field. A failure names the key and what it takes. */
int spw_option_parse(const struct spw_option *option, const char *value,
                     struct spw_settings *settings);

/* "1G" and "1024M" do. A value that is not valid agrees with none. */
bool spw_option_values_agree(const struct spw_option *option, const char *a, const char *b);

#endif
