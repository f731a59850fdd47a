/* Which GPU a thread is on, and the calls of the driver that deal with that. */
#include <string.h>

#include <cuda.h>

#include "fake_cuda/internal.h"

_Thread_local int fake_current_device;

/* What the runtime goes by while the thread has no context. */
static _Thread_local int selected_device;
static _Thread_local CUcontext current;

static struct CUctx_st {
    bool is_started;
    int device;
} primaries[FAKE_MAX_DEVICES], seconds[FAKE_MAX_DEVICES];

static void set_current(CUcontext context)
{
    current = context;
    fake_current_device = context ? context->device : selected_device;
}

static CUcontext start(struct CUctx_st *kind, int device)
{
    kind[device] = (struct CUctx_st){.is_started = true, device};
    return &kind[device];
}

void fake_need_context(void)
{
    set_current(start(fake_is_in_second_context() ? seconds : primaries, fake_current_device));
}

bool fake_is_in_second_context(void)
{
    return current == &seconds[fake_current_device];
}

void fake_cuda_enter_second_context(int device)
{
    pthread_mutex_lock(&fake.lock);
    set_current(start(seconds, device));
    pthread_mutex_unlock(&fake.lock);
}

void fake_forget_contexts(void)
{
    memset(primaries, 0, sizeof primaries);
    selected_device = 0;
    set_current(NULL);
}

bool fake_cuda_has_context(int device)
{
    pthread_mutex_lock(&fake.lock);
    bool is_started = primaries[device].is_started;
    pthread_mutex_unlock(&fake.lock);
    return is_started;
}

cudaError_t cudaGetDevice(int *device)
{
    cudaError_t error = fake_begin_without_context(__func__);

    if (!error)
        *device = fake_current_device;
    return fake_end(error);
}

cudaError_t cudaSetDevice(int device)
{
    cudaError_t error = fake_begin_on_device(__func__, device);

    if (!error) {
        selected_device = device;
        set_current(start(primaries, device));
    }
    return fake_end(error);
}

/* The driver knows nothing of the runtime's last error. */
static CUresult end_in_driver(cudaError_t error)
{
    fake_end(cudaSuccess);
    return (CUresult)error;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return end_in_driver(fake_begin_on_device(__func__, ordinal));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    cudaError_t error = fake_begin_on_device(__func__, dev);

    if (!error)
        *pctx = start(primaries, dev);
    return end_in_driver(error);
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    cudaError_t error = fake_begin_without_context(__func__);

    if (!error)
        *pctx = current;
    return end_in_driver(error);
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    cudaError_t error = fake_begin_without_context(__func__);

    if (!error)
        set_current(ctx);
    return end_in_driver(error);
}

static cudaError_t look_up(const char *function, const char *symbol, void **found)
{
    static const struct {
        const char *symbol;
        void *function;
    } known[] = {{"cuDeviceGet", cuDeviceGet},
                 {"cuDevicePrimaryCtxRetain", cuDevicePrimaryCtxRetain},
                 {"cuCtxGetCurrent", cuCtxGetCurrent},
                 {"cuCtxSetCurrent", cuCtxSetCurrent}};
    cudaError_t error = fake_begin_without_context(function);

    *found = NULL;
    for (size_t i = 0; !error && i < sizeof known / sizeof *known; i++)
        if (strcmp(symbol, known[i].symbol) == 0)
            *found = known[i].function;
    return fake_end(error);
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus)
#elif CUDART_VERSION >= 12000
cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **funcPtr, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *driverStatus)
#else
cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **funcPtr, unsigned long long flags)
#endif
{
    return look_up(__func__, symbol, funcPtr);
}
