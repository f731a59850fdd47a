/* Const and state tensors of a program that learns. Each is a block of the pool. */
#ifndef SPW_LEARN_LASTING_H
#define SPW_LEARN_LASTING_H

#include "learn/lodging.h"

/* Binds the const tensor that all frames share. The first to name it loads it. */
int spw_lasting_bind_const(struct spw_runner *runner, uint32_t tensor,
                           const struct spw_operand *operand, struct spw_patience *patience);

/* Creates the frame's state tensor, or makes it larger. */
int spw_lasting_grow_state(struct spw_runner *runner, uint32_t tensor,
                           const struct spw_operand *operand, struct spw_patience *patience);

#endif
