/* The layouts that others are compared with. Both start above the highest fixed buffer. */
#ifndef SPW_LAYOUT_BASELINES_H
#define SPW_LAYOUT_BASELINES_H

#include "layout/buffers.h"

/* Both leave the offsets of fixed and empty buffers alone. */
void spw_lay_end_to_end(const struct spw_buffers *buffers, uint64_t *offsets);
int spw_lay_in_groups(const struct spw_buffers *buffers, uint64_t *offsets);

#endif
