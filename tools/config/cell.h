/* A user's text in a table on a terminal. */
#ifndef TOOLS_CONFIG_CELL_H
#define TOOLS_CONFIG_CELL_H

#include <stddef.h>
#include <stdio.h>

/* Escapes control characters and bytes that are not UTF-8, and pads to `columns`. */
void cell_print(FILE *stream, const char *text, size_t columns);

/* How many columns that takes unpadded, at one for each character. */
size_t cell_columns(const char *text);

#endif
