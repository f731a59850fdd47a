#include "device/link.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/thread.h"

/* Copies on the stream at once: enough to keep the hardware busy while the thread wakes up. */
enum { STREAM_DEPTH = 16 };

/* Serves tickets that are STREAM_DEPTH apart, each once the one before it has finished. */
struct slot {
    struct spw_device_copy *copy;
    bool enqueued;
    void *event;                /* recorded behind the copy */
    pthread_mutex_t event_lock; /* keeps the event from being recorded anew under an await */
};

struct spw_link {
    struct spw_device_context *context;
    const struct spw_pinning *pinning;
    void *stream;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the next four, and is never held across a backend's call */
    pthread_cond_t wake;
    struct spw_queue submitted;
    bool asleep, closing;

    /* The latest ticket to get this far. Only the link's thread writes them. */
    _Atomic uint64_t started, finished;
    struct slot slots[STREAM_DEPTH];
};

static struct slot *slot_of(struct spw_link *link, uint64_t ticket)
{
    return &link->slots[ticket % STREAM_DEPTH];
}

/* A failed call says nothing about what the stream still runs, and `done` must come after that. */
static void fail_and_quiesce(struct spw_link *link)
{
    spw_context_fail(link->context);
    if (link->context->driver)
        link->context->driver->quiesce(link->stream);
}

static int issue(struct spw_link *link, const struct spw_device_copy *copy)
{
    const struct spw_driver *driver = link->context->driver;

    if (copy->is_within && driver)
        return driver->copy_within(copy->to, copy->from, copy->size_bytes, link->stream);
    return spw_pinning_copy(link->pinning, link->context, copy, link->stream);
}

static bool enqueue(struct spw_link *link, struct slot *slot)
{
    const struct spw_driver *driver = link->context->driver;

    if (spw_context_status(link->context))
        return false;

    int status = issue(link, slot->copy);
    if (!status && driver) {
        pthread_mutex_lock(&slot->event_lock);
        status = driver->record(slot->event, link->stream);
        pthread_mutex_unlock(&slot->event_lock);
    }
    if (status)
        fail_and_quiesce(link);
    return !status;
}

static void start(struct spw_link *link, struct spw_device_copy *copy)
{
    uint64_t ticket = link->started + 1;
    struct slot *slot = slot_of(link, ticket);

    slot->copy = copy;
    slot->enqueued = enqueue(link, slot);
    link->started = ticket;
    if (slot->enqueued && copy->enqueued)
        copy->enqueued(copy, ticket);
}

static void finish_oldest(struct spw_link *link)
{
    const struct spw_driver *driver = link->context->driver;
    uint64_t ticket = link->finished + 1;
    struct slot *slot = slot_of(link, ticket);

    if (driver && slot->enqueued && driver->sleep_until(slot->event))
        fail_and_quiesce(link);
    link->finished = ticket;
    slot->copy->done(slot->copy, spw_context_status(link->context));
}

/* NULL if there is none. With `wait`, that happens only once the link is closing. */
static struct spw_device_copy *take_submitted(struct spw_link *link, bool wait)
{
    pthread_mutex_lock(&link->lock);
    while (wait && !link->submitted.head && !link->closing) {
        link->asleep = true;
        pthread_cond_wait(&link->wake, &link->lock);
    }
    struct spw_queue_link *next = spw_queue_pop(&link->submitted);
    pthread_mutex_unlock(&link->lock);
    return next ? SPW_CONTAINER(next, struct spw_device_copy, link) : NULL;
}

static void *run(void *argument)
{
    struct spw_link *link = argument;
    /* A synchronous copy is over once it has started, so its `done` must not wait for the next. */
    uint64_t depth = link->context->driver ? STREAM_DEPTH : 1;

    spw_context_adopt_thread(link->context);
    for (;;) {
        uint64_t unfinished = link->started - link->finished;
        struct spw_device_copy *copy =
            unfinished < depth ? take_submitted(link, unfinished == 0) : NULL;

        if (copy)
            start(link, copy);
        else if (unfinished)
            finish_oldest(link);
        else
            return NULL;
    }
}

void spw_link_submit(struct spw_link *link, struct spw_device_copy *copy)
{
    pthread_mutex_lock(&link->lock);
    spw_queue_push(&link->submitted, &copy->link);
    bool must_wake = link->asleep;
    link->asleep = false;
    pthread_mutex_unlock(&link->lock);
    if (must_wake) /* after unlocking, or the thread would wake only to block on the lock */
        pthread_cond_signal(&link->wake);
}

static int order_after_ticket(struct spw_link *link, uint64_t ticket, void *stream)
{
    struct slot *slot = slot_of(link, ticket);
    int status = spw_context_refuse_capture(link->context, stream);
    if (status)
        return status;

    pthread_mutex_lock(&slot->event_lock);
    if (ticket > link->finished && !spw_context_status(link->context))
        status = link->context->driver->order_after(slot->event, stream);
    pthread_mutex_unlock(&slot->event_lock);
    return status;
}

int spw_link_await(struct spw_link *link, uint64_t ticket, void *stream)
{
    struct spw_device_context *context = link->context;
    int status = 0;

    if (ticket > link->started)
        return spw_fail(-EINVAL, "no copy with the ticket %" PRIu64 " is enqueued", ticket);
    if (context->driver && ticket > link->finished) {
        struct spw_visit visit;

        status = spw_context_enter(context, &visit);
        if (!status)
            status = order_after_ticket(link, ticket, stream);
        spw_context_leave(context, &visit);
    }
    /* Last, because a copy that failed also counts as finished. */
    return status ? spw_context_judge(context, status) : spw_context_status(context);
}

static int create_stream_and_events(struct spw_link *link, const struct spw_driver *driver)
{
    int status = driver->create_stream(&link->stream);

    for (size_t i = 0; !status && i < STREAM_DEPTH; i++)
        status = driver->create_event(&link->slots[i].event);
    return status;
}

static void destroy(struct spw_link *link)
{
    for (size_t i = 0; i < STREAM_DEPTH; i++) {
        if (link->slots[i].event)
            link->context->driver->destroy_event(link->slots[i].event);
        pthread_mutex_destroy(&link->slots[i].event_lock);
    }
    if (link->stream)
        link->context->driver->destroy_stream(link->stream);
    pthread_cond_destroy(&link->wake);
    pthread_mutex_destroy(&link->lock);
    free(link);
}

int spw_link_open(struct spw_device_context *context, const struct spw_pinning *pinning,
                  const char *thread_name, struct spw_link **link)
{
    struct spw_link *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;

    opened->context = context;
    opened->pinning = pinning;
    pthread_mutex_init(&opened->lock, NULL);
    pthread_cond_init(&opened->wake, NULL);
    for (size_t i = 0; i < STREAM_DEPTH; i++)
        pthread_mutex_init(&opened->slots[i].event_lock, NULL);

    int status = context->driver ? create_stream_and_events(opened, context->driver) : 0;
    if (!status)
        status = spw_thread_start(&opened->thread, thread_name, run, opened);
    if (status) {
        destroy(opened);
        return status;
    }
    *link = opened;
    return 0;
}

void spw_link_close(struct spw_link *link)
{
    if (!link)
        return;
    pthread_mutex_lock(&link->lock);
    link->closing = true;
    pthread_mutex_unlock(&link->lock);
    pthread_cond_signal(&link->wake);
    pthread_join(link->thread, NULL);
    destroy(link);
}
