/* Between the UTF-8 that is edited and the encoding that a file was saved in. */
#ifndef TOOLS_CONFIG_ENCODING_H
#define TOOLS_CONFIG_ENCODING_H

#include <stdio.h>

#include "base/lines.h"

/* Gives a string to free(), or NULL without memory. spw_lines must have accepted the bytes. */
char *encoding_decode(enum spw_encoding encoding, const char *bytes, size_t size_bytes);

/* The inverse, to the last byte. Fails if UTF-16 is to hold what is not UTF-8. */
int encoding_write(FILE *stream, enum spw_encoding encoding, const char *text);

#endif
