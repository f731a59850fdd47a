/* Putting a thread on a GPU, and back as it was. */
#ifndef SPW_DEVICE_CUDA_CONTEXT_H
#define SPW_DEVICE_CUDA_CONTEXT_H

#include "device/backend.h"

/* Starts the GPU's primary context. As with the runtime, that lasts until the process ends. */
int spw_cuda_start_context(int index, void **context);

/* As a driver's `enter` and `leave`. */
int spw_cuda_enter(int index, void *context, struct spw_visit *visit);
void spw_cuda_leave(const struct spw_visit *visit);

#endif
