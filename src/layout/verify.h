/* The check that every layout passes. It reads the buffers as declared, not as solvers see them. */
#ifndef SPW_LAYOUT_VERIFY_H
#define SPW_LAYOUT_VERIFY_H

#include "layout/buffers.h"

/* As spw_layout_verify(), but `culprits` is not optional. */
int spw_verify_offsets(const struct spw_buffers *buffers, const uint64_t *offsets,
                       size_t culprits[2]);

#endif
