/* One direction of the link: a thread that keeps copies on a stream, and sees them finish. */
#ifndef SPW_DEVICE_LINK_H
#define SPW_DEVICE_LINK_H

#include <stdint.h>

#include "device/context.h"
#include "device/pinning.h"

struct spw_link;

/* The thread has entered the device, here and to close. Both pointers outlive the link. */
int spw_link_open(struct spw_device_context *context, const struct spw_pinning *pinning,
                  const char *thread_name, struct spw_link **link);

/* Does nothing to NULL. */
void spw_link_close(struct spw_link *link);

/* As spw_device_submit() and spw_device_await(). */
void spw_link_submit(struct spw_link *link, struct spw_device_copy *copy);
int spw_link_await(struct spw_link *link, uint64_t ticket, void *stream);

#endif
