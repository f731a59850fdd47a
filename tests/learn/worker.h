/* Kernels that write and check bytes: at once on the CPU, or later on a stream of the fake GPU. */
#ifndef TESTS_LEARN_WORKER_H
#define TESTS_LEARN_WORKER_H

#include <stdatomic.h>

#include "support/test.h"

struct worker {
    void *stream; /* NULL on the CPU */
    struct kernel *kernels;
};

/* Checks that found a wrong byte, on any worker. */
extern atomic_ulong wrong_reads;

struct worker worker_open(bool is_on_gpu);
void worker_close(struct worker *worker);
void worker_await(struct worker *worker);

/* Both copy `bytes`, and give -ENODEV if the launch fails. */
int worker_write(struct worker *worker, void *tensor, const void *bytes, uint64_t size_bytes);
int worker_check(struct worker *worker, void *tensor, const void *bytes, uint64_t size_bytes);

/* Host memory that a copy on the stream reads only when its turn comes. */
char *worker_take_memory(const struct worker *worker, uint64_t size_bytes);
void worker_give_memory(const struct worker *worker, char *memory);

#endif
