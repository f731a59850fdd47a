/*
 * Sets keys in an INI file and keeps every other byte. It has no parser of its own: the library's
 * reader says where the values stand, and reads the result of each change before that counts.
 */
#ifndef TOOLS_CONFIG_EDITOR_H
#define TOOLS_CONFIG_EDITOR_H

#include <stdio.h>

#include "base/lines.h"
#include "config/ini_file.h"

/* All zero may be closed. */
struct editor {
    const char *path;
    enum spw_encoding encoding;
    char *text;          /* in UTF-8, with the file's own byte order marks and line endings */
    spw_options options; /* what that sets */
    struct spw_ini_outline outline;
};

/* A file that does not exist is taken as empty, if it `may_be_new`. `path` must outlive this. */
int editor_open(struct editor *editor, const char *path, bool may_be_new);

/* The same for an empty file, whatever is at `path`. */
int editor_start(struct editor *editor, const char *path);

void editor_close(struct editor *editor);

/* Each change below leaves the text as it was if it fails. */

/* Adds whole lines, each ending with "\n", after the last. */
int editor_append(struct editor *editor, const char *lines);

/*
 * Replaces the value wherever the option is set. If it is not, adds a line to its section, with
 * `comment` unless that is NULL.
 */
int editor_set(struct editor *editor, const struct spw_option *option, const char *value,
               const char *comment);

/* What follows the value on a line of the outline that sets one: it is not NUL-terminated. */
struct editor_span {
    const char *start;
    size_t size_bytes;
};

struct editor_span editor_after_value(const struct editor *editor,
                                      const struct spw_ini_entry *entry);

/* Replaces a span of the text. Earlier spans and entries are then no longer valid. */
int editor_replace(struct editor *editor, struct editor_span span, const char *replacement);

/* A spw_write_contents, whose context is the editor. */
int editor_write(FILE *stream, const void *editor);

#endif
