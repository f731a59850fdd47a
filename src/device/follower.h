/*
 * A follower tells the host when one of the caller's streams has passed a mark.
 * One thread at a time uses it. Each has its own, so a slow stream never delays another.
 */
#ifndef SPW_DEVICE_FOLLOWER_H
#define SPW_DEVICE_FOLLOWER_H

#include <stdint.h>

#include "device/device.h"

struct spw_follower;

/*
 * Called once for each mark, in order and with no lock held; with -ENODEV if the device failed.
 * Where work is synchronous (every kind but cuda), it is called from within spw_follower_mark().
 */
typedef void spw_mark_reached(void *context, uint64_t mark, int status);

/* Allocates. */
int spw_follower_open(struct spw_device *device, void *stream, spw_mark_reached *reached,
                      void *context, struct spw_follower **follower);

/* Waits for every mark, and for all other work on the stream. */
void spw_follower_close(struct spw_follower *follower);

/* Waits until there is room for one more mark. Gives -ETIMEDOUT. */
int spw_follower_wait_for_room(struct spw_follower *follower, uint64_t deadline_ns);

/* Marks the work now on the stream. Needs room, and never waits. A failure means no callback. */
int spw_follower_mark(struct spw_follower *follower, uint64_t mark);

/* Waits for all work now on the stream, and for its marks' callbacks. Gives -ETIMEDOUT. */
int spw_follower_drain(struct spw_follower *follower, uint64_t deadline_ns);

#endif
