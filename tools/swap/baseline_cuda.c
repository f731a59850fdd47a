#include <cuda_runtime_api.h>
#include <stdlib.h>

#include "run/pattern.h"
#include "swap/baseline.h"

struct gpu_copier {
    struct copier copier;
    char *to, *from;
    uint64_t block_bytes;
    enum cudaMemcpyKind kind;
};

static int blame(cudaError_t error, int status, const char *function)
{
    if (error == cudaSuccess)
        return 0;
    cudaGetLastError(); /* or a later call would be blamed for it */
    return spw_fail(status, "%s failed in the baseline: %s", function, cudaGetErrorString(error));
}

/* An upload from pageable memory may return before it has landed. */
static int copy_block(struct copier *copier, uint64_t slot)
{
    const struct gpu_copier *gpu = SPW_CONTAINER(copier, struct gpu_copier, copier);
    uint64_t offset = slot * rig_slot_bytes(gpu->block_bytes);
    cudaError_t error =
        cudaMemcpy(gpu->to + offset, gpu->from + offset, gpu->block_bytes, gpu->kind);

    return blame(error ? error : cudaStreamSynchronize(NULL), -EIO, "cudaMemcpy");
}

static int allocate(bool is_pinned, uint64_t size_bytes, void **memory)
{
    if (is_pinned)
        return blame(cudaHostAlloc(memory, size_bytes, cudaHostAllocDefault), -ENOTSUP,
                     "cudaHostAlloc");
    *memory = spw_allocate(size_bytes, 1);
    return *memory ? 0 : -ENOMEM;
}

int baseline_cuda(struct swap_rig *rig, bool is_pinned, const struct trial *trial,
                  struct trial_result *result)
{
    uint64_t size_bytes = spw_min(rig->area_bytes[SPW_TIER_HOST], rig->area_bytes[SPW_TIER_DEVICE]);
    bool uploads = trial->path == HOST_TO_DEVICE;
    void *host = NULL;
    int status = rig_prepare(rig, trial->path, trial->block_bytes);

    if (!status)
        status =
            blame(cudaSetDevice((int)rig->manager->settings.device_index), -EIO, "cudaSetDevice");
    if (!status)
        status = allocate(is_pinned, size_bytes, &host);
    if (status)
        return status;

    char *device = rig->areas[SPW_TIER_DEVICE][uploads ? RIG_TARGET : RIG_SOURCE].start.memory;
    struct gpu_copier gpu = {
        .copier = {size_bytes / rig_slot_bytes(trial->block_bytes), NULL, copy_block},
        .to = uploads ? device : host,
        .from = uploads ? host : device,
        .block_bytes = trial->block_bytes,
        .kind = uploads ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost,
    };
    pattern_write(host, pattern_seed(SPW_TIERS, 0), 0, size_bytes); /* so no timed copy faults */
    status = baseline_run(&gpu.copier, trial, result);
    if (is_pinned)
        cudaFreeHost(host);
    else
        free(host);
    return status;
}
