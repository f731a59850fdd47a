/* A runner's one contiguous buffer: when it has one, and getting it from the pool. */
#ifndef SPW_LEARN_BUFFER_H
#define SPW_LEARN_BUFFER_H

#include "learn/lodging.h"

/* Both settle, between iterations, whether the frame is to have one. */
void spw_buffer_begin_iteration(struct spw_runner *runner);
void spw_buffer_end_iteration(struct spw_runner *runner, bool holds_outputs);

/* Succeeds without one where the iteration can do without. */
int spw_buffer_take(struct spw_runner *runner, struct spw_patience *patience);

#endif
