/* A runner's own copy of the keys that it has met, which it looks up with no lock. */
#ifndef SPW_LEARN_KEYS_H
#define SPW_LEARN_KEYS_H

#include "learn/runner.h"

/* NULL if the frame has not met it. */
const struct spw_binding *spw_keys_find(const struct spw_runner *runner, const char *name);

/* Both may move the bindings. A key that is new to the program is added, with its kind. */
int spw_keys_meet(struct spw_runner *runner, const struct spw_operand *operand, uint32_t *tensor);
int spw_keys_meet_handle(struct spw_runner *runner, spw_tensor handle, uint32_t *tensor);

#endif
