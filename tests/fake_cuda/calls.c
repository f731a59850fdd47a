/* What every call goes through: the lock, the counts, injected failures and the last error. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "fake_cuda/internal.h"

struct fake_state fake = {.lock = PTHREAD_MUTEX_INITIALIZER,
                          .copies_stopped = PTHREAD_COND_INITIALIZER};

static _Thread_local cudaError_t last_error;

static struct tally {
    const char *function; /* NULL past the last */
    uint64_t call_count;
} tallies[64];

static struct injection {
    const char *function;
    uint64_t calls_left;
    cudaError_t error;
    bool sticky;
} injection;

static uint64_t number_from_environment(const char *name)
{
    const char *text = getenv(name);

    return text ? strtoull(text, NULL, 0) : 0;
}

static void become(const struct fake_cuda_machine *machine)
{
    fake.machine = machine ? *machine
                           : (struct fake_cuda_machine){
                                 .max_delay_us = number_from_environment("FAKE_CUDA_DELAY_US"),
                                 .seed = number_from_environment("FAKE_CUDA_SEED"),
                             };
    fake.machine.device_count =
        (int)spw_min(spw_max(fake.machine.device_count, 1), FAKE_MAX_DEVICES);
    if (!fake.machine.memory_bytes)
        fake.machine.memory_bytes = 8 * SPW_GIB;
    if (!fake.machine.pci_bus_id)
        fake.machine.pci_bus_id = "FFFF:FF:1F.7";
}

static bool names(const char *pattern, const char *function)
{
    return !pattern || strcmp(pattern, function) == 0;
}

static void count_call(const char *function)
{
    struct tally *tally = tallies;

    while (tally->function && tally->function != function)
        tally++;
    tally->function = function;
    tally->call_count++;
}

cudaError_t fake_begin_without_context(const char *function)
{
    pthread_mutex_lock(&fake.lock);
    if (!fake.machine.device_count)
        become(NULL);
    count_call(function);
    if (fake.machine.no_driver)
        return cudaErrorInsufficientDriver;
    if (injection.calls_left && names(injection.function, function) && !--injection.calls_left) {
        fake.counts.injected_failures++;
        if (!injection.sticky)
            return injection.error;
        fake.fatal_error = injection.error;
    }
    return fake.fatal_error;
}

cudaError_t fake_begin(const char *function)
{
    cudaError_t error = fake_begin_without_context(function);

    fake_need_context();
    return error;
}

bool fake_chooses_to_wait(void)
{
    return spw_mix(spw_mix(fake.machine.seed) + ++fake.choice_count) % 2;
}

cudaError_t fake_end(cudaError_t error)
{
    /* Hardware has stopped by the time it reports a fault. */
    while (fake.fatal_error && fake.running_copies)
        pthread_cond_wait(&fake.copies_stopped, &fake.lock);
    pthread_mutex_unlock(&fake.lock);
    if (error)
        last_error = error;
    return error;
}

cudaError_t cudaPeekAtLastError(void)
{
    pthread_mutex_lock(&fake.lock);
    cudaError_t lasting = fake.machine.no_driver ? cudaErrorInsufficientDriver : fake.fatal_error;
    pthread_mutex_unlock(&fake.lock);
    return lasting ? lasting : last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = cudaPeekAtLastError();

    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaSuccess:
        return "no error";
    case cudaErrorInvalidValue:
        return "invalid argument";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorInsufficientDriver:
        return "the driver is missing or too old";
    case cudaErrorInvalidResourceHandle:
        return "invalid handle";
    case cudaErrorIllegalAddress:
        return "illegal memory access";
    default:
        return "an error of the fake runtime";
    }
}

void fake_cuda_reset(const struct fake_cuda_machine *machine)
{
    pthread_mutex_lock(&fake.lock);
    /* What a failed device still had queued must be dropped, and not run on the mended one. */
    for (size_t i = 0; fake.fatal_error && i < fake_stream_count; i++)
        fake_wait(fake_tail(&fake_streams[i]));
    become(machine);
    memset(tallies, 0, sizeof tallies);
    injection = (struct injection){0};
    fake.choice_count = 0;
    fake.fatal_error = last_error = cudaSuccess;
    fake_forget_contexts();
    fake_thread_mode = cudaStreamCaptureModeGlobal;
    fake.counts.injected_failures = fake.counts.pageable_copies = 0;
    fake.counts.spinning_waits = fake.counts.unrecorded_waits = 0;
    pthread_mutex_unlock(&fake.lock);
}

void fake_cuda_fail(const char *function, uint64_t nth, cudaError_t error, bool sticky)
{
    pthread_mutex_lock(&fake.lock);
    injection = (struct injection){function, nth, error, sticky};
    pthread_mutex_unlock(&fake.lock);
}

void fake_cuda_break(cudaError_t error)
{
    pthread_mutex_lock(&fake.lock);
    fake.fatal_error = error;
    fake_end(cudaSuccess);
}

uint64_t fake_cuda_calls(const char *function)
{
    uint64_t call_count = 0;

    pthread_mutex_lock(&fake.lock);
    for (const struct tally *tally = tallies; tally->function; tally++)
        if (names(function, tally->function))
            call_count += tally->call_count;
    pthread_mutex_unlock(&fake.lock);
    return call_count;
}

struct fake_cuda_counts fake_cuda_counts(void)
{
    pthread_mutex_lock(&fake.lock);
    struct fake_cuda_counts counts = fake.counts;
    pthread_mutex_unlock(&fake.lock);
    return counts;
}

uint64_t fake_cuda_leaks(void)
{
    struct fake_cuda_counts live = fake_cuda_counts();

    return live.allocations + live.registrations + live.streams + live.events + live.graphs;
}
