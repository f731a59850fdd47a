/*
 * The executor runs one frame's schedule. It obeys dependencies and never predicted times, so it
 * is right at any speed. The frame's thread makes these calls; I/O threads start the copies.
 *
 * A copy that fails stays unfinished, so nothing that depends on it runs, and nothing overwrites
 * its source. One wait reports the failure, and the next tries the copy again.
 */
#ifndef SPW_RUNTIME_EXECUTOR_H
#define SPW_RUNTIME_EXECUTOR_H

#include "plan/whereabouts.h"
#include "runtime/commentary.h"
#include "runtime/storage.h"

struct spw_executor;

/* `inputs` is indexed by tensor, and read while an iteration runs. */
int spw_executor_open(const struct spw_storage *storage, const struct spw_whereabouts *whereabouts,
                      uint32_t frame, void *stream, const void *const *inputs,
                      struct spw_commentary *commentary, struct spw_executor **executor);

/* Starts nothing more, and waits for what has started. */
void spw_executor_close(struct spw_executor *executor);

/* Whether the next iteration starts with every tensor at home. */
bool spw_executor_is_cold(const struct spw_executor *executor);

/*
 * A rewind or a detour that timed out leaves a copy aside from the schedule, which nothing is
 * ordered after. No iteration may begin, and no tensor be moved, until it has ended.
 */
bool spw_executor_has_copy_aside(struct spw_executor *executor);
int spw_executor_await_copy_aside(struct spw_executor *executor, uint64_t deadline_ns);

/* Events give the iteration this number. */
void spw_executor_begin_iteration(struct spw_executor *executor, uint64_t number);
int spw_executor_await_step(struct spw_executor *executor, uint32_t step, uint64_t timeout_ns);
int spw_executor_end_step(struct spw_executor *executor, uint32_t step);
int spw_executor_end_iteration(struct spw_executor *executor, uint64_t deadline_ns);

/* How long spw_executor_await_step() has waited for copies since this was last called. */
uint64_t spw_executor_take_stall(struct spw_executor *executor);

/* Waits until nothing moves. That lasts until a step begins or ends, or an iteration does. */
int spw_executor_come_to_rest(struct spw_executor *executor, uint64_t deadline_ns);

/* Once it is at rest: as spw_find_latest(). */
struct spw_piece spw_executor_find(struct spw_executor *executor, uint32_t steps_run,
                                   uint32_t tensor, uint64_t offset_bytes);

/*
 * After `steps_run` steps: takes state home from where they left it, and outputs too if it
 * `keeps_outputs`. Then forgets what was prefetched, so that the next iteration starts cold.
 */
int spw_executor_rewind(struct spw_executor *executor, uint32_t steps_run, bool keeps_outputs,
                        uint64_t deadline_ns);

/* At rest: a copy that is no part of the schedule. After -ETIMEDOUT, finish it again. */
void spw_executor_begin_detour(struct spw_executor *executor, struct spw_endpoint from,
                               struct spw_endpoint to, uint64_t size_bytes);
int spw_executor_finish_detour(struct spw_executor *executor, const char *tensor,
                               uint64_t deadline_ns);

/* At rest: has the next iteration start cold, trusting that every tensor will be home by then. */
void spw_executor_forget(struct spw_executor *executor);

/* Allocates what another schedule needs. Once the storage has that, switch to it, and forget. */
int spw_executor_prepare(struct spw_executor *executor, const struct spw_schedule *next);
void spw_executor_switch(struct spw_executor *executor);

#endif
