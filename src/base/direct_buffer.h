/*
 * Memory for direct I/O. The heap will not do: if any thread forks during a read into pages that
 * the child inherits, the bytes can go to the child alone, as open(2) warns.
 */
#ifndef SPW_BASE_DIRECT_BUFFER_H
#define SPW_BASE_DIRECT_BUFFER_H

#include <stdint.h>

/* Zeros, aligned to a page, that a fork does not inherit. Or NULL, with the message set. */
void *spw_direct_buffer_map(uint64_t size_bytes);

/* NULL does nothing. */
void spw_direct_buffer_unmap(void *buffer, uint64_t size_bytes);

#endif
