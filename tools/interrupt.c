#include "interrupt.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "command.h"
#include "progress.h"
#include "spillway.h"

/* timeout(1) signals both the process and its group. That is one request, not two. */
#define ECHO_NS (100 * SPW_NS_PER_MS)

/* A draft may be on the very drive that has stalled, and nobody may be reading standard error. */
#define DRAFT_PATIENCE_NS (5 * SPW_NS_PER_S)
enum { NOTICE_PATIENCE_MS = 200 };

static sigset_t endings, inherited_mask;
static atomic_bool defers, is_ending, is_held;
static uint32_t cancel;

static _Noreturn void await_the_end(void)
{
    for (;;)
        pause();
}

void interrupt_hold(void)
{
    is_held = true;
    if (is_ending)
        interrupt_release();
}

void interrupt_release(void)
{
    is_held = false;
    if (is_ending)
        await_the_end();
}

bool interrupt_is_ending(void)
{
    return is_ending;
}

const uint32_t *interrupt_defer(void)
{
    defers = true;
    return &cancel;
}

bool interrupt_is_deferred(void)
{
    return __atomic_load_n(&cancel, __ATOMIC_RELAXED);
}

/* Keeps the stream's lock, so that no progress is drawn after it. */
static void say_last_words(const char *kind, const char *message)
{
    char line[SPW_MESSAGE_BYTES + 64];
    struct pollfd errors = {.fd = STDERR_FILENO, .events = POLLOUT};

    for (int waited_ms = 0; waited_ms < NOTICE_PATIENCE_MS && ftrylockfile(stderr); waited_ms++)
        usleep(1000);
    snprintf(line, sizeof line, "%sspillway: %s: %s\n",
             isatty(STDERR_FILENO) ? PROGRESS_CLEAR_LINE : "", kind, message);
    if (poll(&errors, 1, NOTICE_PATIENCE_MS) > 0)
        (void)!write(STDERR_FILENO, line, strlen(line));
}

static void wind_up(const char *kind, const char *message)
{
    uint64_t deadline_ns = spw_deadline(DRAFT_PATIENCE_NS);

    if (atomic_exchange(&is_ending, true))
        await_the_end();
    say_last_words(kind, message);
    while (is_held && spw_time_left(deadline_ns))
        usleep(1000);
}

void interrupt_fail(void)
{
    wind_up("error", spw_last_error());
    _exit(EXIT_FAILED);
}

/* Returns the signal that is to end the process. */
static int await_ending(void)
{
    uint64_t deferred_ns = 0;

    for (;;) {
        int number;

        if (sigwait(&endings, &number))
            continue;
        if (!defers || number == SIGHUP || (deferred_ns && spw_now_ns() - deferred_ns > ECHO_NS))
            return number;
        if (!deferred_ns)
            deferred_ns = spw_now_ns();
        __atomic_store_n(&cancel, 1, __ATOMIC_RELAXED);
    }
}

static void *listen_for_endings(void *unused)
{
    char message[32];
    sigset_t only;
    int number = await_ending();

    snprintf(message, sizeof message, "stopped by SIG%s", sigabbrev_np(number));
    wind_up("notice", message);
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    /* The first process of a container is deaf to signals that it does not handle. */
    _exit(128 + number);
    return unused;
}

/* For where there is no thread to listen, as in a forked child. */
static void restore_mask(void)
{
    pthread_sigmask(SIG_SETMASK, &inherited_mask, NULL);
}

void interrupt_set_up(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    pthread_t thread;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&endings);
    for (size_t i = 0; i < SPW_COUNT(numbers); i++) {
        struct sigaction inherited;

        /* One that nohup or a shell has set to be ignored stays so. */
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaddset(&endings, numbers[i]);
    }
    pthread_sigmask(SIG_BLOCK, &endings, &inherited_mask);
    pthread_atfork(NULL, NULL, restore_mask);
    if (spw_thread_start(&thread, "spw-interrupt", listen_for_endings, NULL))
        restore_mask();
    else
        pthread_detach(thread);
}
