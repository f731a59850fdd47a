/* The disk tier: whole, checked reads and writes of the spill file, or of a lent one. */
#ifndef SPW_DISK_DISK_H
#define SPW_DISK_DISK_H

#include "base/choices.h"
#include "disk/engine.h"
#include "disk/file.h"
#include "disk/lent.h"

struct spw_disk_request {
    const char *directory;
    enum spw_disk_engine_kind engine;
    unsigned depth;
    char *arena;
    uint64_t arena_bytes;
};

struct spw_disk {
    struct spw_spill_file file;
    struct spw_engine *engine; /* NULL unless it is open */
    enum spw_disk_engine_kind engine_kind;
};

/* What is special about I/O on a lent file. A write never touches a byte outside its range. */
struct spw_lent_io {
    struct spw_lent_file *file;
    /*
     * Sector-aligned room for the sectors that the range meets, which the bytes then pass through.
     * If it is NULL, memory lies in its sector as the offset does, and a read fills all of those.
     */
    char *bounce;
    /* A write leaves so many bytes at its start to a neighbour, and does so many past its end. */
    uint64_t ceded_bytes, extra_bytes;
};

/*
 * For the spill file, `memory` and `offset` are sector-aligned, and both sides own the rest of the
 * last sector. The memory stays unchanged until a write is done.
 */
struct spw_disk_io {
    bool writes;
    char *memory;
    uint64_t offset, size_bytes;
    uint64_t *checksums; /* one for each block: a write records them, a read checks; or NULL */
    /* Runs on an engine's thread. After a failure, `moved_bytes` says where it happened. */
    void (*done)(struct spw_disk_io *io, int status);
    struct spw_lent_io lent; /* all zero for the spill file */

    uint64_t moved_bytes;
    uint64_t position, end; /* in the file: what is still to do */
    unsigned retries;
    int fd;
    struct spw_engine *engine;
    struct spw_attempt attempt;
};

int spw_disk_open(const struct spw_disk_request *request, struct spw_fallbacks *fallbacks,
                  struct spw_disk *disk);

/* An engine with no spill file, for lent ones. */
int spw_disk_start_bare_engine(const struct spw_disk_request *request,
                               struct spw_fallbacks *fallbacks, struct spw_engine **engine);

/* No I/O may be unfinished. Does nothing to a disk that is not open. */
void spw_disk_close(struct spw_disk *disk);

/* Thread-safe. Never blocks, allocates or calls back from within. Lent I/O needs no `disk`. */
void spw_disk_submit(struct spw_disk *disk, struct spw_disk_io *io);

#endif
