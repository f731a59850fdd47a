/* A runner's one contiguous buffer: getting it from the pool, and giving it back. */
#ifndef SPW_LEARN_BUFFER_H
#define SPW_LEARN_BUFFER_H

#include "learn/lodging.h"

/* Both settle, between iterations, whether the frame is to have one. */
void spw_buffer_begin_iteration(struct spw_runner *runner);
void spw_buffer_end_iteration(struct spw_runner *runner, bool holds_outputs);

/* Succeeds without one where the iteration can do without. */
int spw_buffer_take(struct spw_runner *runner, struct spw_patience *patience);
void spw_buffer_return(struct spw_runner *runner);

/*
 * For when the pool is full, and the plan's memory may be why: returns what holds no live tensor.
 * Gives -EAGAIN if the frame's own buffer leaves no hope of room for this much.
 */
int spw_buffer_make_way(struct spw_runner *runner, uint64_t size_bytes);

#endif
