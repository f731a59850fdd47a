/* Events. A wait takes the position that the event has at the time of the call. */
#include "fake_cuda/internal.h"

enum { MAX_EVENTS = 1 << 15 };

static struct CUevent_st {
    bool open, sleeps, is_timed, captured, is_in_second_context;
    int device;
    uint64_t reached_ns;
    struct fake_position position; /* has no stream until the event is recorded */
} events[MAX_EVENTS];

/* Goes round, so that a destroyed event's handle stays invalid for long. */
static size_t next_event;

static bool is_open(cudaEvent_t event)
{
    return (uintptr_t)event - (uintptr_t)events < sizeof events && event->open;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    cudaError_t error = fake_begin(__func__);

    if (error || fake.counts.events == MAX_EVENTS)
        return fake_end(error ? error : cudaErrorMemoryAllocation);
    do
        *event = &events[next_event++ % MAX_EVENTS];
    while ((*event)->open);
    **event = (struct CUevent_st){.open = true,
                                  .sleeps = flags & cudaEventBlockingSync,
                                  .is_timed = !(flags & cudaEventDisableTiming),
                                  .is_in_second_context = fake_is_in_second_context(),
                                  .device = fake_current_device};
    fake.counts.events++;
    return fake_end(cudaSuccess);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    cudaError_t error = fake_begin(__func__);

    if (!is_open(event))
        return fake_end(cudaErrorInvalidResourceHandle);
    event->open = false;
    fake.counts.events--;
    return fake_end(error);
}

static cudaError_t record(cudaEvent_t event, cudaStream_t stream)
{
    cudaError_t error = fake_resolve(&stream);

    if (error)
        return error;
    if (!is_open(event) || event->device != stream->device ||
        event->is_in_second_context !=
            (stream->legacy ? fake_is_in_second_context() : stream->is_in_second_context))
        return cudaErrorInvalidResourceHandle;
    error = fake_enqueue(stream, (struct fake_work){.reached_ns = &event->reached_ns});
    if (error)
        return error;
    event->position = fake_tail(stream);
    event->captured = fake_is_capturing(stream);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    cudaError_t error = fake_begin(__func__);

    return fake_end(error ? error : record(event, stream));
}

/* Fails unless the host may look at the event now. */
static cudaError_t observe(cudaEvent_t event)
{
    if (!is_open(event))
        return cudaErrorInvalidResourceHandle;
    if (event->captured)
        return fake_invalidate_capture(event->position.stream, cudaErrorCapturedEvent);
    fake.counts.unrecorded_waits += !event->position.stream;
    return fake_check_unsafe_call();
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    cudaError_t error = fake_begin(__func__);

    if (!error)
        error = observe(event);
    return fake_end(error || fake_has_passed(event->position) ? error : cudaErrorNotReady);
}

static cudaError_t check_timed(cudaEvent_t event)
{
    if (!is_open(event) || !event->is_timed || !event->position.stream)
        return cudaErrorInvalidResourceHandle;

    cudaError_t error = observe(event);
    return error || fake_has_passed(event->position) ? error : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    cudaError_t error = fake_begin(__func__);

    if (!error)
        error = check_timed(start);
    if (!error)
        error = check_timed(end);
    if (!error)
        *ms = (float)(int64_t)(end->reached_ns - start->reached_ns) / 1e6f;
    return fake_end(error);
}

static cudaError_t synchronize(cudaEvent_t event)
{
    cudaError_t error = observe(event);

    if (error)
        return error;
    fake.counts.spinning_waits += !event->sleeps;
    return fake_wait(event->position);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    cudaError_t error = fake_begin(__func__);

    /* A kernel cannot be killed here, so after a fatal error it is seen out. */
    return fake_end(error == fake.fatal_error ? synchronize(event) : error);
}

static cudaError_t order_after(cudaStream_t stream, cudaEvent_t event)
{
    cudaError_t error = fake_resolve(&stream);

    if (error)
        return error;
    if (!is_open(event))
        return cudaErrorInvalidResourceHandle;
    if (event->position.stream && event->captured != fake_is_capturing(stream))
        return fake_invalidate_capture(stream, cudaErrorStreamCaptureIsolation);
    fake.counts.unrecorded_waits += !event->position.stream;
    return fake_enqueue(stream, (struct fake_work){.after = event->position});
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    cudaError_t error = fake_begin(__func__);

    (void)flags;
    return fake_end(error ? error : order_after(stream, event));
}
