/* A file of the caller's with tensors in it, or a cache's store. Never created, grown or cut. */
#ifndef SPW_DISK_LENT_H
#define SPW_DISK_LENT_H

#include <stdatomic.h>

#include "disk/engine.h"
#include "disk/identity.h"

struct spw_lent_file {
    /* Set before it is opened. */
    const char *path;
    bool is_written;
    uint64_t needed_bytes; /* up to the end of its last tensor */
    /* A store: every transfer is whole sectors, between aligned offsets and aligned host memory. */
    bool is_aligned;
    struct spw_file_identity identity; /* that it must keep, if that is known */
    struct spw_engine *engine;
    struct spw_reuse *reuse; /* NULL unless its drive gains by that */

    int fd;
    /* Direct I/O writes only whole sectors, so parts of one go through the page cache, by this. */
    int edge_fd;
    /* Linux reports a lost write to one sync only, so no later one vouches for earlier writes. */
    atomic_bool has_failed_sync;
};

/* Whether transfers may begin or end within a sector. `file` is NULL for the disk tier. */
static inline bool spw_is_ragged(const struct spw_lent_file *file)
{
    return file && !file->is_aligned;
}

/* Closing is allowed after a failure. */
int spw_lent_file_open(struct spw_lent_file *file, struct spw_fallbacks *fallbacks);
void spw_lent_file_close(struct spw_lent_file *file);

/* Whether it has become too short for its tensors. */
bool spw_lent_file_is_cut(const struct spw_lent_file *file);

int spw_lent_file_sync(struct spw_lent_file *file);

/* Why I/O on it ended with this status, if that is special to a lent file. Else NULL. */
const char *spw_lent_file_fault(const struct spw_lent_file *file, int status);

#endif
