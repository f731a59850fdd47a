/*
 * cudaSetDevice() cannot put a thread back: one that has no context counts as on GPU 0, and setting
 * that starts a context there, with hundreds of megabytes. So this uses the driver's calls, which
 * the runtime looks up, so that the library loads without a driver.
 */
#include "device/cuda_context.h"

#include <cuda.h>

#include "device/cuda_calls.h"

#if CUDART_VERSION < 11030
#error "Spillway needs CUDA 11.3 or later; set CUDA_HOME, or build with CUDA=0"
#endif

/* Each GPU that opens finds the same ones again. */
static struct {
    void *_Atomic cuDeviceGet, *_Atomic cuDevicePrimaryCtxRetain;
    void *_Atomic cuCtxGetCurrent, *_Atomic cuCtxSetCurrent;
} entry_points;

/* The driver numbers its errors as the runtime does, but leaves none in the thread's slot. */
static int check_driver(const char *function, CUresult result)
{
    return result == CUDA_SUCCESS ? 0 : explain(function, (cudaError_t)result);
}

#define DRIVER(function) ((__typeof__(function) *)entry_points.function)
#define CALL_DRIVER(function, ...) check_driver(#function, DRIVER(function)(__VA_ARGS__))

static int look_up(const char *name, void *_Atomic *entry_point)
{
    void *found = NULL;
#if CUDART_VERSION >= 12050
    int status =
        CALL(cudaGetDriverEntryPointByVersion, name, &found, 12000, cudaEnableDefault, NULL);
#elif CUDART_VERSION >= 12000
    int status = CALL(cudaGetDriverEntryPoint, name, &found, cudaEnableDefault, NULL);
#else
    int status = CALL(cudaGetDriverEntryPoint, name, &found, cudaEnableDefault);
#endif

    if (!found)
        return status ? status : spw_fail(-ENODEV, "the driver has no %s", name);
    *entry_point = found;
    return status;
}

#define LOOK_UP(function) look_up(#function, &entry_points.function)

int spw_cuda_start_context(int index, void **context)
{
    CUdevice device;
    CUcontext primary;

    if (LOOK_UP(cuDeviceGet) || LOOK_UP(cuDevicePrimaryCtxRetain) || LOOK_UP(cuCtxGetCurrent) ||
        LOOK_UP(cuCtxSetCurrent) || CALL_DRIVER(cuDeviceGet, &device, index) ||
        CALL_DRIVER(cuDevicePrimaryCtxRetain, &primary, device))
        return -ENODEV;
    *context = primary;
    return 0;
}

/* A thread keeps any other context that it has on the same GPU, since its streams belong there. */
static int bind_context(int index, CUcontext context, struct spw_visit *visit)
{
    CUcontext current;
    int current_index = -1;
    int status = CALL_DRIVER(cuCtxGetCurrent, &current);

    if (status || current == context)
        return status;
    status = current ? CALL(cudaGetDevice, &current_index) : 0;
    if (status || current_index == index)
        return status;
    status = CALL_DRIVER(cuCtxSetCurrent, context);
    visit->changed_context = !status;
    visit->previous_context = current;
    return status;
}

/* The context comes first, so that no other call can start one on the wrong GPU. */
int spw_cuda_enter(int index, void *context, struct spw_visit *visit)
{
    int status = bind_context(index, context, visit);
    if (status)
        return status;

    /* In any other mode, a graph capture may forbid this thread to wait or to allocate. */
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    status = CALL(cudaThreadExchangeStreamCaptureMode, &mode);
    visit->changed_capture_mode = !status;
    visit->previous_capture_mode = (int)mode;
    return status;
}

void spw_cuda_leave(const struct spw_visit *visit)
{
    enum cudaStreamCaptureMode mode = (enum cudaStreamCaptureMode)visit->previous_capture_mode;

    if (visit->changed_capture_mode)
        succeeded(cudaThreadExchangeStreamCaptureMode(&mode));
    if (visit->changed_context)
        DRIVER(cuCtxSetCurrent)(visit->previous_context);
}
