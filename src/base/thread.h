/* Threads, deadlines and fork safety. */
#ifndef SPW_BASE_THREAD_H
#define SPW_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* The monotonic clock. */
uint64_t spw_now_ns(void);

/* When `timeout_ns` from now passes. SPW_FOREVER stays SPW_FOREVER. */
uint64_t spw_deadline(uint64_t timeout_ns);

/* The timeout that passes then. */
uint64_t spw_time_left(uint64_t deadline_ns);

struct timespec spw_timespec(uint64_t time_ns);

/* Starts a thread with every signal blocked, so none meant for the caller, or SIGXFSZ, hits it. */
int spw_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* Waits once on `condition`. False if the deadline has passed. */
bool spw_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns);

extern __attribute__((visibility("hidden"))) unsigned spw_fork_count;

/* A number that differs in a forked child, where our threads and pinned memory do not exist. */
static inline unsigned spw_process_epoch(void)
{
    return spw_fork_count;
}

/* That this thread may run on. At least 1. */
unsigned spw_cpu_count(void);

#endif
