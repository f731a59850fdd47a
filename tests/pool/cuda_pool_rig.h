/* A pool on the fake GPU, and two streams whose kernels run only when they are let. */
#ifndef TESTS_POOL_CUDA_POOL_RIG_H
#define TESTS_POOL_CUDA_POOL_RIG_H

#include <semaphore.h>

#include "fake_cuda/fake_cuda.h"
#include "pool/pool_rig.h"

#define CUDA_POOL_BYTES (8 * SPW_MIB)

struct held_stream {
    cudaStream_t handle;
    sem_t may_run;
    bool is_held;
};

extern struct held_stream ours, theirs;

/* The pool has a single region, since giving one back would wait for the held streams. */
void open_cuda_pool(void);
int close_cuda_pool(void **state);

#define CUDA_POOL_TEST(function) cmocka_unit_test_teardown(function, close_cuda_pool)

/* No later work on the stream runs until it is let go, which waits for that work. */
void hold(struct held_stream *held);
void let_go(struct held_stream *held);

/* Has a kernel stamp the block. */
void launch_stamp(struct held_stream *held, void *block, uint64_t size_bytes, uint64_t mark);

void begin_capture(struct held_stream *held);

/* Asserts that nothing spoilt the capture. */
void end_capture(struct held_stream *held);

#endif
