/*
 * A lane is where a caller's work runs: one of its CUDA streams, or else its own thread. Work that
 * is put in a lane runs in order with the caller's. A fence marks a point in one. Thread-safe.
 *
 * On a thread, work is done when the call returns, nothing fails, and every fence is passed.
 * On a stream, a call gives -EINVAL if the driver refuses the stream or an address, -ENOMEM if it
 * has no room for an event, and -ENODEV if the device has failed. Only checking a lane and setting
 * a fence are sure to notice another device's stream.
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

/* The lane of `stream`, which is a thread's unless the device has streams. Either may be NULL. */
struct spw_lane spw_lane_of(struct spw_device *device, void *stream);

/* Fails if the stream is another device's, which cannot be told while it is being captured. */
int spw_lane_check(struct spw_lane lane);

/* Fails with -EINVAL if the stream is being captured into a graph. */
int spw_lane_refuse_capture(struct spw_lane lane);

/*
 * These work on ranges of the device's memory that do not overlap, and a size of 0 makes no call.
 * An upload is refused under capture. It takes any host memory, but if that is not pinned the
 * driver may block the thread until the stream gets there.
 */
int spw_lane_fill(struct spw_lane lane, void *to, uint8_t byte, uint64_t size_bytes);
int spw_lane_copy(struct spw_lane lane, void *to, const void *from, uint64_t size_bytes);
int spw_lane_upload(struct spw_lane lane, void *to, const void *host, uint64_t size_bytes);

/* As spw_context_quiesce(): it works after a failure, but not under capture. For last resorts. */
void spw_lane_quiesce(struct spw_lane lane);

/* Waits for the work now in the lane. Gives -ETIMEDOUT, and is refused under capture. */
int spw_lane_drain(struct spw_lane lane, uint64_t deadline_ns);

/* Drains it for as long as that takes, or else quiesces it. */
void spw_lane_outwait(struct spw_lane lane);

/* Marks the work now in the lane. Refused under capture. A failure leaves the fence as it was. */
int spw_fence_set(struct spw_fence *fence, struct spw_lane lane);

/* As spw_lane_upload(), and sets the fence after it. Once that is passed, `host` is not read. */
int spw_fence_upload(struct spw_fence *fence, struct spw_lane lane, void *to, const void *host,
                     uint64_t size_bytes);

/*
 * Neither changes the fence, so many threads may ask. The second gives -ETIMEDOUT, and with
 * SPW_FOREVER it sees the work out even if it has to give -ENODEV.
 */
int spw_fence_poll(const struct spw_fence *fence, bool *is_passed);
int spw_fence_wait(const struct spw_fence *fence, uint64_t deadline_ns);

/* Orders later work in the lane after the fence; a thread waits. Refused under capture if set. */
int spw_fence_precede(const struct spw_fence *fence, struct spw_lane lane);

/* Does not wait for it. Leaves it all zero. It must come before the device is closed. */
void spw_fence_free(struct spw_fence *fence);

#endif
