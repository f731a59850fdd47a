/* A size in a report: exact, and also rounded for the eye. */
#ifndef TOOLS_BYTES_TEXT_H
#define TOOLS_BYTES_TEXT_H

#include <stdint.h>

struct bytes_text {
    char text[64];
};

struct bytes_text format_bytes(uint64_t bytes);

/* Such as "1536 bytes (1.50 KiB)". The string lives until the end of the enclosing statement. */
#define BYTES(bytes) (format_bytes(bytes).text)

#endif
