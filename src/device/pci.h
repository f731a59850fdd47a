/* Where a GPU is on the PCI bus. Only builds with the CUDA toolkit have this. */
#ifndef SPW_DEVICE_PCI_H
#define SPW_DEVICE_PCI_H

#include <stdbool.h>

enum { SPW_PCI_ID_BYTES = 32 };

/* As sysfs writes it, such as "0000:3b:00.0". It starts no context. A failure leaves `id` alone. */
bool spw_cuda_pci_id(int index, char id[static SPW_PCI_ID_BYTES]);

#endif
