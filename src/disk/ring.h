/*
 * One io_uring and the long-lived thread that owns it: the kernel may fail I/O whose submitter has
 * exited, and a ring with a single issuer takes no locks and no interrupts for task work. Other
 * threads queue attempts, and wake it through an eventfd.
 */
#ifndef SPW_DISK_RING_H
#define SPW_DISK_RING_H

#include "disk/ring_setup.h"

struct spw_ring;

/* Gives -ENOSYS, with no message, if the kernel denies the ring itself. */
int spw_ring_start(const struct spw_engine_request *request, struct spw_ring_grant *grant,
                   struct spw_ring **ring);

/* As those of an engine. */
void spw_ring_submit(struct spw_ring *ring, struct spw_attempt *attempt);
void spw_ring_stop(struct spw_ring *ring);

#endif
