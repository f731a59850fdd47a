/*
 * A block that needs no copy flies between host and disk with no thread waiting for it, so a deep
 * queue costs no switching. Once it is there, one of a few checkers runs its task, whose courier
 * then only hashes it. They have their own lock, so that no I/O thread waits for the cache's.
 */
#ifndef SPW_CACHE_FLIGHTS_H
#define SPW_CACHE_FLIGHTS_H

#include "cache/crew.h"

struct spw_flights {
    pthread_mutex_t *task_lock; /* which tasks are run with */
    pthread_mutex_t lock;
    struct spw_crew checkers;
};

/* The request's lock is that of the tasks. Stop them as any crew. */
int spw_flights_start(struct spw_flights *flights, const struct spw_crew_request *request);

/*
 * Never waits. The convoy lasts until the task has run. NULL if the block cannot fly, and its task
 * must go to a crew that has windows.
 */
struct spw_convoy *spw_flight_launch(struct spw_flights *flights, struct spw_task *task,
                                     struct spw_trail from, struct spw_trail to,
                                     uint64_t size_bytes, bool is_urgent);

#endif
