#include "watchdog.h"

#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"
#include "interrupt.h"
#include "manager/manager.h"
#include "time_text.h"

#define LOOK_EVERY_NS (100 * SPW_NS_PER_MS)

const struct flag stall_timeout_flag = {
    "stall-timeout", "TIME", "Give up if a drive leaves a request unanswered this long; 0 never.",
    "30s", NULL};

int watchdog_read_limit(const struct flag *flag, uint64_t *limit_ns)
{
    if (!spw_parse_duration(flag->value, limit_ns))
        return 0;
    return spw_fail(-EINVAL, "--%s is %s, but %s", flag->name, SPW_QUOTE(flag->value),
                    spw_last_error());
}

static void give_up(const struct watchdog *watchdog, const struct spw_laggard *laggard)
{
    spw_set_error("the drive of '%s' has left a %s unanswered for more than %s (--%s); see dmesg",
                  laggard->path, laggard->writes ? "write" : "read",
                  format_time(watchdog->limit_ns, true).text, stall_timeout_flag.name);
    interrupt_fail();
}

/* It takes two looks in a row: after Ctrl-Z, the first may come before an answer is collected. */
static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;
    uint64_t look_ns = 0;
    bool was_late = false;

    pthread_mutex_lock(&watchdog->lock);
    while (!watchdog->is_stopped) {
        if (spw_wait_until(&watchdog->stopped, &watchdog->lock, look_ns))
            continue;
        struct spw_laggard laggard = spw_mover_find_laggard(watchdog->manager->mover);
        bool is_late = laggard.waited_ns > watchdog->limit_ns;

        if (is_late && was_late)
            give_up(watchdog, &laggard);
        was_late = is_late;
        look_ns = spw_deadline(LOOK_EVERY_NS);
    }
    pthread_mutex_unlock(&watchdog->lock);
    return NULL;
}

int watchdog_start(struct watchdog *watchdog, spw_manager *manager, uint64_t limit_ns)
{
    *watchdog = (struct watchdog){.manager = limit_ns ? manager : NULL,
                                  .limit_ns = limit_ns,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .stopped = PTHREAD_COND_INITIALIZER};
    int status =
        limit_ns ? spw_thread_start(&watchdog->thread, "spw-watchdog", watch, watchdog) : 0;

    if (status)
        watchdog->manager = NULL;
    return status;
}

void watchdog_stop(struct watchdog *watchdog)
{
    if (!watchdog->manager)
        return;
    spw_manager_drain(watchdog->manager, SPW_FOREVER);
    pthread_mutex_lock(&watchdog->lock);
    watchdog->is_stopped = true;
    pthread_cond_signal(&watchdog->stopped);
    pthread_mutex_unlock(&watchdog->lock);
    pthread_join(watchdog->thread, NULL);
    watchdog->manager = NULL;
}
