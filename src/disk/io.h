/* Whole, checked reads and writes of the disk tier, or of a lent file. */
#ifndef SPW_DISK_IO_H
#define SPW_DISK_IO_H

#include "disk/disk.h"
#include "disk/fault.h"

/* What is special about I/O on a lent file. A write never touches a byte outside its range. */
struct spw_lent_io {
    struct spw_lent_file *file;
    /*
     * Sector-aligned room: for all sectors that a write meets, or for the slot of a read's landing.
     * If it is NULL, memory lies in its sector as the offset does, and a read fills all of those.
     */
    char *bounce;
    /* A write leaves so many bytes at its start to a neighbour, and does so many past its end. */
    uint64_t ceded_bytes, extra_bytes;
};

/*
 * For the tier, `memory` and `offset` are sector-aligned, and both sides own the rest of the last
 * sector. The memory stays unchanged until a write is done.
 */
struct spw_disk_io {
    bool writes;
    char *memory;
    uint64_t offset, size_bytes;
    uint64_t *checksums; /* one for each I/O unit: a write records them, a read checks; or NULL */
    /* Runs on an engine's thread. After a failure, `fault` says more. */
    void (*done)(struct spw_disk_io *io, int status);
    struct spw_lent_io lent; /* all zero for the tier */
    bool is_urgent;
    bool is_hashed_after; /* by the reader, who passes no checksums */

    struct spw_disk_fault fault;
    struct spw_disk *disk;
    struct spw_drive *_Atomic drive; /* that it waits for, or NULL for a lent file */
    uint64_t position, end;          /* in the tier or file: what is still to do */
    unsigned retries;
    struct spw_attempt attempt;
};

/* Thread-safe. Never blocks, allocates or calls back from within. Lent I/O needs no `disk`. */
void spw_disk_submit(struct spw_disk *disk, struct spw_disk_io *io);

#endif
