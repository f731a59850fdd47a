/*
 * Where each byte of the disk tier lies. Stripes are dealt to the drives by their shares as the
 * tier grows. One on a retired drive moves when it is next written, and nothing is copied: the
 * sectors that have not been written since are still read from where they were. Thread-safe.
 */
#ifndef SPW_DISK_STRIPES_H
#define SPW_DISK_STRIPES_H

#include <pthread.h>

#include "base/list.h"
#include "disk/drive.h"

/* Bytes that lie together on a drive. */
struct spw_strip {
    struct spw_drive *drive;
    uint64_t offset, size_bytes; /* from the start of the drive's space */
};

/* What has been dealt so far. */
struct spw_deal {
    uint64_t used_bytes[SPW_MAX_LIST_ITEMS];
    int64_t credits[SPW_MAX_LIST_ITEMS];
};

/* With one drive, every byte lies at its own offset, and only the first two fields are used. */
struct spw_stripes {
    struct spw_drive *drives;
    size_t drive_count;
    uint64_t stripe_bytes, size_bytes;

    pthread_mutex_t deal_lock; /* held while files grow, and taken before `lock` */
    struct spw_deal deal;
    pthread_mutex_t lock;
    SPW_ARRAY(struct spw_stripe) list;
};

void spw_stripes_free(struct spw_stripes *stripes);

/* Gives the first `size_bytes` their room. After a failure the files are as they were. */
int spw_stripes_grow(struct spw_stripes *stripes, uint64_t size_bytes);

/* As much of the range, from its start, as lies together. Ranges are whole sectors. */
struct spw_strip spw_stripes_to_read(struct spw_stripes *stripes, uint64_t offset,
                                     uint64_t size_bytes);

/* Likewise, and from now on those bytes are read from there. */
struct spw_strip spw_stripes_to_write(struct spw_stripes *stripes, uint64_t offset,
                                      uint64_t size_bytes);

/* The drive that a write at `offset` would go to. */
struct spw_drive *spw_stripes_drive_at(struct spw_stripes *stripes, uint64_t offset);

/*
 * Moves the stripe at `offset` if its drive is retired and another has room. It may block on that
 * other drive. While files grow it waits its turn if `waits`, and otherwise gives false.
 */
bool spw_stripes_evacuate(struct spw_stripes *stripes, uint64_t offset, bool waits);

/* Retires the drive, unless it is the last one that works. True if this call did. */
bool spw_stripes_retire(struct spw_stripes *stripes, struct spw_drive *drive);

#endif
