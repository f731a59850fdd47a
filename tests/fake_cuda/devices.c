/* Finding and describing devices. */
#include <stdio.h>

#include "fake_cuda/internal.h"

cudaError_t fake_begin_on_device(const char *function, int device)
{
    cudaError_t error = fake_begin_without_context(function);

    if (!error && (device < 0 || device >= fake.machine.device_count))
        return cudaErrorInvalidDevice;
    return error;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    cudaError_t error = fake_begin_without_context(__func__);

    if (!error)
        *count = fake.machine.device_count;
    return fake_end(error);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    cudaError_t error = fake_begin_on_device(__func__, device);

    if (!error)
        *prop = (struct cudaDeviceProp){.name = "Fake GPU",
                                        .totalGlobalMem = fake.machine.memory_bytes};
    return fake_end(error);
}

static cudaError_t read_attribute(enum cudaDeviceAttr attribute, int device, int *value)
{
    switch (attribute) {
    case cudaDevAttrHostRegisterSupported:
        *value = !fake.machine.cannot_register;
        return cudaSuccess;
#if CUDART_VERSION >= 12020
    case cudaDevAttrHostNumaId:
        *value = fake.machine.numa_node + (fake.machine.has_node_for_each ? device : 0);
        return cudaSuccess;
#endif
    default:
        return cudaErrorInvalidValue;
    }
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    cudaError_t error = fake_begin_on_device(__func__, device);

    return fake_end(error ? error : read_attribute(attr, device, value));
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    cudaError_t error = fake_begin_on_device(__func__, device);

    if (!error && snprintf(pciBusId, len, "%s", fake.machine.pci_bus_id) >= len)
        error = cudaErrorInvalidValue;
    return fake_end(error);
}
