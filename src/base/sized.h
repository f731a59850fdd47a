/* Structs that cross the API. They start with their size, which grows from release to release. */
#ifndef SPW_BASE_SIZED_H
#define SPW_BASE_SIZED_H

#include <stddef.h>

/* In each call `first_bytes` is the struct's first published size. */
int spw_sized_check(const void *theirs, size_t first_bytes);

/* A caller with a newer header may pass a longer struct, if it leaves the new fields at zero. */
int spw_sized_read(void *ours, size_t our_bytes, const void *theirs, size_t first_bytes);

int spw_sized_write(void *theirs, size_t first_bytes, const void *ours, size_t our_bytes);

#endif
