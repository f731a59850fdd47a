/*
 * A lane is where a caller's work runs: one of its CUDA streams, or else its own thread. Work that
 * is put in a lane runs in order with the caller's. A fence marks a point in one. Thread-safe.
 *
 * On a thread, work is done when the call returns, nothing fails, and every fence is passed.
 * On a stream, a call gives -EINVAL if the stream is not the device's, and -ENODEV if that failed.
 */
#ifndef SPW_DEVICE_LANE_H
#define SPW_DEVICE_LANE_H

#include "device/device.h"

struct spw_lane {
    struct spw_device *device; /* NULL for a thread */
    void *stream;
};

/* All zero is passed. It gets an event when it is first set in a stream, and keeps it. */
struct spw_fence {
    struct spw_device *device;
    void *event;
    bool is_set;
};

/* The lane of `stream`, which is a thread's unless the device has streams. It may be NULL. */
struct spw_lane spw_lane_of(struct spw_device *device, void *stream);

/* Fails if the stream is another device's. */
int spw_lane_check(struct spw_lane lane);

/* Fails with -EINVAL if the stream is being captured into a graph. */
int spw_lane_refuse_capture(struct spw_lane lane);

/* These work on memory of the lane's device, and take any size. `host` is any host memory. */
int spw_lane_fill(struct spw_lane lane, void *to, uint8_t byte, uint64_t size_bytes);
int spw_lane_copy(struct spw_lane lane, void *to, const void *from, uint64_t size_bytes);
int spw_lane_upload(struct spw_lane lane, void *to, const void *host, uint64_t size_bytes);

/* Returns once nothing in the lane runs any more, also after a failure. It is for last resorts. */
void spw_lane_quiesce(struct spw_lane lane);

/* Marks the work now in the lane. Refused under capture. A failure leaves the fence as it was. */
int spw_fence_set(struct spw_fence *fence, struct spw_lane lane);

/* Neither changes the fence, so many threads may ask. The second gives -ETIMEDOUT. */
int spw_fence_poll(const struct spw_fence *fence, bool *is_passed);
int spw_fence_wait(const struct spw_fence *fence, uint64_t deadline_ns);

/* Orders later work in the lane, which is a stream, after the fence. Refused under capture. */
int spw_fence_precede(const struct spw_fence *fence, struct spw_lane lane);

/* Does not wait for it. Leaves it all zero. */
void spw_fence_free(struct spw_fence *fence);

#endif
