/* Getting a ring with as much of what was asked for as the kernel really gives. */
#ifndef SPW_DISK_RING_SETUP_H
#define SPW_DISK_RING_SETUP_H

#include <liburing.h>

#include "base/numbers.h"
#include "disk/engine.h"

/* The most that older kernels register as one buffer. */
#define SPW_RING_BUFFER_BYTES SPW_GIB

struct spw_ring_grant {
    /* Each is the negative errno with which the kernel refused that, or 0. */
    struct {
        int ring, sqpoll, iopoll, file, buffers;
    } refused;
    uint64_t registered_bytes; /* of the arena, from its start */
};

/* On the thread that will use it. There is no ring if that is refused. */
struct spw_ring_grant spw_ring_set_up(const struct spw_engine_request *request,
                                      struct io_uring *ring);

void spw_ring_tear_down(struct io_uring *ring);

#endif
