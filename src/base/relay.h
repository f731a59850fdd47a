/*
 * Runs an endless series of jobs on several threads, with a result that does not depend on timing.
 * Jobs are finished in order, and job n + lag is prepared straight after job n is finished. So what
 * a job sees is fixed by its number, though `lag` of them run side by side.
 */
#ifndef SPW_BASE_RELAY_H
#define SPW_BASE_RELAY_H

#include <stdbool.h>
#include <stdint.h>

enum { SPW_MAX_RELAY_THREADS = 256, SPW_MAX_RELAY_LAG = 2 * SPW_MAX_RELAY_THREADS };

/* `prepare` and `finish` never run at the same time as themselves or each other. */
struct spw_relay {
    void (*prepare)(void *context, uint64_t job);
    void (*run)(void *context, uint64_t job);
    bool (*finish)(void *context, uint64_t job); /* false ends the series; later jobs are dropped */
    void *context;
    unsigned lag, thread_count;
};

/* The caller is one of the threads. If the others cannot start, it does their share. */
void spw_relay_run(const struct spw_relay *relay);

#endif
