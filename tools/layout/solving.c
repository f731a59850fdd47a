#include "layout/solving.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/numbers.h"
#include "base/thread.h"
#include "interrupt.h"
#include "progress.h"

struct ticker {
    struct progress progress;
    uint64_t limit_ns;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool has_ended;
};

static void show_time(struct ticker *ticker, uint64_t elapsed_s)
{
    char limit[32] = "", line[128];

    if (ticker->limit_ns && ticker->limit_ns != SPW_FOREVER)
        snprintf(limit, sizeof limit, " of %g", (double)ticker->limit_ns / 1e9);
    snprintf(line, sizeof line, "searching: %" PRIu64 "%s s; %s", elapsed_s, limit,
             interrupt_is_deferred() ? "stopping, or Ctrl-C again to quit"
                                     : "Ctrl-C keeps the best layout so far");
    progress_show(&ticker->progress, 0, line, 0, 0);
}

static void *tick(void *argument)
{
    struct ticker *ticker = argument;
    uint64_t start_ns = spw_now_ns(), elapsed_s = 0;

    pthread_mutex_lock(&ticker->lock);
    while (!ticker->has_ended)
        if (!spw_wait_until(&ticker->ended, &ticker->lock,
                            start_ns + (elapsed_s + 1) * SPW_NS_PER_S))
            show_time(ticker, ++elapsed_s);
    pthread_mutex_unlock(&ticker->lock);
    progress_clear(&ticker->progress);
    return NULL;
}

static void stop_ticker(struct ticker *ticker)
{
    pthread_mutex_lock(&ticker->lock);
    ticker->has_ended = true;
    pthread_cond_signal(&ticker->ended);
    pthread_mutex_unlock(&ticker->lock);
    pthread_join(ticker->thread, NULL);
}

static uint64_t process_cpu_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * SPW_NS_PER_S + (uint64_t)used.tv_nsec;
}

static int solve_timed(struct solution *solution, const uint32_t *cancel)
{
    struct spw_layout_goal goal = solution->request->goal;
    uint64_t start_ns = spw_now_ns(), start_cpu_ns = process_cpu_ns();

    goal.cancel = cancel;
    int status =
        spw_layout_solve(solution->list->layout, &goal, solution->offsets_bytes, &solution->result);
    solution->cpu_ns = process_cpu_ns() - start_cpu_ns;
    solution->wall_ns = spw_now_ns() - start_ns;
    return status;
}

static int judge(struct solution *solution, int status)
{
    const struct request *request = solution->request;

    if (status && status != -E2BIG && status != -ETIMEDOUT && status != -ECANCELED &&
        status != -ENOSPC)
        return status;
    /* The status alone would miss a capacity of 0, which the goal cannot express. */
    if (!request->has_capacity || solution->result.height_bytes <= request->capacity_bytes)
        solution->verdict = VERDICT_OK;
    else if (status == -E2BIG || solution->result.proved_bound_bytes > request->capacity_bytes)
        solution->verdict = VERDICT_IMPOSSIBLE;
    else
        solution->verdict = status == -ECANCELED ? VERDICT_CANCELLED : VERDICT_NOT_FOUND;
    return 0;
}

int solution_find(struct solution *solution)
{
    struct ticker ticker = {
        .progress = progress_start(0),
        .limit_ns = solution->request->goal.time_limit_ns,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .ended = PTHREAD_COND_INITIALIZER,
    };

    solution->result.struct_size = sizeof solution->result;
    solution->offsets_bytes = spw_allocate(solution->list->buffers.count, sizeof(uint64_t));
    if (!solution->offsets_bytes)
        return -ENOMEM;

    /* The other algorithms have no best so far, so a signal may as well end the process. */
    bool searches = solution->request->goal.algorithm == SPW_LAYOUT_AUTO;
    const uint32_t *cancel = searches ? interrupt_defer() : NULL;
    bool is_ticking = searches && ticker.progress.on_terminal &&
                      spw_thread_start(&ticker.thread, "spw-progress", tick, &ticker) == 0;
    int status = solve_timed(solution, cancel);
    solution->was_interrupted = interrupt_is_deferred();
    if (is_ticking)
        stop_ticker(&ticker);
    return judge(solution, status);
}
