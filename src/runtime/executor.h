/*
 * The executor runs one frame's schedule. It obeys dependencies and never predicted times, so it
 * is right at any speed. The frame's thread makes these calls; I/O threads start the copies.
 *
 * A copy that fails stays unfinished, so nothing that depends on it runs, and nothing overwrites
 * its source. One wait reports the failure, and the next tries the copy again.
 */
#ifndef SPW_RUNTIME_EXECUTOR_H
#define SPW_RUNTIME_EXECUTOR_H

#include "runtime/storage.h"

struct spw_executor;

/* `inputs` is indexed by tensor, and read while an iteration runs. */
int spw_executor_open(const struct spw_storage *storage, uint32_t frame, void *stream,
                      const void *const *inputs, struct spw_executor **executor);

/* Starts nothing more, and waits for what has started. */
void spw_executor_close(struct spw_executor *executor);

void spw_executor_begin_iteration(struct spw_executor *executor);
int spw_executor_await_step(struct spw_executor *executor, uint32_t step, uint64_t timeout_ns);
int spw_executor_end_step(struct spw_executor *executor, uint32_t step);
int spw_executor_end_iteration(struct spw_executor *executor, uint64_t deadline_ns);

/*
 * Waits until nothing moves, then finds the latest version of a tensor that has a home, given
 * that `steps_run` steps of the latest iteration have ended.
 */
int spw_executor_find(struct spw_executor *executor, uint32_t tensor, uint32_t steps_run,
                      uint64_t deadline_ns, struct spw_place *place);

/* Between iterations: waits until all is at home, and forgets what was prefetched from there. */
int spw_executor_rewind(struct spw_executor *executor, uint64_t deadline_ns);

/* After `steps_run` steps: takes all state home from where they left it, and then rewinds. */
int spw_executor_abandon(struct spw_executor *executor, uint32_t steps_run, uint64_t deadline_ns);

#endif
