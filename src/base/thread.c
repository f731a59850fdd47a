#include "base/thread.h"

#include <sched.h>
#include <signal.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "base/error.h"
#include "base/numbers.h"
#include "spillway.h"

uint64_t spw_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SPW_NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t spw_deadline(uint64_t timeout_ns)
{
    uint64_t now_ns = spw_now_ns();

    return timeout_ns < SPW_FOREVER - now_ns ? now_ns + timeout_ns : SPW_FOREVER;
}

uint64_t spw_time_left(uint64_t deadline_ns)
{
    return deadline_ns == SPW_FOREVER ? SPW_FOREVER : spw_excess(deadline_ns, spw_now_ns());
}

struct timespec spw_timespec(uint64_t time_ns)
{
    return (struct timespec){.tv_sec = (time_t)(time_ns / SPW_NS_PER_S),
                             .tv_nsec = (long)(time_ns % SPW_NS_PER_S)};
}

int spw_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all, previous;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error)
        return spw_fail(-error, "cannot start thread %s: %s", name, spw_errno_text(error));
    pthread_setname_np(*thread, name);
    return 0;
}

bool spw_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    if (deadline_ns == SPW_FOREVER)
        return pthread_cond_wait(condition, lock) == 0;
    if (spw_now_ns() >= deadline_ns)
        return false;

    struct timespec deadline = spw_timespec(deadline_ns);
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline);
    return true; /* the caller looks at its condition once more */
}

unsigned spw_fork_count;

static void enter_child(void)
{
    spw_fork_count++;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, enter_child);
}

unsigned spw_cpu_count(void)
{
    cpu_set_t cpus;

    if (!sched_getaffinity(0, sizeof cpus, &cpus))
        return (unsigned)CPU_COUNT(&cpus);
    return (unsigned)spw_max((uint64_t)get_nprocs(), 1); /* more than a cpu_set_t holds */
}
