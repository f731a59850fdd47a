/* Transfers that carry parts of one block, and count as one once all have ended. */
#ifndef SPW_CACHE_CONVOY_H
#define SPW_CACHE_CONVOY_H

#include <stdatomic.h>

#include "cache/trail.h"
#include "transfer/mover.h"

/* How a cache's blocks travel. */
struct spw_road {
    struct spw_mover *mover;
    struct spw_endpoint disk; /* where offsets on disk count from */
    bool copies_aligned;      /* callers' buffers never meet the disk, whatever their alignment */
};

struct spw_wagon {
    struct spw_transfer transfer;
    struct spw_convoy *convoy;
};

struct spw_convoy {
    const struct spw_road *road;
    void (*arrived)(struct spw_convoy *convoy); /* on an I/O thread */
    struct spw_wagon *wagons;
    unsigned count;
    atomic_uint awaited_count;
};

/* How much of the memory, from its start, goes to and from disk with no copy. */
uint64_t spw_road_direct_bytes(const struct spw_road *road, struct spw_trail memory,
                               uint64_t size_bytes);

/* Empties it. No transfer may be unfinished. */
void spw_convoy_open(struct spw_convoy *convoy);

/* Sends what lies together in one more wagon, and gives its size. */
uint64_t spw_convoy_send(struct spw_convoy *convoy, struct spw_trail *from, struct spw_trail *to,
                         uint64_t most_bytes, bool is_urgent);

/* As spw_mover_hurry(), for all that were sent. No more may be sent meanwhile. */
void spw_convoy_hurry(struct spw_convoy *convoy);

/* After the last is sent. True if all have ended already, and otherwise `arrived` will be called.
 */
bool spw_convoy_close(struct spw_convoy *convoy);

/* Once all have ended: the first that failed, or NULL. */
const struct spw_transfer *spw_convoy_failure(const struct spw_convoy *convoy);

#endif
