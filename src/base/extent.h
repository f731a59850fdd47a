/* A run of bytes in a file or in memory. */
#ifndef SPW_BASE_EXTENT_H
#define SPW_BASE_EXTENT_H

#include <stdint.h>

struct spw_extent {
    uint64_t offset, size_bytes;
};

#endif
