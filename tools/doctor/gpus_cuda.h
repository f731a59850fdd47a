/* What CUDA tells of its GPUs without starting a context, which would take memory on each. */
#ifndef TOOLS_DOCTOR_GPUS_CUDA_H
#define TOOLS_DOCTOR_GPUS_CUDA_H

#include "doctor/checkup.h"

/* Fills in names, sizes and PCI ids. Lists none if CUDA is unusable. */
int list_cuda_gpus(struct gpus *gpus);

#endif
