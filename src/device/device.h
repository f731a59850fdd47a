/*
 * The device tier: its memory, an in-order link in each direction, and ordering against the
 * caller's streams. Thread-safe. Once open, nothing here allocates except where it says so.
 *
 * A device of kind `none` has no memory, but its links still copy between host addresses.
 * The first failure of a copy or an event is permanent: all work, queued or new, then ends with
 * -ENODEV, and spw_device_status() says why.
 */
#ifndef SPW_DEVICE_DEVICE_H
#define SPW_DEVICE_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/choices.h"
#include "base/fallback.h"
#include "base/queue.h"

struct spw_device;

struct spw_device_info {
    enum spw_device_kind kind;
    char name[256];
    int numa_node;        /* the nearest host node, or -1 */
    uint64_t free_bytes;  /* at open; 0 unless the kind is cuda */
    void *driver_context; /* the CUcontext, for that kind */
};

/* `kind` is not auto. Fails with -ENODEV, and the reason, where CUDA is unusable. */
int spw_device_open(enum spw_device_kind kind, int index, struct spw_device **device);

/* No copy may be unfinished, and no follower open. Unregisters the arena. */
void spw_device_close(struct spw_device *device);

const struct spw_device_info *spw_device_info(const struct spw_device *device);

/* 0, or -ENODEV with this thread's message set to the first failure. */
int spw_device_status(struct spw_device *device);

/* Allocates memory that is aligned to SPW_SECTOR_BYTES and takes no page fault when used. */
int spw_device_allocate(struct spw_device *device, uint64_t size_bytes, void **memory);
void spw_device_free(struct spw_device *device, void *memory);

/*
 * Pins the arena for the device, before any copy, in as few pieces as the driver accepts. If it
 * accepts none, rolls back and falls back to pageable copies. `piece_count` is 0 then, and for
 * kinds that need no pinning.
 */
int spw_device_register(struct spw_device *device, void *base, uint64_t size_bytes,
                        struct spw_fallbacks *fallbacks, uint64_t *piece_count);

/* Pins other host memory, in one piece. Both do nothing on kinds that need no pinning. */
int spw_device_pin(struct spw_device *device, void *base, uint64_t size_bytes);
void spw_device_unpin(struct spw_device *device, void *base);

/* From any host address to the next edge of a registered piece, or UINT64_MAX if none follows. */
uint64_t spw_device_bytes_to_edge(const struct spw_device *device, const void *host);

enum spw_direction { SPW_TO_DEVICE, SPW_FROM_DEVICE, SPW_DIRECTIONS };

/*
 * The host side is any host memory, and may cross registered pieces. Both callbacks run on the
 * link's thread, in order of submission and with no lock held, so they may submit more.
 */
struct spw_device_copy {
    enum spw_direction direction;
    void *to;
    const void *from;
    uint64_t size_bytes;
    bool is_within; /* both sides are on the device, apart from each other */
    /* Optional. The copy is on the link's stream. Tickets rise from 1 in each direction. */
    void (*enqueued)(struct spw_device_copy *copy, uint64_t ticket);
    /* Always called, last. The device no longer touches either side, even after a failure. */
    void (*done)(struct spw_device_copy *copy, int status);
    struct spw_queue_link link;
};

/* Never blocks and never calls back from within. `copy` must live until it is done. */
void spw_device_submit(struct spw_device *device, struct spw_device_copy *copy);

/* Orders later work on `stream` after the copy to the device with this ticket, and no later one. */
int spw_device_await(struct spw_device *device, uint64_t ticket, void *stream);

/* Fails with -EINVAL if `stream` is being captured into a graph. */
int spw_device_refuse_capture(struct spw_device *device, void *stream);

#endif
