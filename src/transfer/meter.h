/* How much each link has carried, and for how long. Not thread-safe. */
#ifndef SPW_TRANSFER_METER_H
#define SPW_TRANSFER_METER_H

#include "base/histogram.h"
#include "base/tiers.h"

struct spw_link_usage {
    uint64_t bytes;
    uint64_t busy_ns;  /* with at least one chunk on the link */
    uint64_t share_ns; /* the same, but a disk that reads and writes at once gives each half */
    uint64_t bursts;   /* how often work arrived when there was none */
    uint64_t errors;
    uint64_t checksum_errors;     /* are among those */
    struct spw_histogram latency; /* of each chunk that got across, from when it entered */
};

/* All zero has measured nothing. */
struct spw_meter {
    struct spw_link_usage usage[SPW_LINKS];
    unsigned chunk_counts[SPW_LINKS];
    uint64_t updated_ns;
};

/* Charges the time since the last call to the links that were busy. The other two call it. */
void spw_meter_update(struct spw_meter *meter);

void spw_meter_enter(struct spw_meter *meter, enum spw_link link);
void spw_meter_leave(struct spw_meter *meter, enum spw_link link, uint64_t size_bytes,
                     uint64_t entered_ns, int status);

static inline bool spw_is_disk_link(enum spw_link link)
{
    return link == SPW_LINK_DISK_READ || link == SPW_LINK_DISK_WRITE;
}

#endif
