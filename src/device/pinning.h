/* The arena's registration with the driver. It comes in pieces, and no one copy may cross two. */
#ifndef SPW_DEVICE_PINNING_H
#define SPW_DEVICE_PINNING_H

#include <stdint.h>

#include "base/array.h"
#include "device/context.h"

/* All zero is nothing pinned. */
struct spw_pinning {
    uintptr_t base;
    SPW_ARRAY(uintptr_t) piece_ends; /* rising; each piece starts where the one before it ends */
};

const struct spw_pinning *spw_device_pinning(const struct spw_device *device);

/* Pins all of the range, or none of it. The thread has entered the device, here and to close. */
int spw_pinning_open(struct spw_pinning *pinning, const struct spw_device_context *context,
                     void *base, uint64_t size_bytes);
void spw_pinning_close(struct spw_pinning *pinning, const struct spw_device_context *context);

/* How many bytes lie between any host address and the next edge of a piece, if there is one. */
uint64_t spw_pinning_bytes_to_edge(const struct spw_pinning *pinning, const void *host);

/* Gives the backend one copy for each piece that the host side touches. Calls no callback. */
int spw_pinning_copy(const struct spw_pinning *pinning, const struct spw_device_context *context,
                     const struct spw_device_copy *copy, void *stream);

#endif
