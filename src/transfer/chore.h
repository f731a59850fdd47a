/*
 * A system call that a stalled drive can block, such as a sync. It runs on a thread of its own, so
 * that its caller can time out, and the mover counts it as a request to that drive. Thread-safe.
 */
#ifndef SPW_TRANSFER_CHORE_H
#define SPW_TRANSFER_CHORE_H

#include <pthread.h>

#include "transfer/mover.h"

/* Set the first three. The rest start as zeros. */
struct spw_chore {
    int (*work)(void *context, uint64_t goal);
    void *context;
    bool reports_every_failure; /* even to a caller that has another goal by then */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool is_attended, is_begun, is_done;
    struct spw_mover *mover;
    struct spw_blocking_call call;
    uint64_t goal;
    int status;
    char message[SPW_MESSAGE_BYTES];
};

/*
 * Gives what the work gives. After -ETIMEDOUT the work goes on, and the next call takes it up if it
 * has the same goal, or else waits for it first. `path` is for messages, and must outlast the work.
 */
int spw_chore_do(struct spw_chore *chore, struct spw_mover *mover, const char *path, uint64_t goal,
                 uint64_t deadline_ns);

/* Waits for work that was left behind. No call may be under way. */
void spw_chore_end(struct spw_chore *chore);

#endif
