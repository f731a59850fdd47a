/* The disk tier: one range of bytes, over the drives of disk.path. */
#ifndef SPW_DISK_DISK_H
#define SPW_DISK_DISK_H

#include "disk/stripes.h"

struct spw_disk_request {
    const char *paths; /* comma-separated */
    enum spw_disk_engine_kind engine_kind;
    struct spw_engine_request engine; /* for each drive */
    uint64_t size_bytes;              /* allocated at once, or 0 to grow as far as there is room */
    uint64_t chunk_bytes;             /* of most requests */
    struct spw_number_list shares;    /* by drive, or none to measure them */
};

/* All zero is a disk that is not open. */
struct spw_disk {
    struct spw_stripes stripes;
    const struct spw_fallbacks *fallbacks; /* for its log */
};

int spw_disk_open(const struct spw_disk_request *request, struct spw_fallbacks *fallbacks,
                  struct spw_disk *disk);

/* No I/O may be unfinished. Does nothing to a disk that is not open. */
void spw_disk_close(struct spw_disk *disk);

/* Makes sure of the first `size_bytes`. One thread at a time. */
int spw_disk_grow(struct spw_disk *disk, uint64_t size_bytes);

/* An engine that can serve a lent file too, on the same device if there is one. Or NULL. */
struct spw_engine *spw_disk_engine_for(const struct spw_disk *disk, int fd);

#endif
