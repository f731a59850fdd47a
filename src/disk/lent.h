/* A file of the caller's, in which tensors are at home. It is never created, grown or cut. */
#ifndef SPW_DISK_LENT_H
#define SPW_DISK_LENT_H

#include "disk/engine.h"

struct spw_lent_file {
    /* Set before it is opened. */
    const char *path;
    bool is_written;
    uint64_t needed_bytes; /* up to the end of its last tensor */
    struct spw_engine *engine;

    int fd;
    /* Direct I/O writes only whole sectors, so parts of one go through the page cache, by this. */
    int edge_fd;
};

/* Closing is allowed after a failure. */
int spw_lent_file_open(struct spw_lent_file *file, struct spw_fallbacks *fallbacks);
void spw_lent_file_close(struct spw_lent_file *file);

/* Whether it has become too short for its tensors. */
bool spw_lent_file_is_cut(const struct spw_lent_file *file);

int spw_lent_file_sync(const struct spw_lent_file *file);

/* Why I/O on it ended with this status, if that is special to a lent file. Else NULL. */
const char *spw_lent_file_fault(const struct spw_lent_file *file, int status);

#endif
