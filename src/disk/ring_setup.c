#include "disk/ring_setup.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "host/node.h"

/* How long the kernel's polling thread spins after the last request. */
enum { SQPOLL_IDLE_MS = 20 };

static int create(const struct spw_engine_request *request, unsigned flags, struct io_uring *ring)
{
    /* A polling thread frees entries only after their batch, so some outlast their completions. */
    unsigned entries = 2 * request->depth + 1;
    struct io_uring_params params = {.flags = flags, .sq_thread_idle = SQPOLL_IDLE_MS};

    /* That thread can be held to one CPU, but not to a node. This one is on the right node. */
    if (flags & IORING_SETUP_SQPOLL && request->node != SPW_NO_NODE && sched_getcpu() >= 0) {
        params.flags |= IORING_SETUP_SQ_AFF;
        params.sq_thread_cpu = (unsigned)sched_getcpu();
    }
#ifdef IORING_SETUP_DEFER_TASKRUN
    if (!flags) {
        int status = io_uring_queue_init(entries, ring,
                                         IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);

        if (status != -EINVAL) /* which kernels before 6.1 give */
            return status;
    }
#endif
    return io_uring_queue_init_params(entries, ring, &params);
}

static int try_read(struct io_uring *ring, int fd, void *data, unsigned size_bytes)
{
    struct io_uring_cqe *completion;

    io_uring_prep_read(io_uring_get_sqe(ring), fd, data, size_bytes, 0);
    int status = io_uring_submit(ring);
    if (status >= 0)
        do
            status = io_uring_wait_cqe(ring, &completion);
        while (status == -EINTR || status == -EAGAIN);
    if (status < 0)
        return status;
    status = completion->res;
    io_uring_cqe_seen(ring, completion);
    return status < 0 ? status : 0;
}

/*
 * Only a request can tell. A sandbox may allow a ring and forbid its use, kernels before 5.6 lack
 * plain reads, and a drive that cannot poll says so in the completion.
 */
static int try_ring(const struct spw_engine_request *request, struct io_uring *ring)
{
    _Alignas(SPW_SECTOR_BYTES) char sector[SPW_SECTOR_BYTES];

    if (ring->flags & IORING_SETUP_IOPOLL)
        return try_read(ring, request->fd, sector, sizeof sector);

    int fd = eventfd(1, EFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    int status = try_read(ring, fd, sector, sizeof(eventfd_t));
    close(fd);
    return status;
}

static int create_and_try(const struct spw_engine_request *request, bool sqpoll, bool iopoll,
                          struct io_uring *ring)
{
    int status = create(
        request, (sqpoll ? IORING_SETUP_SQPOLL : 0) | (iopoll ? IORING_SETUP_IOPOLL : 0), ring);
    if (status)
        return status;
    status = try_ring(request, ring);
    if (status)
        io_uring_queue_exit(ring);
    return status;
}

static int try_polling(const struct spw_engine_request *request, bool sqpoll, bool iopoll)
{
    struct io_uring ring;
    int status = create_and_try(request, sqpoll, iopoll, &ring);

    if (!status)
        io_uring_queue_exit(&ring);
    return status;
}

static int register_arena(const struct spw_engine_request *request, struct io_uring *ring)
{
    size_t count = spw_divide_up(request->arena_bytes, SPW_RING_BUFFER_BYTES);
    struct iovec *buffers = spw_allocate(count, sizeof *buffers);

    if (!buffers)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = i * SPW_RING_BUFFER_BYTES;

        buffers[i] = (struct iovec){request->arena + offset,
                                    spw_min(SPW_RING_BUFFER_BYTES, request->arena_bytes - offset)};
    }
    int status = io_uring_register_buffers(ring, buffers, (unsigned)count);
    free(buffers);
    return status;
}

/* The kernel's workers take what cannot be issued at once, and would run on any CPU. */
static void keep_workers_near(struct io_uring *ring)
{
    cpu_set_t cpus;

    if (!sched_getaffinity(0, sizeof cpus, &cpus))
        io_uring_register_iowq_aff(ring, sizeof cpus, &cpus);
}

struct spw_ring_refusals spw_ring_set_up(const struct spw_engine_request *request,
                                         struct io_uring *ring)
{
    struct spw_ring_refusals refusals = {
        .sqpoll = request->sqpoll ? try_polling(request, true, false) : 0,
        .iopoll = request->iopoll ? try_polling(request, false, true) : 0,
    };

    refusals.ring = create_and_try(request, request->sqpoll && !refusals.sqpoll,
                                   request->iopoll && !refusals.iopoll, ring);
    if (refusals.ring)
        return refusals;
    io_uring_ring_dontfork(ring);
    if (request->node != SPW_NO_NODE)
        keep_workers_near(ring);
    refusals.file = io_uring_register_files(ring, &request->fd, 1);
    refusals.buffers = request->arena_bytes ? register_arena(request, ring) : 0;
    return refusals;
}

void spw_ring_tear_down(struct io_uring *ring)
{
    /* Closing a ring releases these only later, and the next arena may need the pages at once. */
    io_uring_unregister_buffers(ring);
    io_uring_unregister_files(ring);
    io_uring_queue_exit(ring);
}
