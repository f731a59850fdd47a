/*
 * Controls the fake CUDA runtime, which tests link in place of the real one.
 *
 * Each stream runs on a thread of its own, and device memory faults when the CPU touches it.
 * Calls that may wait, such as cudaFree() and copies of pageable memory, do so only sometimes, and
 * releasing memory under a copy aborts.
 * A graph holds the kernels, copies and fills of one stream, and can be launched.
 * Left alone, the fake is one working GPU with 8 GiB free and no delays. A program that does not
 * call in here can ask for delays with the variables FAKE_CUDA_DELAY_US and FAKE_CUDA_SEED.
 * It never calls malloc(), though starting a stream's thread may. Thread-safe.
 */
#ifndef TESTS_FAKE_CUDA_FAKE_CUDA_H
#define TESTS_FAKE_CUDA_FAKE_CUDA_H

#include <stdbool.h>
#include <stdint.h>

#include <cuda_runtime_api.h>

/* Zero means the default, or no limit. */
struct fake_cuda_machine {
    bool no_driver;
    int device_count;
    uint64_t memory_bytes; /* of each device */
    bool aligns_least;     /* even whole granules of 2 MiB get only what cudaMalloc() promises */

    int numa_node;          /* -1 if the driver does not know it */
    bool has_node_for_each; /* counting up from that */
    const char *pci_bus_id; /* must outlive its use */

    uint64_t max_delay_us; /* some of a stream's work starts up to this late */
    uint64_t seed;

    bool cannot_register;
    uint64_t max_registration_bytes; /* in one call */
    uint64_t max_registered_bytes;   /* in all */
};

/*
 * Becomes this machine, or the default for NULL, and leaves the calling thread without a context.
 * Forgets contexts, calls and failures, but not leaks.
 */
void fake_cuda_reset(const struct fake_cuda_machine *machine);

/*
 * The nth call from now, counting from 1, gives `error`. `function` is a name such as
 * "cudaMalloc", or NULL for any; those that only report errors never count. A call that releases
 * something still releases it. A sticky failure is followed by fake_cuda_break().
 */
void fake_cuda_fail(const char *function, uint64_t nth, cudaError_t error, bool sticky);

/* As a faulting kernel would: work that has not started is dropped, and every call gives `error`.
 */
void fake_cuda_break(cudaError_t error);

/* Calls of `function`, or of any for NULL, since the last reset. */
uint64_t fake_cuda_calls(const char *function);

struct fake_cuda_counts {
    /* These exist now. */
    uint64_t allocations, registrations, streams, events, graphs;

    /* These happened since the last reset. All but the first are legal, yet slow or wrong. */
    uint64_t injected_failures;
    uint64_t pageable_copies;
    uint64_t spinning_waits;   /* on a stream, or on an event without cudaEventBlockingSync */
    uint64_t unrecorded_waits; /* on an event that was never recorded */
};

struct fake_cuda_counts fake_cuda_counts(void);

/* Whether any call has started a context on the device, which takes memory there. */
bool fake_cuda_has_context(int device);

/* Puts the thread in a context such as cuCtxCreate() makes, until it calls cudaSetDevice(). */
void fake_cuda_enter_second_context(int device);

/* How many things of any kind exist now. */
uint64_t fake_cuda_leaks(void);

/* Has `function` run later on the stream, as a kernel. It may make no CUDA call. */
cudaError_t fake_cuda_launch(cudaStream_t stream, void (*function)(void *), void *argument);

/* Where a kernel finds the byte at a device address. NULL for any other address. */
void *fake_cuda_view(const void *device_pointer);

#endif
