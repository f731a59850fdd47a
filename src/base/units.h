/* Sizes as people write and read them. */
#ifndef SPW_BASE_UNITS_H
#define SPW_BASE_UNITS_H

#include <stdint.h>

struct spw_size_text {
    char text[24];
};

struct spw_size_text spw_format_size(uint64_t bytes);

/* Such as "1.50 GiB". The string lives until the end of the enclosing statement. */
#define SPW_SIZE(bytes) (spw_format_size(bytes).text)

#endif
