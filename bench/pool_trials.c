#include "pool_trials.h"

#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/numbers.h"

/* Processors fetch cache lines in pairs. */
enum { APART_BYTES = 128 };

struct heat {
    const struct trial *trial;
    atomic_uint started_count, ready_count;
    pthread_barrier_t finish_line;
    uint64_t start_ns[MAX_THREADS], end_ns[MAX_THREADS];
};

void give_up(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    fputs("pool: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

void *allocate_apart(size_t size_bytes)
{
    void *memory = aligned_alloc(APART_BYTES, spw_round_up(size_bytes, APART_BYTES));

    if (!memory)
        give_up("out of heap memory");
    return memset(memory, 0, size_bytes);
}

static uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SPW_NS_PER_S + (uint64_t)now.tv_nsec;
}

static void *run_thread(void *argument)
{
    struct heat *heat = argument;
    const struct work *work = heat->trial->work;
    unsigned thread = heat->started_count++;
    void *prepared = work->prepare(heat->trial->subject, thread);

    work->run(prepared);
    /* A thread that slept here could wake late, or on the other one's CPU. */
    for (heat->ready_count++; heat->ready_count < heat->trial->thread_count;)
        sched_yield();
    heat->start_ns[thread] = now_ns();
    work->run(prepared);
    heat->end_ns[thread] = now_ns();
    pthread_barrier_wait(&heat->finish_line);
    work->finish(prepared);
    return NULL;
}

static void run_round(struct trial *trial)
{
    const unsigned thread_count = trial->thread_count;
    uint64_t start_ns = UINT64_MAX, end_ns = 0;
    struct heat heat = {.trial = trial};
    pthread_t threads[MAX_THREADS];

    pthread_barrier_init(&heat.finish_line, NULL, thread_count);
    for (unsigned i = 0; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, run_thread, &heat))
            give_up("cannot start a thread");
    for (unsigned i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&heat.finish_line);

    for (unsigned i = 0; i < thread_count; i++) {
        start_ns = spw_min(start_ns, heat.start_ns[i]);
        end_ns = spw_max(end_ns, heat.end_ns[i]);
    }
    trial->operation_ns[trial->round_count++] =
        (double)(end_ns - start_ns) / (double)(trial->operation_count * thread_count);
}

void trials_run(struct trial *trials, size_t count, unsigned round_count)
{
    for (unsigned round = 0; round < round_count; round++)
        for (size_t i = 0; i < count; i++)
            run_round(&trials[(round + i) % count]);
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static void print_spread(double *values, unsigned count, int decimals)
{
    qsort(values, count, sizeof *values, by_value);
    printf(" %.*f (%.*f-%.*f) |", decimals, (values[(count - 1) / 2] + values[count / 2]) / 2,
           decimals, values[count / 4], decimals, values[count - 1 - count / 4]);
}

void print_time(const struct trial *trial)
{
    double times_ns[MAX_ROUNDS];

    memcpy(times_ns, trial->operation_ns, sizeof times_ns);
    print_spread(times_ns, trial->round_count, 1);
}

/* Round by round, so that a slow spell of the machine cancels out. */
void print_ratio(const struct trial *dividend, const struct trial *divisor)
{
    double ratios[MAX_ROUNDS] = {0};

    for (unsigned round = 0; round < divisor->round_count; round++)
        ratios[round] = dividend->operation_ns[round] / divisor->operation_ns[round];
    print_spread(ratios, divisor->round_count, 2);
}

void print_head(const char *title, const char *columns)
{
    printf("\n## %s\n\n%s\n|", title, columns);
    for (const char *bar = columns; (bar = strchr(bar + 1, '|'));)
        fputs("---|", stdout);
    putchar('\n');
}

void print_scaling(const char *name, const struct trial pair[MAX_THREADS])
{
    printf("| %s |", name);
    print_time(&pair[0]);
    print_time(&pair[1]);
    print_ratio(&pair[0], &pair[1]);
    putchar('\n');
}
