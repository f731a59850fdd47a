#include "doctor/gpus_cuda.h"

#include <cuda_runtime_api.h>
#include <stdio.h>

#include "device/pci.h"

int list_cuda_gpus(struct gpus *gpus)
{
    int count = 0, status = 0;

    cudaGetDeviceCount(&count); /* which leaves it alone on failure */
    for (int index = 0; !status && index < count; index++) {
        struct gpu gpu = {.node = SPW_NO_NODE};
        struct cudaDeviceProp properties;

        if (cudaGetDeviceProperties(&properties, index) == cudaSuccess) {
            snprintf(gpu.name, sizeof gpu.name, "%s", properties.name);
            gpu.total_bytes = properties.totalGlobalMem;
        }
        spw_cuda_pci_id(index, gpu.pci_id);
        status = SPW_ARRAY_PUSH(&gpus->list, gpu);
    }
    cudaGetLastError();
    return status;
}
