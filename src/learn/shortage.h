/* Telling a step that can never fit its pool from one that has only to wait for others. */
#ifndef SPW_LEARN_SHORTAGE_H
#define SPW_LEARN_SHORTAGE_H

#include "learn/runner.h"

/* Gives -E2BIG if the pool could not hold this much beside the frame's own live tensors. */
int spw_shortage_check(const struct spw_runner *runner, uint64_t size_bytes);

/*
 * After -E2BIG, before the step is undone, with its operands that are not bound: if the pool is too
 * small for the step, replaces the message with its tensors and the remedy.
 */
void spw_shortage_explain(struct spw_runner *runner, const struct spw_operand *operand,
                          size_t count);

#endif
