/* The one owner of a tier, which grants every reservation in it. Thread-safe. */
#ifndef SPW_MANAGER_TIER_H
#define SPW_MANAGER_TIER_H

#include <pthread.h>

#include "base/ranges.h"
#include "transfer/mover.h"

struct spw_tier_owner {
    enum spw_tier tier;
    uint64_t size_bytes; /* 0 if the tier is absent */
    /* What backs it, by tier. Device memory and the file are only taken as they are reserved. */
    struct spw_device *device;
    char *arena;
    struct spw_spill_file *file;

    pthread_mutex_t lock;
    struct spw_ranges ranges; /* on host and disk; each device reservation is an allocation */
    uint64_t reserved_bytes, peak_bytes;
};

struct spw_reservation {
    struct spw_endpoint start; /* sector-aligned */
    uint64_t size_bytes;
};

struct spw_tier_usage {
    uint64_t reserved_bytes, peak_bytes;
    uint64_t available_bytes; /* the most that one reservation could take */
};

/* The fields above `lock` are set, and the rest are zero. */
int spw_tier_open(struct spw_tier_owner *owner);
void spw_tier_close(struct spw_tier_owner *owner);

/* On host and disk, sizes are whole sectors. Gives -EAGAIN if that much is not available. */
int spw_tier_reserve(struct spw_tier_owner *owner, uint64_t size_bytes,
                     struct spw_reservation *reservation);

/* Does nothing to an empty reservation, and leaves any other empty. */
void spw_tier_release(struct spw_tier_owner *owner, struct spw_reservation *reservation);

struct spw_tier_usage spw_tier_usage(struct spw_tier_owner *owner);

#endif
