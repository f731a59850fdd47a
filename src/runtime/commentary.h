/* Tells a frame's observer what the frame does, one event at a time. Thread-safe. */
#ifndef SPW_RUNTIME_COMMENTARY_H
#define SPW_RUNTIME_COMMENTARY_H

#include <pthread.h>
#include <stdatomic.h>

#include "plan/events.h"

struct spw_commentary {
    pthread_mutex_t lock;
    atomic_bool is_heard;
    spw_observer *observe;
    void *context;
    uint64_t staging_bytes;
};

void spw_commentary_init(struct spw_commentary *commentary, uint64_t staging_bytes);

/* Once this has returned, the earlier observer is not called again. */
void spw_commentary_address(struct spw_commentary *commentary, spw_observer *observe,
                            void *context);

/* These do nothing unless it is heard. */
void spw_comment_on_places(struct spw_commentary *commentary, const struct spw_schedule *schedule,
                           uint64_t iteration);
void spw_comment_on_copy(struct spw_commentary *commentary, const struct spw_schedule *schedule,
                         const struct spw_op *copy, uint64_t iteration, uint64_t start_ns);
void spw_comment_on_step(struct spw_commentary *commentary, const struct spw_schedule *schedule,
                         uint32_t step, uint64_t iteration, struct spw_span span);

#endif
