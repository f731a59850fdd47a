/* Giving a runner's buffer and kept blocks back to the pool, and doing without them. */
#ifndef SPW_LEARN_RETREAT_H
#define SPW_LEARN_RETREAT_H

#include "learn/runner.h"

/* The next iterations do without a buffer, for twice as long as the last time. */
void spw_retreat_go_bare(struct spw_runner *runner);

/* Tells other frames not to wait for this one's buffer. */
void spw_retreat_end_turn(struct spw_runner *runner);

void spw_retreat_return_buffer(struct spw_runner *runner);
void spw_retreat_return_kept(struct spw_runner *runner);

/*
 * For when the pool is full, and the plan's memory may be why: returns what holds no live tensor.
 * Gives -EAGAIN if the frame's own buffer leaves no hope of room for this much.
 */
int spw_retreat_make_way(struct spw_runner *runner, uint64_t size_bytes);

#endif
