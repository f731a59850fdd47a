#include "device/context.h"

#include <stdio.h>

#include "host/node.h"
#include "spillway.h"

int spw_context_enter(const struct spw_device_context *context, struct spw_visit *visit)
{
    *visit = (struct spw_visit){0};
    if (!context->driver)
        return 0;
    return context->driver->enter(context->index, context->driver_context, visit);
}

void spw_context_leave(const struct spw_device_context *context, const struct spw_visit *visit)
{
    if (context->driver)
        context->driver->leave(visit);
}

void spw_context_adopt_thread(struct spw_device_context *context)
{
    struct spw_visit never_left;

    spw_node_run_on(context->node);
    if (spw_context_enter(context, &never_left))
        spw_context_fail(context);
}

int spw_context_status(struct spw_device_context *context)
{
    if (!atomic_load(&context->failed))
        return 0;
    return spw_fail(-ENODEV, "device %d has failed: %s", context->index, context->failure);
}

int spw_context_fail(struct spw_device_context *context)
{
    pthread_mutex_lock(&context->failure_lock);
    if (!atomic_load(&context->failed)) {
        snprintf(context->failure, sizeof context->failure, "%s", spw_last_error());
        atomic_store(&context->failed, true);
    }
    pthread_mutex_unlock(&context->failure_lock);
    return spw_context_status(context);
}

int spw_context_judge(struct spw_device_context *context, int status)
{
    return status == 0 || status == -EINVAL ? status : spw_context_fail(context);
}

int spw_context_refuse_capture(const struct spw_device_context *context, void *stream)
{
    bool capturing;
    int status = context->driver->is_capturing(stream, &capturing);

    if (!status && capturing)
        return spw_fail(-EINVAL, "the stream is being captured into a graph, which cannot hold a "
                                 "transfer or a wait; capture only work that needs neither");
    return status;
}

/* Only recording an event tells whether a stream is this device's. A capture would keep it. */
int spw_context_check_stream(const struct spw_device_context *context, void *stream,
                             void *spare_event)
{
    bool capturing;
    int status = context->driver->is_capturing(stream, &capturing);

    if (!status && !capturing)
        status = context->driver->record(spare_event, stream);
    if (status == -EINVAL)
        return spw_fail(status, "the stream does not belong to device %d: %s", context->index,
                        spw_last_error());
    return status;
}

void spw_context_quiesce(const struct spw_device_context *context, void *stream)
{
    char cause[SPW_MESSAGE_BYTES];
    struct spw_visit visit;
    bool capturing;

    /* The message of the failure that led here must outlast those of these calls. */
    snprintf(cause, sizeof cause, "%s", spw_last_error());
    spw_context_enter(context, &visit);
    if (context->driver->is_capturing(stream, &capturing) || !capturing)
        context->driver->quiesce(stream);
    spw_context_leave(context, &visit);
    spw_set_error("%s", cause);
}
