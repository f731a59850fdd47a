/* The state of stream capture, and what it forbids. */
#include "fake_cuda/internal.h"

_Thread_local enum cudaStreamCaptureMode fake_thread_mode = cudaStreamCaptureModeGlobal;

bool fake_is_capturing(cudaStream_t stream)
{
    return stream->capture.status != cudaStreamCaptureStatusNone;
}

cudaError_t fake_invalidate_capture(cudaStream_t stream, cudaError_t error)
{
    if (fake_is_capturing(stream))
        stream->capture.status = cudaStreamCaptureStatusInvalidated;
    return error;
}

cudaError_t fake_capture_work(cudaStream_t stream, struct fake_work work)
{
    if (stream->capture.status == cudaStreamCaptureStatusInvalidated)
        return cudaErrorStreamCaptureInvalidated;
    work.after = (struct fake_position){0};
    if (!fake_graph_add(stream->capture.graph, work))
        return fake_invalidate_capture(stream, cudaErrorMemoryAllocation);
    return cudaSuccess;
}

void fake_drop_capture(cudaStream_t stream)
{
    if (fake_is_capturing(stream))
        fake_graph_close(stream->capture.graph);
    stream->capture = (struct fake_capture){0};
}

static bool restricts_this_thread(const struct fake_capture *capture)
{
    if (fake_thread_mode == cudaStreamCaptureModeRelaxed)
        return false;
    if (pthread_equal(capture->thread, pthread_self()))
        return capture->mode != cudaStreamCaptureModeRelaxed;
    return capture->mode == cudaStreamCaptureModeGlobal &&
           fake_thread_mode == cudaStreamCaptureModeGlobal;
}

cudaError_t fake_check_unsafe_call(void)
{
    for (cudaStream_t other = fake_streams; other < fake_streams + fake_stream_count; other++)
        if (fake_is_capturing(other) && restricts_this_thread(&other->capture))
            return fake_invalidate_capture(other, cudaErrorStreamCaptureUnsupported);
    return cudaSuccess;
}

cudaError_t fake_check_implicit_capture(cudaStream_t stream)
{
    for (cudaStream_t other = fake_streams; other < fake_streams + fake_stream_count; other++)
        if (stream->legacy && other->blocking && other->device == stream->device &&
            fake_is_capturing(other))
            return cudaErrorStreamCaptureImplicit;
    return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    cudaError_t error = fake_begin(__func__);

    if (!error) {
        enum cudaStreamCaptureMode previous = fake_thread_mode;

        fake_thread_mode = *mode;
        *mode = previous;
    }
    return fake_end(error);
}

static cudaError_t begin_on(const char *function, cudaStream_t *stream)
{
    cudaError_t error = fake_begin(function);

    return error ? error : fake_resolve(stream);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *pCaptureStatus)
{
    cudaError_t error = begin_on(__func__, &stream);

    if (!error)
        *pCaptureStatus = stream->capture.status;
    return fake_end(error);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    cudaError_t error = begin_on(__func__, &stream);

    if (error || stream->legacy)
        return fake_end(error ? error : cudaErrorStreamCaptureUnsupported);
    if (fake_is_capturing(stream))
        return fake_end(cudaErrorIllegalState);

    cudaGraph_t graph = fake_graph_open();
    if (!graph)
        return fake_end(cudaErrorMemoryAllocation);
    stream->capture =
        (struct fake_capture){cudaStreamCaptureStatusActive, mode, pthread_self(), graph};
    return fake_end(cudaSuccess);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    cudaError_t error = begin_on(__func__, &stream);

    *pGraph = NULL;
    if (error || !fake_is_capturing(stream))
        return fake_end(error ? error : cudaErrorIllegalState);
    if (stream->capture.status == cudaStreamCaptureStatusInvalidated) {
        fake_drop_capture(stream);
        return fake_end(cudaErrorStreamCaptureInvalidated);
    }
    *pGraph = stream->capture.graph;
    stream->capture = (struct fake_capture){0};
    return fake_end(cudaSuccess);
}
