#include "disk/ring_setup.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "host/node.h"

/* How long the kernel's polling thread spins after the last request. */
enum { SQPOLL_IDLE_MS = 20 };

#define REGISTERING_NS (500 * SPW_NS_PER_MS)

static int create(const struct spw_engine_request *request, unsigned flags, struct io_uring *ring)
{
    unsigned entries = request->depth + 1; /* and one for the eventfd */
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

static struct iovec buffer_at(const struct spw_engine_request *request, uint64_t offset)
{
    return (struct iovec){request->arena + offset,
                          spw_min(SPW_RING_BUFFER_BYTES, request->arena_bytes - offset)};
}

/*
 * Most kernels compare each huge page with all that the ring has already, which for a large arena
 * takes minutes. Huge pages are cheap to pin for each request, so the rest is better left out.
 */
static int register_arena(const struct spw_engine_request *request, struct io_uring *ring,
                          uint64_t *registered_bytes)
{
    uint64_t deadline_ns = spw_deadline(REGISTERING_NS);
    unsigned count = (unsigned)spw_divide_up(request->arena_bytes, SPW_RING_BUFFER_BYTES), done = 1;
    struct iovec *table = spw_allocate(count, sizeof *table);

    if (!table)
        return -ENOMEM;
    table[0] = buffer_at(request, 0);
    int status = io_uring_register_buffers(ring, table, count);
    if (status == -EFAULT && count > 1) { /* before Linux 5.13, a table can have no empty entry */
        count = 1;
        status = io_uring_register_buffers(ring, table, count);
    }
    free(table);
    for (; status >= 0 && done < count && spw_now_ns() < deadline_ns; done++) {
        struct iovec buffer = buffer_at(request, done * SPW_RING_BUFFER_BYTES);

        status = io_uring_register_buffers_update_tag(ring, done, &buffer, NULL, 1);
    }
    if (status < 0) {
        io_uring_unregister_buffers(ring);
        return status;
    }
    *registered_bytes = spw_min(request->arena_bytes, done * SPW_RING_BUFFER_BYTES);
    return 0;
}

/* The kernel's workers take what cannot be issued at once, and would run on any CPU. */
static void keep_workers_near(struct io_uring *ring)
{
    cpu_set_t cpus;

    if (!sched_getaffinity(0, sizeof cpus, &cpus))
        io_uring_register_iowq_aff(ring, sizeof cpus, &cpus);
}

struct spw_ring_grant spw_ring_set_up(const struct spw_engine_request *request,
                                      struct io_uring *ring)
{
    struct spw_ring_grant grant = {
        .refused.sqpoll = request->sqpoll ? try_polling(request, true, false) : 0,
        .refused.iopoll = request->iopoll ? try_polling(request, false, true) : 0,
    };

    grant.refused.ring = create_and_try(request, request->sqpoll && !grant.refused.sqpoll,
                                        request->iopoll && !grant.refused.iopoll, ring);
    if (grant.refused.ring)
        return grant;
    io_uring_ring_dontfork(ring);
    if (request->node != SPW_NO_NODE)
        keep_workers_near(ring);
    grant.refused.file = io_uring_register_files(ring, &request->fd, 1);
    if (request->arena_bytes)
        grant.refused.buffers = register_arena(request, ring, &grant.registered_bytes);
    return grant;
}

void spw_ring_tear_down(struct io_uring *ring)
{
    /* Closing a ring releases these only later, and the next arena may need the pages at once. */
    io_uring_unregister_buffers(ring);
    io_uring_unregister_files(ring);
    io_uring_queue_exit(ring);
}
