/* Turning CUDA's errors into a status and a message. */
#ifndef SPW_DEVICE_CUDA_CALLS_H
#define SPW_DEVICE_CUDA_CALLS_H

#include <stdbool.h>

#include <cuda_runtime_api.h>

#include "base/error.h"

/* An error left in the thread's slot would be blamed on the caller's next launch. */
static inline bool succeeded(cudaError_t error)
{
    if (error != cudaSuccess)
        cudaGetLastError();
    return error == cudaSuccess;
}

static inline int explain(const char *function, cudaError_t error)
{
    bool may_be_forked = error == cudaErrorInitializationError;

    return spw_fail(error == cudaErrorMemoryAllocation ? -ENOMEM : -ENODEV,
                    "%s: %s (CUDA error %d)%s", function, cudaGetErrorString(error), (int)error,
                    may_be_forked ? "; if this process was forked from one that had used CUDA, "
                                    "spawn it instead"
                                  : "");
}

static inline int check(const char *function, cudaError_t error)
{
    return succeeded(error) ? 0 : explain(function, error);
}

#define CALL(function, ...) check(#function, function(__VA_ARGS__))

#endif
