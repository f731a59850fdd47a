/* Streams: bounded queues of work, each with a thread that runs it, late if it is told to. */
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/thread.h"
#include "fake_cuda/internal.h"

struct CUstream_st fake_streams[FAKE_MAX_STREAMS];
size_t fake_stream_count;

static struct fake_work queues[FAKE_MAX_STREAMS][FAKE_QUEUE_DEPTH];
static cudaStream_t legacy_streams[FAKE_MAX_DEVICES];
static _Thread_local cudaStream_t per_thread_streams[FAKE_MAX_DEVICES];
static pthread_key_t thread_end;

struct fake_position fake_tail(cudaStream_t stream)
{
    return (struct fake_position){stream, stream->queued_count};
}

bool fake_has_passed(struct fake_position position)
{
    return !position.stream || position.stream->finished_count >= position.work_count;
}

cudaError_t fake_wait(struct fake_position position)
{
    while (!fake_has_passed(position))
        pthread_cond_wait(&position.stream->finished, &fake.lock);
    return fake.fatal_error;
}

void fake_wait_for_device(void)
{
    for (size_t i = 0; i < fake_stream_count; i++)
        if (fake_streams[i].device == fake_current_device)
            fake_wait(fake_tail(&fake_streams[i]));
}

static bool spans(const char *rows, size_t pitch, const struct fake_copy *copy, const char *start,
                  size_t size_bytes)
{
    return rows && copy->row_count && (uintptr_t)rows < (uintptr_t)start + size_bytes &&
           (uintptr_t)start < (uintptr_t)rows + (copy->row_count - 1) * pitch + copy->row_bytes;
}

bool fake_is_being_copied(const char *view, size_t size_bytes)
{
    for (cudaStream_t stream = fake_streams; stream < fake_streams + fake_stream_count; stream++)
        for (uint64_t i = stream->finished_count; i < stream->queued_count; i++) {
            const struct fake_copy *copy = &stream->queue[i % FAKE_QUEUE_DEPTH].copy;

            if (spans(copy->to, copy->to_pitch, copy, view, size_bytes) ||
                spans(copy->from, copy->from_pitch, copy, view, size_bytes))
                return true;
        }
    return false;
}

/* Most work starts at once, so that a stream runs ahead of the others as well as behind them. */
static void dawdle(cudaStream_t stream)
{
    uint64_t stream_seed = spw_mix(fake.machine.seed + (uint64_t)(stream - fake_streams) + 1);
    uint64_t dice = spw_mix(stream_seed + stream->finished_count);
    uint64_t max_delay_us = fake.machine.max_delay_us;

    if (max_delay_us == 0 || dice % 4 != 0 || fake.fatal_error)
        return;
    pthread_mutex_unlock(&fake.lock);
    usleep(dice / 4 % (max_delay_us + 1));
    pthread_mutex_lock(&fake.lock);
}

static void perform(const struct fake_work *work)
{
    const struct fake_copy *copy = &work->copy;
    bool is_copy = copy->row_count > 0;

    fake.running_copies += is_copy;
    pthread_mutex_unlock(&fake.lock);
    if (work->kernel)
        work->kernel(work->argument);
    for (size_t row = 0; row < copy->row_count; row++) {
        char *to = copy->to + row * copy->to_pitch;

        if (copy->from)
            memcpy(to, copy->from + row * copy->from_pitch, copy->row_bytes);
        else
            memset(to, copy->fill_byte, copy->row_bytes);
    }
    pthread_mutex_lock(&fake.lock);
    fake.running_copies -= is_copy;
    pthread_cond_broadcast(&fake.copies_stopped);
}

static void *run(void *argument)
{
    cudaStream_t stream = argument;

    pthread_mutex_lock(&fake.lock);
    while (stream->open || !fake_has_passed(fake_tail(stream))) {
        if (fake_has_passed(fake_tail(stream))) {
            pthread_cond_wait(&stream->queued, &fake.lock);
            continue;
        }

        const struct fake_work *work = &stream->queue[stream->finished_count % FAKE_QUEUE_DEPTH];
        fake_wait(work->after);
        dawdle(stream);
        if (!fake.fatal_error)
            perform(work);
        if (work->reached_ns)
            *work->reached_ns = spw_now_ns();
        stream->finished_count++;
        pthread_cond_broadcast(&stream->finished);
    }
    stream->has_thread = false;
    pthread_mutex_unlock(&fake.lock);
    return NULL;
}

/* A stream's counts go on from those of the last one in its place, so old positions stay passed. */
static cudaError_t open_stream(bool legacy, bool blocking, cudaStream_t *opened)
{
    size_t index = 0;
    pthread_t thread;

    while (index < fake_stream_count && fake_streams[index].has_thread)
        index++;
    if (index == FAKE_MAX_STREAMS)
        return cudaErrorMemoryAllocation;

    cudaStream_t stream = &fake_streams[index];
    if (index == fake_stream_count) {
        pthread_cond_init(&stream->queued, NULL);
        pthread_cond_init(&stream->finished, NULL);
        stream->queue = queues[fake_stream_count++];
    }
    if (spw_thread_start(&thread, "fake-stream", run, stream))
        return cudaErrorOperatingSystem;
    pthread_detach(thread);
    stream->open = stream->has_thread = true;
    stream->legacy = legacy;
    stream->blocking = blocking;
    stream->device = fake_current_device;
    stream->is_in_second_context = fake_is_in_second_context();
    stream->capture = (struct fake_capture){0};
    *opened = stream;
    return cudaSuccess;
}

static bool is_open(cudaStream_t stream)
{
    return (uintptr_t)stream - (uintptr_t)fake_streams < sizeof fake_streams && stream->open;
}

static void close_stream(cudaStream_t stream)
{
    stream->open = false;
    fake_drop_capture(stream);
    pthread_cond_signal(&stream->queued);
}

static void close_per_thread_streams(void *streams)
{
    pthread_mutex_lock(&fake.lock);
    for (cudaStream_t *stream = streams; stream < (cudaStream_t *)streams + FAKE_MAX_DEVICES;
         stream++)
        if (*stream)
            close_stream(*stream);
    pthread_mutex_unlock(&fake.lock);
}

__attribute__((constructor)) static void watch_threads_end(void)
{
    pthread_key_create(&thread_end, close_per_thread_streams);
}

cudaError_t fake_resolve(cudaStream_t *stream)
{
    bool is_legacy = !*stream || *stream == cudaStreamLegacy;

    if (!is_legacy && *stream != cudaStreamPerThread)
        return is_open(*stream) ? cudaSuccess : cudaErrorInvalidResourceHandle;
    if (!is_legacy)
        pthread_setspecific(thread_end, per_thread_streams);

    cudaStream_t *standing =
        &(is_legacy ? legacy_streams : per_thread_streams)[fake_current_device];
    cudaError_t error = *standing ? cudaSuccess : open_stream(is_legacy, !is_legacy, standing);
    *stream = *standing;
    return error || !is_legacy ? error : fake_check_implicit_capture(*stream);
}

static void push(cudaStream_t stream, struct fake_work work)
{
    while (stream->queued_count - stream->finished_count == FAKE_QUEUE_DEPTH)
        pthread_cond_wait(&stream->finished, &fake.lock);
    stream->queue[stream->queued_count++ % FAKE_QUEUE_DEPTH] = work;
    pthread_cond_signal(&stream->queued);
}

/* The default stream and the blocking streams of its device wait for each other. */
static void order_implicitly(cudaStream_t stream)
{
    for (cudaStream_t other = fake_streams; other < fake_streams + fake_stream_count; other++) {
        bool ordered = stream->legacy ? other->blocking : stream->blocking && other->legacy;

        if (ordered && other->device == stream->device && !fake_has_passed(fake_tail(other)))
            push(stream, (struct fake_work){.after = fake_tail(other)});
    }
}

cudaError_t fake_enqueue(cudaStream_t stream, struct fake_work work)
{
    if (fake_is_capturing(stream))
        return fake_capture_work(stream, work);
    order_implicitly(stream);
    push(stream, work);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    cudaError_t error = fake_begin(__func__);

    if (!error)
        error = open_stream(false, !(flags & cudaStreamNonBlocking), pStream);
    fake.counts.streams += !error;
    return fake_end(error);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    cudaError_t error = fake_begin(__func__);

    if (!is_open(stream))
        return fake_end(cudaErrorInvalidResourceHandle);
    close_stream(stream);
    fake.counts.streams--;
    return fake_end(error);
}

/* Finds the stream that the host wants to look at, and what it has to pass to be idle. */
static cudaError_t observe(cudaStream_t stream, struct fake_position *end)
{
    cudaError_t error = fake_resolve(&stream);

    if (error)
        return error;
    if (fake_is_capturing(stream))
        return fake_invalidate_capture(stream, cudaErrorStreamCaptureUnsupported);
    if (stream->legacy)
        order_implicitly(stream);
    *end = fake_tail(stream);
    return fake_check_unsafe_call();
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    cudaError_t error = fake_begin(__func__);
    struct fake_position end = {0};

    fake.counts.spinning_waits++;
    if (error == fake.fatal_error) /* a kernel cannot be killed here, so it is seen out */
        error = observe(stream, &end);
    return fake_end(error ? error : fake_wait(end));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    cudaError_t error = fake_begin(__func__);
    struct fake_position end = {0};

    if (!error)
        error = observe(stream, &end);
    return fake_end(error || fake_has_passed(end) ? error : cudaErrorNotReady);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void *userData)
{
    cudaError_t error = fake_begin(__func__);

    if (!error)
        error = fake_resolve(&stream);
    if (!error)
        error = fake_enqueue(stream, (struct fake_work){.kernel = fn, .argument = userData});
    return fake_end(error);
}

cudaError_t fake_cuda_launch(cudaStream_t stream, void (*function)(void *), void *argument)
{
    return cudaLaunchHostFunc(stream, function, argument);
}
