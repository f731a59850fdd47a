/*
 * What differs between the kinds of device. Backends keep no state. A call that returns int gives
 * 0, or a negative errno with the message set: -EINVAL for a caller's stream or address that is
 * unfit, -ENOMEM, or else -ENODEV.
 */
#ifndef SPW_DEVICE_BACKEND_H
#define SPW_DEVICE_BACKEND_H

#include <stdbool.h>
#include <stdint.h>

#include "device/device.h"

/* What a thread had selected before it entered the device. */
struct spw_visit {
    bool changed_context, changed_capture_mode;
    int previous_capture_mode;
    void *previous_context;
};

/* The part that only a device with asynchronous streams has. */
struct spw_driver {
    /* Every other call, but a backend's `describe`, comes between these. Leave even on failure. */
    int (*enter)(int index, void *driver_context, struct spw_visit *visit);
    void (*leave)(const struct spw_visit *visit);

    int (*check_pinning)(int index);
    int (*pin)(void *base, uint64_t size_bytes);
    void (*unpin)(void *base);

    int (*create_stream)(void **stream);
    void (*destroy_stream)(void *stream);
    int (*is_capturing)(void *stream, bool *capturing);
    int (*is_idle)(void *stream, bool *idle);
    /* Returns once nothing on the stream runs any more. May spin, so it is for failures only. */
    void (*quiesce)(void *stream);

    int (*fill)(void *to, uint8_t byte, uint64_t size_bytes, void *stream);
    int (*copy_within)(void *to, const void *from, uint64_t size_bytes, void *stream);

    int (*create_event)(void **event);
    void (*destroy_event)(void *event);
    int (*record)(void *event, void *stream);
    int (*order_after)(void *event, void *stream);
    int (*has_happened)(void *event, bool *happened);
    int (*sleep_until)(void *event);

    /* Only such events can be timed, once both have happened. */
    int (*create_timed_event)(void **event);
    int (*time_between)(void *earlier, void *later, uint64_t *time_ns);
};

struct spw_backend {
    /* Fills in what it knows, or says why the device is unusable. */
    int (*describe)(int index, struct spw_device_info *info);

    uint64_t alignment_bytes; /* of what `allocate` gives; at most SPW_SECTOR_BYTES */
    uint64_t granule_bytes;   /* what it rounds large sizes up to */
    int (*allocate)(uint64_t size_bytes, void **memory);
    void (*release)(void *memory, uint64_t size_bytes);

    /* Without a driver, `stream` is NULL and the copy is finished on return. */
    int (*copy)(enum spw_direction direction, void *to, const void *from, uint64_t size_bytes,
                void *stream);

    const struct spw_driver *driver; /* NULL where all work is synchronous */
};

extern const struct spw_backend spw_cuda_backend, spw_emulated_backend, spw_none_backend;

#endif
