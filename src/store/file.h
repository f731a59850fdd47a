/* A store as a file: its lock, its title in sector 0, its creation and its I/O. */
#ifndef SPW_STORE_FILE_H
#define SPW_STORE_FILE_H

#include <limits.h>

#include "store/format.h"

struct spw_store_file {
    int fd;
    bool was_absent;
    bool is_unfinished; /* it holds no store yet */
    struct spw_geometry geometry;
    char path[PATH_MAX];
};

/*
 * Locks it. One that is unfinished then has its full size, and waits for an index and for
 * spw_store_file_finish(). Close it after a failure too.
 */
int spw_store_file_open(struct spw_store_file *file, const struct spw_store_request *request,
                        struct spw_fallbacks *fallbacks);
int spw_store_file_finish(struct spw_store_file *file);

/* One that is unfinished is left absent or empty, as it was found. */
void spw_store_file_close(struct spw_store_file *file);

/* Whole sectors, at an aligned address. */
int spw_store_file_read(const struct spw_store_file *file, void *data, uint64_t size_bytes,
                        uint64_t offset);
int spw_store_file_write(const struct spw_store_file *file, const void *data, uint64_t size_bytes,
                         uint64_t offset);
int spw_store_file_sync(const struct spw_store_file *file);

#endif
