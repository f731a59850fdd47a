/* A runner's one contiguous buffer: getting it from the pool, and giving it back. */
#ifndef SPW_LEARN_BUFFER_H
#define SPW_LEARN_BUFFER_H

#include "learn/lodging.h"

/* Succeeds without one where the iteration can do without. */
int spw_buffer_take(struct spw_runner *runner, struct spw_patience *patience);
void spw_buffer_return(struct spw_runner *runner);

/* Tells other frames not to wait for this one's buffer. */
void spw_buffer_keep(struct spw_runner *runner);

#endif
