/*
 * A virtio drive is another core of the host, which copies. Where cores do not share a cache, it
 * fills memory at half its speed if it must first take each line back from ours, and checksums put
 * them there. So memory that was read into a moment ago is flushed before the next read into it.
 * Real drives, and memory that has had time to leave the cache, are spared that cost.
 */
#ifndef SPW_DISK_REUSE_H
#define SPW_DISK_REUSE_H

#include <stdatomic.h>

#include "disk/hardware.h"

enum { SPW_REUSE_SLOTS = 4096 };

/* Thread-safe, and only a guess: a race or a collision costs some speed. */
struct spw_reuse {
    uint64_t horizon_bytes;            /* after so much more was read, memory has left the cache */
    atomic_uint_least64_t clock_bytes; /* all that was read */
    struct {
        atomic_uint_least64_t block, read_at;
    } slots[SPW_REUSE_SLOTS];
};

/* For this drive and CPU. 0 if flushing would not pay. */
uint64_t spw_reuse_horizon(const struct spw_hardware *hardware);

/* Notes a read into this memory, and tells whether the last one is within the horizon. */
bool spw_reuse_note(struct spw_reuse *reuse, const void *memory, uint64_t size_bytes);

/* The same, and it flushes the memory if so. */
bool spw_reuse_prepare(struct spw_reuse *reuse, char *memory, uint64_t size_bytes);

#endif
