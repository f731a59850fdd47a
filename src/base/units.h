/* Sizes and durations as people write and read them. */
#ifndef SPW_BASE_UNITS_H
#define SPW_BASE_UNITS_H

#include <stdint.h>

#include "base/numbers.h"

#define SPW_MAX_SIZE_BYTES (1024 * SPW_TIB)

struct spw_size_text {
    char text[24];
};

struct spw_size_text spw_format_size(uint64_t bytes);

/* Such as "1.50 GiB". The string lives until the end of the enclosing statement. */
#define SPW_SIZE(bytes) (spw_format_size(bytes).text)

/*
 * Reads a size such as "4096", "1.5G" or "20 MB", rounded down to whole bytes. A message gives
 * only the cause, for the caller to put after the text and what it was meant to be.
 */
int spw_parse_size(const char *text, uint64_t *bytes);

/* The same for a size that is more than 0 and may end with "/s". */
int spw_parse_bandwidth(const char *text, uint64_t *bytes_per_s);

/*
 * Reads a duration such as "500ms", "1.5s" or "1m30s"; a number alone is seconds. "inf", and
 * anything past 64 bits of nanoseconds, gives SPW_FOREVER. Messages are as for a size.
 */
int spw_parse_duration(const char *text, uint64_t *duration_ns);

#endif
