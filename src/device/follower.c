/*
 * Each mark is an event that a thread sleeps on. A host function on the stream would need no
 * thread, but it holds up the stream, and is never called once the device has failed.
 */
#include "device/follower.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "device/context.h"
#include "spillway.h"

/* The one entry more is for a drain's fence, so that draining never takes the room for a mark. */
enum { MAX_MARKS = 128, RING_ENTRIES = MAX_MARKS + 1 };

struct entry {
    void *event;
    uint64_t mark;
    bool is_fence; /* nobody is called back */
};

struct spw_follower {
    struct spw_device_context *context;
    void *stream;
    spw_mark_reached *reached;
    void *reached_context;

    /* The rest is used only with a driver. */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t pushed, popped;
    uint64_t push_count, pop_count; /* only the user changes the first, and the thread the second */
    uint64_t fence_end;             /* `push_count` just after the latest fence */
    uint64_t awaited_pop_count;     /* no pop before this one is worth waking the user for */
    bool closing;
    struct entry ring[RING_ENTRIES];
};

/* NULL once the follower is closing and has nothing left. */
static const struct entry *wait_for_entry(struct spw_follower *follower)
{
    pthread_mutex_lock(&follower->lock);
    while (follower->pop_count == follower->push_count && !follower->closing)
        pthread_cond_wait(&follower->pushed, &follower->lock);
    bool empty = follower->pop_count == follower->push_count;
    pthread_mutex_unlock(&follower->lock);
    return empty ? NULL : &follower->ring[follower->pop_count % RING_ENTRIES];
}

static void pop(struct spw_follower *follower)
{
    pthread_mutex_lock(&follower->lock);
    bool must_wake = ++follower->pop_count == follower->awaited_pop_count;
    pthread_mutex_unlock(&follower->lock);
    if (must_wake)
        pthread_cond_signal(&follower->popped);
}

static void *run(void *argument)
{
    struct spw_follower *follower = argument;
    struct spw_device_context *context = follower->context;

    spw_context_adopt_thread(context);
    for (const struct entry *entry; (entry = wait_for_entry(follower)); pop(follower)) {
        if (context->driver->sleep_until(entry->event))
            spw_context_fail(context);
        if (!entry->is_fence)
            follower->reached(follower->reached_context, entry->mark, spw_context_status(context));
    }
    return NULL;
}

/* False if the deadline passes first. */
static bool wait_for_pops(struct spw_follower *follower, uint64_t pop_count, uint64_t deadline_ns)
{
    pthread_mutex_lock(&follower->lock);
    follower->awaited_pop_count = pop_count;
    while (follower->pop_count < pop_count &&
           spw_wait_until(&follower->popped, &follower->lock, deadline_ns))
        continue;
    bool reached = follower->pop_count >= pop_count;
    pthread_mutex_unlock(&follower->lock);
    return reached;
}

static int wait_for_stream(struct spw_follower *follower, uint64_t pop_count, uint64_t deadline_ns)
{
    bool reached = wait_for_pops(follower, pop_count, deadline_ns);
    int status = spw_context_status(follower->context);

    if (!status && !reached)
        return spw_fail(-ETIMEDOUT, "timed out waiting for earlier work on the stream");
    return status;
}

/* How many entries must have been popped for one more mark to fit. */
static uint64_t pops_for_room(const struct spw_follower *follower)
{
    uint64_t pop_count = spw_excess(follower->push_count + 1, MAX_MARKS);
    bool counts_fence = follower->fence_end >= pop_count;

    return spw_excess(pop_count, counts_fence);
}

/* The thread has entered the device, and the ring has room. */
static int record_and_push(struct spw_follower *follower, uint64_t mark, bool is_fence)
{
    struct entry *entry = &follower->ring[follower->push_count % RING_ENTRIES];
    int status = follower->context->driver->record(entry->event, follower->stream);
    if (status)
        return status;

    entry->mark = mark;
    entry->is_fence = is_fence;
    pthread_mutex_lock(&follower->lock);
    follower->push_count++;
    pthread_mutex_unlock(&follower->lock);
    pthread_cond_signal(&follower->pushed);
    if (is_fence)
        follower->fence_end = follower->push_count;
    return 0;
}

/* An idle stream gets no fence, or a drain that is polled with no time to wait would never end. */
static int push(struct spw_follower *follower, uint64_t mark, bool is_fence)
{
    struct spw_device_context *context = follower->context;
    struct spw_visit visit;
    bool needless = false;
    int status = spw_context_enter(context, &visit);

    if (!status)
        status = spw_context_refuse_capture(context, follower->stream);
    if (!status && is_fence)
        status = context->driver->is_idle(follower->stream, &needless);
    if (!status && !needless)
        status = record_and_push(follower, mark, is_fence);
    spw_context_leave(context, &visit);
    return spw_context_judge(context, status);
}

int spw_follower_wait_for_room(struct spw_follower *follower, uint64_t deadline_ns)
{
    if (!follower->context->driver)
        return 0;
    return wait_for_stream(follower, pops_for_room(follower), deadline_ns);
}

int spw_follower_mark(struct spw_follower *follower, uint64_t mark)
{
    if (!follower->context->driver) {
        follower->reached(follower->reached_context, mark, 0);
        return 0;
    }

    int status = spw_follower_wait_for_room(follower, 0);
    if (status == -ETIMEDOUT)
        return spw_fail(-EINVAL, "the stream has %d marks to pass, and no room for more",
                        MAX_MARKS);
    return status ? status : push(follower, mark, false);
}

int spw_follower_drain(struct spw_follower *follower, uint64_t deadline_ns)
{
    if (!follower->context->driver)
        return 0;

    /* A drain that timed out has left its fence, and there is room for only one. */
    int status = wait_for_stream(follower, follower->fence_end, deadline_ns);
    if (!status)
        status = push(follower, 0, true);
    return status ? status : wait_for_stream(follower, follower->push_count, deadline_ns);
}

static void destroy_events(struct spw_follower *follower)
{
    struct spw_visit visit;

    spw_context_enter(follower->context, &visit); /* releasing works from any device */
    for (size_t i = 0; i < RING_ENTRIES && follower->ring[i].event; i++)
        follower->context->driver->destroy_event(follower->ring[i].event);
    spw_context_leave(follower->context, &visit);
}

static void destroy(struct spw_follower *follower)
{
    if (follower->context->driver)
        destroy_events(follower);
    pthread_cond_destroy(&follower->popped);
    pthread_cond_destroy(&follower->pushed);
    pthread_mutex_destroy(&follower->lock);
    free(follower);
}

static int start_following(struct spw_follower *follower)
{
    struct spw_visit visit;
    int status = spw_context_enter(follower->context, &visit);

    for (size_t i = 0; !status && i < RING_ENTRIES; i++)
        status = follower->context->driver->create_event(&follower->ring[i].event);
    if (!status)
        status =
            spw_context_check_stream(follower->context, follower->stream, follower->ring[0].event);
    spw_context_leave(follower->context, &visit);
    return status ? status : spw_thread_start(&follower->thread, "spw-follower", run, follower);
}

int spw_follower_open(struct spw_device *device, void *stream, spw_mark_reached *reached,
                      void *context, struct spw_follower **follower)
{
    struct spw_device_context *device_context = spw_device_context(device);
    int status = spw_device_status(device);
    if (status)
        return status;
    if (stream && !device_context->driver)
        return spw_fail(-EINVAL, "a device of kind %s has no streams, so the stream must be NULL",
                        spw_device_kind_names[spw_device_info(device)->kind]);

    struct spw_follower *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;
    opened->context = device_context;
    opened->stream = stream;
    opened->reached = reached;
    opened->reached_context = context;
    pthread_mutex_init(&opened->lock, NULL);
    pthread_cond_init(&opened->pushed, NULL);
    pthread_cond_init(&opened->popped, NULL);

    status = device_context->driver ? start_following(opened) : 0;
    if (status) {
        destroy(opened);
        return status;
    }
    *follower = opened;
    return 0;
}

static void stop_following(struct spw_follower *follower)
{
    /* Our device may count as failed while the caller's work still runs on it. */
    if (spw_follower_drain(follower, SPW_FOREVER) == -ENODEV)
        spw_context_quiesce(follower->context, follower->stream);
    pthread_mutex_lock(&follower->lock);
    follower->closing = true;
    pthread_mutex_unlock(&follower->lock);
    pthread_cond_signal(&follower->pushed);
    pthread_join(follower->thread, NULL);
}

void spw_follower_close(struct spw_follower *follower)
{
    if (!follower)
        return;
    if (follower->context->driver)
        stop_following(follower);
    destroy(follower);
}
