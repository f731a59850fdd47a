/*
 * The io_uring engine. One long-lived thread owns the ring: the kernel may fail I/O whose
 * submitter has exited, and a ring with a single issuer takes no locks and no interrupts for
 * task work. Other threads queue attempts, and wake it through an eventfd that the ring reads.
 */
#include <liburing.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "base/units.h"
#include "disk/engine.h"
#include "host/memory.h"

/* The most that older kernels register as one buffer. */
#define BUFFER_BYTES SPW_GIB

/* Completions are checksummed on this thread. After this much it refills the drive's queue. */
#define REAP_BYTES (2 * SPW_MIB)

struct uring {
    struct spw_engine engine;
    struct spw_engine_request request;
    pthread_t thread;
    int wake_fd;

    /* The thread's own, once it has posted `set_up`. */
    struct io_uring ring;
    bool registered_file;
    bool wake_armed;
    uint64_t wake_count;
    unsigned in_flight;
    sem_t set_up;
    int ring_status, buffers_status;

    pthread_mutex_t lock;
    struct spw_queue waiting;
    bool needs_wake; /* the thread will not look at `waiting` again unless it is woken */
    bool stopping;
};

static int create_ring(struct uring *uring)
{
    unsigned entries = uring->request.depth + 1; /* and one for the eventfd */

#ifdef IORING_SETUP_DEFER_TASKRUN
    unsigned flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
    int status = io_uring_queue_init(entries, &uring->ring, flags);

    if (status != -EINVAL) /* which kernels before 6.1 give */
        return status;
#endif
    return io_uring_queue_init(entries, &uring->ring, 0);
}

/* A sandbox may allow a ring and forbid its use, and kernels before 5.6 lack plain reads. */
static int try_ring(struct uring *uring)
{
    struct io_uring_cqe *completion;

    eventfd_write(uring->wake_fd, 1);
    io_uring_prep_read(io_uring_get_sqe(&uring->ring), uring->wake_fd, &uring->wake_count,
                       sizeof uring->wake_count, 0);
    int status = io_uring_submit(&uring->ring);
    if (status >= 0)
        status = io_uring_wait_cqe(&uring->ring, &completion);
    if (status < 0)
        return status;
    status = completion->res;
    io_uring_cqe_seen(&uring->ring, completion);
    return status < 0 ? status : 0;
}

static int register_arena(struct uring *uring)
{
    const struct spw_engine_request *request = &uring->request;
    size_t count = spw_divide_up(request->arena_bytes, BUFFER_BYTES);
    struct iovec *buffers = spw_allocate(count, sizeof *buffers);

    if (!buffers)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        buffers[i] = (struct iovec){request->arena + i * BUFFER_BYTES,
                                    spw_min(BUFFER_BYTES, request->arena_bytes - i * BUFFER_BYTES)};
    int status = io_uring_register_buffers(&uring->ring, buffers, (unsigned)count);
    free(buffers);
    return status;
}

static int set_up_ring(struct uring *uring)
{
    int status = create_ring(uring);
    if (status)
        return status;
    status = try_ring(uring);
    if (status) {
        io_uring_queue_exit(&uring->ring);
        return status;
    }
    io_uring_ring_dontfork(&uring->ring);
    uring->registered_file = io_uring_register_files(&uring->ring, &uring->request.fd, 1) == 0;
    uring->buffers_status = uring->request.arena_bytes ? register_arena(uring) : 0;
    uring->engine.registered_buffers = uring->buffers_status == 0;
    return 0;
}

static void prepare(struct uring *uring, struct spw_attempt *attempt)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&uring->ring);
    uint64_t arena_offset = (uintptr_t)attempt->memory - (uintptr_t)uring->request.arena;
    bool is_registered = uring->registered_file && attempt->fd == uring->request.fd;
    int fd = is_registered ? 0 : attempt->fd;

    if (uring->engine.registered_buffers && arena_offset < uring->request.arena_bytes) {
        /* An attempt that crosses into the next buffer ends short, and is resumed there. */
        uint64_t room_bytes = BUFFER_BYTES - arena_offset % BUFFER_BYTES;

        io_uring_prep_rw(attempt->writes ? IORING_OP_WRITE_FIXED : IORING_OP_READ_FIXED, entry, fd,
                         attempt->memory, (unsigned)spw_min(attempt->size_bytes, room_bytes),
                         attempt->offset);
        entry->buf_index = (uint16_t)(arena_offset / BUFFER_BYTES);
    } else {
        io_uring_prep_rw(attempt->writes ? IORING_OP_WRITE : IORING_OP_READ, entry, fd,
                         attempt->memory, (unsigned)attempt->size_bytes, attempt->offset);
    }
    io_uring_sqe_set_flags(entry, is_registered ? IOSQE_FIXED_FILE : 0);
    io_uring_sqe_set_data(entry, attempt);
    uring->in_flight++;
}

static void arm_wake(struct uring *uring)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&uring->ring);

    io_uring_prep_read(entry, uring->wake_fd, &uring->wake_count, sizeof uring->wake_count, 0);
    io_uring_sqe_set_data(entry, NULL);
    uring->wake_armed = true;
}

/* Moves waiting attempts into the ring. False once it is time to stop. */
static bool fill_ring(struct uring *uring)
{
    pthread_mutex_lock(&uring->lock);
    while (uring->waiting.head && uring->in_flight < uring->request.depth)
        prepare(uring, SPW_CONTAINER(spw_queue_pop(&uring->waiting), struct spw_attempt, link));
    bool stopping = uring->stopping;
    uring->needs_wake = true;
    pthread_mutex_unlock(&uring->lock);

    if (!stopping && !uring->wake_armed)
        arm_wake(uring);
    return uring->wake_armed; /* the kernel writes `wake_count` until that read has ended */
}

static void reap(struct uring *uring)
{
    struct io_uring_cqe *completion;

    pthread_mutex_lock(&uring->lock);
    uring->needs_wake = false;
    pthread_mutex_unlock(&uring->lock);

    for (uint64_t reaped = 0;
         reaped < REAP_BYTES && !io_uring_peek_cqe(&uring->ring, &completion);) {
        struct spw_attempt *attempt = io_uring_cqe_get_data(completion);
        int result = completion->res;

        io_uring_cqe_seen(&uring->ring, completion);
        if (!attempt) {
            uring->wake_armed = false;
            continue;
        }
        reaped += attempt->size_bytes;
        uring->in_flight--;
        attempt->ended(attempt, result);
    }
}

static void *run(void *argument)
{
    struct uring *uring = argument;
    int status = uring->ring_status = set_up_ring(uring);

    sem_post(&uring->set_up);
    if (status)
        return NULL;
    while (fill_ring(uring)) {
        /* Entries that the kernel did not take stay in the ring, for the next round. */
        status = io_uring_submit_and_wait(&uring->ring, 1);
        if (status < 0 && status != -EINTR && !io_uring_cq_ready(&uring->ring))
            usleep(1000); /* it is short of memory */
        reap(uring);
    }
    /* Closing a ring releases these only later, and the next arena may need the pages at once. */
    io_uring_unregister_buffers(&uring->ring);
    io_uring_unregister_files(&uring->ring);
    io_uring_queue_exit(&uring->ring);
    return NULL;
}

static void submit(struct spw_engine *engine, struct spw_attempt *attempt)
{
    struct uring *uring = SPW_CONTAINER(engine, struct uring, engine);

    pthread_mutex_lock(&uring->lock);
    spw_queue_push(&uring->waiting, &attempt->link);
    bool wake = uring->needs_wake;
    uring->needs_wake = false;
    pthread_mutex_unlock(&uring->lock);
    if (wake)
        eventfd_write(uring->wake_fd, 1);
}

static void destroy(struct uring *uring)
{
    close(uring->wake_fd);
    sem_destroy(&uring->set_up);
    free(uring);
}

static void stop(struct spw_engine *engine)
{
    struct uring *uring = SPW_CONTAINER(engine, struct uring, engine);

    pthread_mutex_lock(&uring->lock);
    uring->stopping = true;
    pthread_mutex_unlock(&uring->lock);
    eventfd_write(uring->wake_fd, 1);
    pthread_join(uring->thread, NULL);
    destroy(uring);
}

static int report_set_up(const struct uring *uring, struct spw_fallbacks *fallbacks)
{
    if (uring->ring_status)
        return spw_fail(-ENOSYS,
                        "io_uring is unavailable (%s); allow it in the container's seccomp "
                        "profile and in the sysctl kernel.io_uring_disabled",
                        spw_errno_text(uring->ring_status));
    if (!uring->buffers_status)
        return 0;
    return spw_fallback(fallbacks, "disk.buffers",
                        "disk I/O pins pages for each request, because io_uring cannot register "
                        "the arena's %s (%s) and the memlock limit is %s; raise it with "
                        "'ulimit -l unlimited' or LimitMEMLOCK=infinity",
                        SPW_SIZE(uring->request.arena_bytes), spw_errno_text(uring->buffers_status),
                        spw_memlock_limit().text);
}

int spw_uring_start(const struct spw_engine_request *request, struct spw_fallbacks *fallbacks,
                    struct spw_engine **engine)
{
    struct uring *uring = spw_allocate(1, sizeof *uring);
    if (!uring)
        return -ENOMEM;

    *uring = (struct uring){.engine = {submit, stop, false},
                            .request = *request,
                            .wake_fd = eventfd(0, EFD_CLOEXEC),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    int status = uring->wake_fd < 0
                     ? spw_fail(-errno, "cannot create an eventfd: %s", spw_errno_text(errno))
                     : 0;
    sem_init(&uring->set_up, 0, 0);
    if (!status)
        status = spw_thread_start(&uring->thread, "spw-uring", run, uring);
    if (status) {
        destroy(uring);
        return status;
    }
    while (sem_wait(&uring->set_up))
        continue; /* a signal interrupted it */
    status = report_set_up(uring, fallbacks);
    if (status)
        stop(&uring->engine);
    else
        *engine = &uring->engine;
    return status;
}
