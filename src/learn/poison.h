/*
 * In checking mode, all of a frame's buffer that no live tensor has is poison. Where the processor
 * can read it, a byte that is not shows a stray write. Each check gives -EFAULT, and mends it.
 */
#ifndef SPW_LEARN_POISON_H
#define SPW_LEARN_POISON_H

#include "learn/runner.h"

/* For one that has been given its slot, and is not yet in the episode. */
int spw_poison_check_slot(struct spw_runner *runner, const struct spw_birth *birth);

/* The bytes just after each tensor of the open step. */
int spw_poison_check_step(struct spw_runner *runner);

int spw_poison_check_buffer(struct spw_runner *runner);

#endif
