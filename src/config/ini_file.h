/* The INI reader, for those who need to know where in the file things stand. */
#ifndef SPW_CONFIG_INI_FILE_H
#define SPW_CONFIG_INI_FILE_H

#include "base/array.h"
#include "base/numbers.h"
#include "config/options.h"

#define SPW_INI_FILE_BYTES SPW_MIB
#define SPW_INI_TOP_SECTION "spillway"

enum { SPW_INI_NAME_BYTES = 48 /* what inih keeps of a section's name */ };

/* A line that sets an option, or heads a section. */
struct spw_ini_entry {
    uint64_t line_number;
    const struct spw_option *option; /* NULL for a heading */
    size_t value_start, value_end;   /* quotes included, in the line as spw_lines_next() gives it */
    char section[SPW_INI_NAME_BYTES + 1]; /* of a heading */
};

struct spw_ini_outline {
    struct spw_ini_entry *items; /* in the file's order; free() them, even after a failure */
    size_t count, capacity;
};

/* Reads `bytes` as the contents of `path`, or if they are NULL the file. `outline` may be NULL. */
int spw_ini_read(const char *path, const char *bytes, size_t size_bytes, spw_options *options,
                 struct spw_ini_outline *outline);

/* The first line that sets the option, or NULL. */
const struct spw_ini_entry *spw_ini_find(const struct spw_ini_outline *outline,
                                         const struct spw_option *option);

#endif
