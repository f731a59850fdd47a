/* What every reader of text promises, whatever its format. */
#ifndef TESTS_FUZZ_READING_H
#define TESTS_FUZZ_READING_H

#include <stdio.h>

#include "support/test.h"
#include "support/text_file.h"

struct text_format {
    /* Reads the file and describes all that it took from it, in any form. */
    int (*describe)(const char *path, FILE *description);
    /* Writes a file that was accepted to `copy_path`, if it can. NULL if there is no writer. */
    bool (*copy)(const char *path, const char *copy_path);
    bool blames_no_line;
};

/*
 * Checks that a refusal names the file, the line and a cause; that saving the text as Windows does
 * changes nothing; and that a copy reads the same. Gives whether the bytes were accepted.
 */
bool check_reading(const struct text_format *format, const char *bytes, size_t size_bytes);

/* The error message is one line, and holds nothing that a terminal would obey. */
void check_message(void);

#endif
