/* Const and state tensors of a program that learns. Each is a block of the pool. */
#ifndef SPW_LEARN_LASTING_H
#define SPW_LEARN_LASTING_H

#include "learn/lodging.h"

/* Copies from the caller's memory, which the end of the iteration then waits for. */
int spw_runner_upload(struct spw_runner *runner, void *to, const void *contents,
                      uint64_t size_bytes);

/* Binds the const tensor that all frames share. The first to name it loads it. */
int spw_lasting_bind_const(struct spw_runner *runner, uint32_t tensor,
                           const struct spw_operand *operand, struct spw_patience *patience);

/* Creates the frame's state tensor, or makes it larger. */
int spw_lasting_grow_state(struct spw_runner *runner, uint32_t tensor,
                           const struct spw_operand *operand, struct spw_patience *patience);

#endif
