/* The options of a command line, with each source kept apart. */
#ifndef TOOLS_CONFIG_SOURCES_H
#define TOOLS_CONFIG_SOURCES_H

#include "config/ini_file.h"
#include "flags.h"

/* A later one wins. */
enum source { SOURCE_DEFAULT, SOURCE_FILE, SOURCE_ENVIRONMENT, SOURCE_FLAG, SOURCE_COUNT };

extern const char *const source_names[SOURCE_COUNT];

/* All zero has only the defaults. */
struct sources {
    spw_options sets[SOURCE_COUNT];
    const char *path;
    uint64_t line_numbers[SPW_OPTION_COUNT]; /* in that file */
};

/* Copies what a file says. `path` must outlive the sources. */
int sources_add_file(struct sources *sources, const char *path, const spw_options *options,
                     const struct spw_ini_outline *outline);

/* Reads the environment and the flags, but not the file that they name. */
int sources_add_overrides(struct sources *sources, const struct option_flags *given);

void sources_free(struct sources *sources);

/* NULL if that source is silent. */
const char *source_value(const struct sources *sources, enum source source,
                         const struct spw_option *option);

enum source source_in_force(const struct sources *sources, const struct spw_option *option);

struct source_place {
    char text[PATH_MAX + 24];
};

/* "default", "spillway.ini:3", "SPILLWAY_HOST_SIZE" or "--host-size". */
struct source_place source_place(const struct sources *sources, enum source source,
                                 const struct spw_option *option);

#endif
