/*
 * Ends the command if a drive stalls. Closing has to wait for the kernel, so the only way out is to
 * exit: with status 1, and an error that names the drive.
 *
 *     flags[FLAG_STALL_TIMEOUT] = stall_timeout_flag;
 *     watchdog_read_limit(&flags[FLAG_STALL_TIMEOUT], &limit_ns);
 *     spw_manager_open(options, &manager);
 *     watchdog_start(&watchdog, manager, limit_ns);
 *     ... work, and destroy all that was made from the manager ...
 *     watchdog_stop(&watchdog);
 *     spw_manager_close(manager);
 */
#ifndef TOOLS_WATCHDOG_H
#define TOOLS_WATCHDOG_H

#include <pthread.h>

#include "flags.h"

extern const struct flag stall_timeout_flag;

int watchdog_read_limit(const struct flag *flag, uint64_t *limit_ns);

/* All zero is one that is not running. One that runs must not move. */
struct watchdog {
    spw_manager *manager;
    uint64_t limit_ns;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool is_stopped;
};

/* Acts once the manager's disk.unanswered_ns passes the limit. 0 is no limit. */
int watchdog_start(struct watchdog *watchdog, spw_manager *manager, uint64_t limit_ns);

/* First waits, still watching, for whatever closing the manager would wait for. */
void watchdog_stop(struct watchdog *watchdog);

#endif
