#include "disk/ring.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "disk/file.h"
#include "host/node.h"

/* Completions are checksummed on this thread. After this much it refills the drive's queue. */
#define REAP_BYTES (2 * SPW_MIB)

struct spw_ring {
    struct spw_engine_request request;
    pthread_t thread;
    int wake_fd;

    /* The thread's own, once it has posted `set_up`. */
    struct io_uring uring;
    struct spw_ring_grant grant;
    bool wake_armed;
    eventfd_t wake_count;
    unsigned in_flight;
    sem_t set_up;

    pthread_mutex_t lock;
    struct spw_attempts waiting;
    bool needs_wake; /* the thread will not look at `waiting` again unless it is woken */
    bool stopping;
    atomic_uint waker_count; /* threads that are about to write to `wake_fd` */
};

/* Such a ring cannot read the eventfd. It spins while it has work, and otherwise sleeps outside. */
static bool polls_drive(const struct spw_ring *ring)
{
    return ring->uring.flags & IORING_SETUP_IOPOLL;
}

/* An attempt that is cut short here is resumed like any other that ends short. */
static void prepare_transfer(const struct spw_ring *ring, const struct spw_attempt *attempt,
                             struct io_uring_sqe *entry)
{
    const struct spw_engine_request *request = &ring->request;
    uint64_t arena_offset = (uintptr_t)attempt->memory - (uintptr_t)request->arena;
    uint64_t size_bytes = attempt->size_bytes;
    bool is_fixed_file = !ring->grant.refused.file && attempt->fd == request->fd;
    bool is_fixed_buffer = arena_offset < ring->grant.registered_bytes;
    int operation = attempt->writes ? IORING_OP_WRITE : IORING_OP_READ;

    /* On Linux 6.1, a polled request that the kernel has to split may never end. */
    if (polls_drive(ring))
        size_bytes = spw_min(size_bytes, request->command_bytes);
    if (is_fixed_buffer) {
        operation = attempt->writes ? IORING_OP_WRITE_FIXED : IORING_OP_READ_FIXED;
        size_bytes =
            spw_min(size_bytes, SPW_RING_BUFFER_BYTES - arena_offset % SPW_RING_BUFFER_BYTES);
    }
    io_uring_prep_rw(operation, entry, is_fixed_file ? 0 : attempt->fd, attempt->memory,
                     (unsigned)size_bytes, attempt->offset);
    io_uring_sqe_set_flags(entry, is_fixed_file ? IOSQE_FIXED_FILE : 0);
    entry->buf_index = is_fixed_buffer ? (uint16_t)(arena_offset / SPW_RING_BUFFER_BYTES) : 0;
}

/* Only lent files have sequels, and those are never polled. */
static void prepare_scatter(struct spw_attempt *attempt, struct io_uring_sqe *entry)
{
    attempt->parts[0] = (struct iovec){attempt->memory, attempt->size_bytes};
    attempt->parts[1] = attempt->sequel;
    io_uring_prep_readv(entry, attempt->fd, attempt->parts, SPW_COUNT(attempt->parts),
                        attempt->offset);
}

static void prepare(struct spw_ring *ring, struct spw_attempt *attempt)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring->uring);

    if (attempt->sequel.iov_len)
        prepare_scatter(attempt, entry);
    else if (attempt->size_bytes)
        prepare_transfer(ring, attempt, entry);
    else
        io_uring_prep_nop(entry);
    io_uring_sqe_set_data(entry, attempt);
}

/* Flushing takes time, in which the drive can already work on what came before. */
static void prepare_all(struct spw_ring *ring, struct spw_attempts *attempts)
{
    uint64_t flushed_bytes = 0;

    for (struct spw_attempt *attempt; (attempt = spw_attempts_pop(attempts));) {
        if (flushed_bytes >= REAP_BYTES) {
            io_uring_submit(&ring->uring);
            flushed_bytes = 0;
        }
        if (attempt->reuse &&
            spw_reuse_prepare(attempt->reuse, attempt->memory, attempt->size_bytes))
            flushed_bytes += attempt->size_bytes;
        prepare(ring, attempt);
    }
}

static void arm_wake(struct spw_ring *ring)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring->uring);

    io_uring_prep_read(entry, ring->wake_fd, &ring->wake_count, sizeof ring->wake_count, 0);
    io_uring_sqe_set_data(entry, NULL);
    ring->wake_armed = true;
}

/* A polling thread frees entries only after their batch, so some outlast their completions. */
static uint64_t room_count(const struct spw_ring *ring)
{
    return spw_min(ring->request.depth - ring->in_flight,
                   spw_excess(io_uring_sq_space_left(&ring->uring), 1));
}

/* Moves waiting attempts into the ring. False once it is time to stop. */
static bool fill(struct spw_ring *ring)
{
    struct spw_attempts taken = {0};
    struct spw_attempt *attempt;

    pthread_mutex_lock(&ring->lock);
    for (uint64_t room = room_count(ring); room && (attempt = spw_attempts_pop(&ring->waiting));
         room--) {
        spw_attempts_push(&taken, attempt);
        ring->in_flight++;
    }
    bool stopping = ring->stopping;
    ring->needs_wake = !polls_drive(ring) || !ring->in_flight;
    pthread_mutex_unlock(&ring->lock);

    prepare_all(ring, &taken);
    if (!stopping && !ring->wake_armed && !polls_drive(ring))
        arm_wake(ring);
    return !stopping || ring->wake_armed; /* the kernel writes `wake_count` until that has ended */
}

/* Entries that the kernel did not take stay in the ring, for the next round. */
static void submit_and_wait(struct spw_ring *ring)
{
    if (polls_drive(ring) && !ring->in_flight) {
        eventfd_read(ring->wake_fd, &ring->wake_count);
        return;
    }
    /* Waiting for none polls once, so new attempts do not wait for old ones to end. */
    bool spins_here = polls_drive(ring) && !(ring->uring.flags & IORING_SETUP_SQPOLL);
    int status = io_uring_submit_and_wait(&ring->uring, spins_here ? 0 : 1);
    if (status < 0 && status != -EINTR && !io_uring_cq_ready(&ring->uring))
        usleep(1000); /* it is short of memory */
}

static void reap(struct spw_ring *ring)
{
    struct io_uring_cqe *completion;

    pthread_mutex_lock(&ring->lock);
    ring->needs_wake = false;
    pthread_mutex_unlock(&ring->lock);

    for (uint64_t reaped = 0;
         reaped < REAP_BYTES && !io_uring_peek_cqe(&ring->uring, &completion);) {
        struct spw_attempt *attempt = io_uring_cqe_get_data(completion);
        int result = completion->res;

        io_uring_cqe_seen(&ring->uring, completion);
        if (!attempt) {
            ring->wake_armed = false;
            continue;
        }
        reaped += attempt->size_bytes;
        ring->in_flight--;
        attempt->ended(attempt, result);
    }
}

static void *run(void *argument)
{
    struct spw_ring *ring = argument;

    spw_node_run_on(ring->request.node); /* first, so that the ring's memory is there too */
    ring->grant = spw_ring_set_up(&ring->request, &ring->uring);
    sem_post(&ring->set_up);
    if (ring->grant.refused.ring)
        return NULL;
    while (fill(ring)) {
        submit_and_wait(ring);
        reap(ring);
    }
    spw_ring_tear_down(&ring->uring);
    return NULL;
}

void spw_ring_submit(struct spw_ring *ring, struct spw_attempt *attempt)
{
    pthread_mutex_lock(&ring->lock);
    spw_attempts_push(&ring->waiting, attempt);
    bool wake = ring->needs_wake;
    ring->needs_wake = false;
    if (wake)
        ring->waker_count++;
    pthread_mutex_unlock(&ring->lock);
    if (wake) {
        eventfd_write(ring->wake_fd, 1);
        ring->waker_count--;
    }
}

static void destroy(struct spw_ring *ring)
{
    close(ring->wake_fd);
    sem_destroy(&ring->set_up);
    free(ring);
}

void spw_ring_stop(struct spw_ring *ring)
{
    pthread_mutex_lock(&ring->lock);
    ring->stopping = true;
    pthread_mutex_unlock(&ring->lock);
    eventfd_write(ring->wake_fd, 1);
    pthread_join(ring->thread, NULL);
    /* An attempt can end before the thread that submitted it has got round to waking this one. */
    while (ring->waker_count)
        sched_yield();
    destroy(ring);
}

int spw_ring_start(const struct spw_engine_request *request, struct spw_ring_grant *grant,
                   struct spw_ring **ring)
{
    struct spw_ring *started = spw_allocate(1, sizeof *started);
    if (!started)
        return -ENOMEM;

    *started = (struct spw_ring){
        .request = *request, .wake_fd = eventfd(0, EFD_CLOEXEC), .lock = PTHREAD_MUTEX_INITIALIZER};
    int status = started->wake_fd < 0
                     ? spw_fail(-errno, "cannot create an eventfd for a ring: %s; %s",
                                spw_errno_text(errno), spw_remedy_for(errno, "lower disk.threads"))
                     : 0;
    sem_init(&started->set_up, 0, 0);
    if (!status)
        status = spw_thread_start(&started->thread, "spw-uring", run, started);
    if (status) {
        destroy(started);
        return status;
    }
    while (sem_wait(&started->set_up))
        continue; /* a signal interrupted it */
    *grant = started->grant;
    if (grant->refused.ring) {
        spw_ring_stop(started);
        return -ENOSYS;
    }
    *ring = started;
    return 0;
}
