/* What all parts of an open device share: the way to its backend, and its first failure. */
#ifndef SPW_DEVICE_CONTEXT_H
#define SPW_DEVICE_CONTEXT_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "device/backend.h"

struct spw_device_context {
    const struct spw_backend *backend;
    const struct spw_driver *driver; /* the backend's, so possibly NULL */
    int index;
    void *driver_context;
    int node; /* where its own threads run, or SPW_NO_NODE */

    pthread_mutex_t failure_lock;
    atomic_bool failed; /* once it is set, `failure` never changes */
    char failure[SPW_MESSAGE_BYTES];
};

struct spw_device_context *spw_device_context(struct spw_device *device);

/* Selects the device on a caller's thread. Leaving restores the thread, also after a failure. */
int spw_context_enter(const struct spw_device_context *context, struct spw_visit *visit);
void spw_context_leave(const struct spw_device_context *context, const struct spw_visit *visit);

/* Selects the device and its node on one of our own threads, for good. That may fail the device. */
void spw_context_adopt_thread(struct spw_device_context *context);

/* As spw_device_status(). */
int spw_context_status(struct spw_device_context *context);

/* Fails the device for good with this thread's message, unless it has failed. Gives -ENODEV. */
int spw_context_fail(struct spw_device_context *context);

/* Takes the status of work on a caller's stream. Any error but the caller's own fails the device.
 */
int spw_context_judge(struct spw_device_context *context, int status);

/* As spw_device_refuse_capture(), on a thread that has entered a device with a driver. */
int spw_context_refuse_capture(const struct spw_device_context *context, void *stream);

/* Likewise. Fails with -EINVAL if `stream` is not the device's. It may record `spare_event`. */
int spw_context_check_stream(const struct spw_device_context *context, void *stream,
                             void *spare_event);

/*
 * Returns once nothing on a caller's stream runs any more, even if the device counts as failed.
 * A stream under capture cannot be waited for, and is left alone. The device has a driver.
 */
void spw_context_quiesce(const struct spw_device_context *context, void *stream);

#endif
