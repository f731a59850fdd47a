/* An executor's inside, and the starting of its copies. Calls need its lock, unless they say. */
#ifndef SPW_RUNTIME_DISPATCH_H
#define SPW_RUNTIME_DISPATCH_H

#include "base/thread.h"
#include "device/follower.h"
#include "runtime/executor.h"

struct spw_copy {
    struct spw_executor *executor;
    struct spw_transfer transfer;
    uint64_t ticket; /* while it is wholly enqueued on the device, and not yet done; else 0 */
    struct spw_queue_link failed;
};

struct spw_executor {
    const struct spw_storage *storage;
    const struct spw_schedule *schedule;
    const struct spw_whereabouts *whereabouts;
    struct spw_mover *mover;
    struct spw_device *device;
    struct spw_follower *follower;
    const void *const *inputs;
    struct spw_commentary *commentary;
    void *stream;
    uint32_t frame;
    uint64_t awaited_ticket; /* the latest that the stream was told to wait for */
    uint64_t stalled_ns;     /* that steps have waited for copies, until somebody takes it */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct spw_progress progress;
    struct spw_copy *copies;           /* by op, and then by prime */
    struct spw_progress next_progress; /* these two are for the schedule to come */
    struct spw_copy *next_copies;
    size_t unprimed_count; /* no op starts until this is 0 */
    uint64_t first_turn;   /* of the current iteration */
    uint64_t first_number; /* of the iteration that started cold */
    uint64_t done_ticket;
    size_t in_flight;
    struct spw_queue failures;
    struct spw_transfer rescue; /* of what a rewind finds away from home */
    uint32_t rescued_count;     /* tensors that it has been through */
    uint64_t rescued_bytes;     /* of the next one */
    struct spw_transfer detour;
    bool is_aside; /* a rescue or a detour is in flight */
    bool failure_reported, device_failed, closing;
};

const struct spw_op *spw_op_of_copy(const struct spw_copy *copy);

struct spw_transfer spw_dispatch_transfer(const struct spw_executor *executor,
                                          const struct spw_op *op, uint64_t turn);

/* Counts it as in flight. Its `done` must undo that. */
void spw_dispatch_submit(struct spw_executor *executor, struct spw_transfer *transfer);

void spw_dispatch_primes(struct spw_executor *executor);
void spw_dispatch_ready(struct spw_executor *executor);

/* Hurries the copies that stand between now and the dependency being met in that iteration. */
void spw_dispatch_hurry(struct spw_executor *executor, struct spw_dependency dependency,
                        uint64_t iteration);

/* Waits until nothing is in flight. */
int spw_dispatch_await(struct spw_executor *executor, uint64_t deadline_ns);

/* Takes the lock itself. */
spw_mark_reached spw_dispatch_step_reached;

#endif
