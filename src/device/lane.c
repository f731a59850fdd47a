#include "device/lane.h"

#include <string.h>
#include <time.h>

#include "base/numbers.h"
#include "base/thread.h"
#include "device/context.h"
#include "device/pinning.h"
#include "spillway.h"

/* The driver has no timed wait. Naps grow by a quarter, which bounds what is overslept. */
#define FIRST_NAP_NS (20 * SPW_NS_PER_US)
#define LONGEST_NAP_NS SPW_NS_PER_MS

/* A thread's stay on a device. */
struct stay {
    struct spw_device_context *context;
    const struct spw_driver *driver;
    struct spw_visit visit;
};

/* Leave even after a failure. */
static int enter(struct spw_device *device, struct stay *stay)
{
    struct spw_device_context *context = spw_device_context(device);
    int status = spw_context_status(context);

    *stay = (struct stay){.context = context, .driver = context->driver};
    return status ? status : spw_context_enter(context, &stay->visit);
}

static int enter_outside_capture(struct spw_lane lane, struct stay *stay)
{
    int status = enter(lane.device, stay);

    return status ? status : spw_context_refuse_capture(stay->context, lane.stream);
}

/* A lack of memory, such as for one more event, says nothing against the device. */
static int leave(const struct stay *stay, int status)
{
    spw_context_leave(stay->context, &stay->visit);
    return status == -ENOMEM ? status : spw_context_judge(stay->context, status);
}

struct spw_lane spw_lane_of(struct spw_device *device, void *stream)
{
    if (!device || !spw_device_context(device)->driver)
        return (struct spw_lane){0};
    return (struct spw_lane){device, stream};
}

int spw_lane_check(struct spw_lane lane)
{
    struct stay stay;
    void *probe = NULL;

    if (!lane.device)
        return 0;

    int status = enter(lane.device, &stay);
    if (!status)
        status = stay.driver->create_event(&probe);
    if (!status)
        status = spw_context_check_stream(stay.context, lane.stream, probe);
    if (probe)
        stay.driver->destroy_event(probe);
    return leave(&stay, status);
}

int spw_lane_refuse_capture(struct spw_lane lane)
{
    struct stay stay;

    return lane.device ? leave(&stay, enter_outside_capture(lane, &stay)) : 0;
}

int spw_lane_fill(struct spw_lane lane, void *to, uint8_t byte, uint64_t size_bytes)
{
    struct stay stay;

    if (size_bytes == 0)
        return 0;
    if (!lane.device) {
        memset(to, byte, size_bytes);
        return 0;
    }

    int status = enter(lane.device, &stay);
    if (!status)
        status = stay.driver->fill(to, byte, size_bytes, lane.stream);
    return leave(&stay, status);
}

int spw_lane_copy(struct spw_lane lane, void *to, const void *from, uint64_t size_bytes)
{
    struct stay stay;

    if (size_bytes == 0)
        return 0;
    if (!lane.device) {
        memcpy(to, from, size_bytes);
        return 0;
    }

    int status = enter(lane.device, &stay);
    if (!status)
        status = stay.driver->copy_within(to, from, size_bytes, lane.stream);
    return leave(&stay, status);
}

int spw_lane_upload(struct spw_lane lane, void *to, const void *host, uint64_t size_bytes)
{
    struct spw_device_copy upload = {
        .direction = SPW_TO_DEVICE, .to = to, .from = host, .size_bytes = size_bytes};
    struct stay stay;

    if (!lane.device || size_bytes == 0)
        return spw_lane_copy(lane, to, host, size_bytes);

    int status = enter_outside_capture(lane, &stay);
    if (!status)
        status =
            spw_pinning_copy(spw_device_pinning(lane.device), stay.context, &upload, lane.stream);
    return leave(&stay, status);
}

void spw_lane_quiesce(struct spw_lane lane)
{
    if (lane.device)
        spw_context_quiesce(spw_device_context(lane.device), lane.stream);
}

/* The thread has entered the lane's device. */
static int record_new_event(const struct spw_driver *driver, void *stream, void **event)
{
    int status = driver->create_event(event);
    if (status)
        return status;

    status = driver->record(*event, stream);
    if (status)
        driver->destroy_event(*event);
    return status;
}

int spw_fence_set(struct spw_fence *fence, struct spw_lane lane)
{
    bool has_event = fence->device == lane.device;
    void *event = fence->event;
    struct stay stay;

    if (!lane.device) {
        fence->is_set = false;
        return 0;
    }

    int status = enter_outside_capture(lane, &stay);
    /* An event fits only the streams of its own context, and a GPU can have several. */
    if (!status && has_event && (status = stay.driver->record(event, lane.stream)) == -EINVAL) {
        has_event = false;
        status = 0;
    }
    if (!status && !has_event)
        status = record_new_event(stay.driver, lane.stream, &event);
    status = leave(&stay, status);
    if (status)
        return status;
    if (!has_event)
        spw_fence_free(fence);
    *fence = (struct spw_fence){lane.device, event, .is_set = true};
    return 0;
}

int spw_fence_upload(struct spw_fence *fence, struct spw_lane lane, void *to, const void *host,
                     uint64_t size_bytes)
{
    int status = spw_lane_upload(lane, to, host, size_bytes);

    if (status == -EINVAL || !size_bytes)
        return status;
    /* Even one that failed may have queued part of the copy. */
    if (spw_fence_set(fence, lane))
        spw_lane_quiesce(lane);
    return status;
}

int spw_fence_poll(const struct spw_fence *fence, bool *is_passed)
{
    struct stay stay;

    *is_passed = !fence->is_set;
    if (*is_passed)
        return 0;

    int status = enter(fence->device, &stay);
    if (!status)
        status = stay.driver->has_happened(fence->event, is_passed);
    return leave(&stay, status);
}

static int poll_until(const struct spw_fence *fence, uint64_t deadline_ns)
{
    for (uint64_t nap_ns = FIRST_NAP_NS;; nap_ns = spw_min(nap_ns + nap_ns / 4, LONGEST_NAP_NS)) {
        bool is_passed;
        int status = spw_fence_poll(fence, &is_passed);
        if (status || is_passed)
            return status;

        uint64_t left_ns = spw_excess(deadline_ns, spw_now_ns());
        if (left_ns == 0)
            return spw_fail(-ETIMEDOUT, "timed out waiting for earlier work on the stream");
        nanosleep(&(struct timespec){.tv_nsec = (long)spw_min(nap_ns, left_ns)}, NULL);
    }
}

/* The device may count as failed while the caller's work still runs on it. */
static int sleep_until_passed(const struct spw_fence *fence)
{
    struct spw_device_context *context = spw_device_context(fence->device);
    struct spw_visit visit;

    if (spw_context_enter(context, &visit))
        spw_context_fail(context);
    if (context->driver->sleep_until(fence->event))
        spw_context_fail(context);
    spw_context_leave(context, &visit);
    return spw_context_status(context);
}

int spw_fence_wait(const struct spw_fence *fence, uint64_t deadline_ns)
{
    if (!fence->is_set)
        return 0;
    return deadline_ns == SPW_FOREVER ? sleep_until_passed(fence) : poll_until(fence, deadline_ns);
}

int spw_fence_precede(const struct spw_fence *fence, struct spw_lane lane)
{
    struct stay stay;

    if (!fence->is_set || !lane.device)
        return spw_fence_wait(fence, SPW_FOREVER);

    int status = enter_outside_capture(lane, &stay);
    if (!status)
        status = stay.driver->order_after(fence->event, lane.stream);
    return leave(&stay, status);
}

void spw_fence_free(struct spw_fence *fence)
{
    if (fence->event) {
        struct spw_device_context *context = spw_device_context(fence->device);
        struct spw_visit visit;

        spw_context_enter(context, &visit); /* releasing works from any device */
        context->driver->destroy_event(fence->event);
        spw_context_leave(context, &visit);
    }
    *fence = (struct spw_fence){0};
}

/* An idle stream gets no fence, or a drain that is polled with no time to wait would never end. */
int spw_lane_drain(struct spw_lane lane, uint64_t deadline_ns)
{
    struct spw_fence fence = {0};
    struct stay stay;
    bool is_idle = false;

    if (!lane.device)
        return 0;
    int status = enter_outside_capture(lane, &stay);
    if (!status)
        status = stay.driver->is_idle(lane.stream, &is_idle);
    status = leave(&stay, status);
    if (!status && !is_idle)
        status = spw_fence_set(&fence, lane);
    if (!status)
        status = spw_fence_wait(&fence, deadline_ns);
    spw_fence_free(&fence);
    return status;
}

void spw_lane_outwait(struct spw_lane lane)
{
    if (spw_lane_drain(lane, SPW_FOREVER))
        spw_lane_quiesce(lane);
}
