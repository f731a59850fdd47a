/* Times several kinds of work in interleaved rounds, and prints tables of them. */
#ifndef BENCH_POOL_TRIALS_H
#define BENCH_POOL_TRIALS_H

#include <stddef.h>
#include <stdint.h>

enum { MAX_ROUNDS = 101, MAX_THREADS = 2 };

/* In each round, each of a trial's threads is new. It runs once to warm up, and once for time. */
struct work {
    void *(*prepare)(const void *subject, unsigned thread);
    void (*run)(void *prepared);
    void (*finish)(void *prepared);
};

struct trial {
    const struct work *work;
    const void *subject;
    unsigned thread_count;
    uint64_t operation_count; /* in one thread's run */
    /* Of each round: from the first start to the last end, over all threads' operations. */
    double operation_ns[MAX_ROUNDS];
    unsigned round_count;
};

void trials_run(struct trial *trials, size_t count, unsigned round_count);

/* Each prints a cell of a Markdown table: the median over the rounds, and the quartiles. */
void print_time(const struct trial *trial);
void print_ratio(const struct trial *dividend, const struct trial *divisor);

/* `columns` is a Markdown row. */
void print_head(const char *title, const char *columns);

/* A row for the same work on one thread and then on two, under SCALING_COLUMNS. */
void print_scaling(const char *name, const struct trial pair[MAX_THREADS]);

#define SCALING_COLUMNS "| | One thread, ns | Two threads, ns | Rate of two over one |"

/* These end the program if they fail. */
_Noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *allocate_apart(size_t size_bytes); /* zeroed, and on cache lines of its own */

#define require(call) ((call) ? give_up("%s", spw_last_error()) : (void)0)

#endif
