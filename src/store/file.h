/* A store as a file: its descriptor, its lock and its I/O. */
#ifndef SPW_STORE_FILE_H
#define SPW_STORE_FILE_H

#include <limits.h>

#include "store/format.h"

struct spw_store_file {
    int fd;
    bool was_absent;
    uint64_t found_bytes;
    bool is_unfinished; /* it holds no store yet */
    struct spw_geometry geometry;
    char path[PATH_MAX];
    struct spw_store_file *next; /* among those that this process has open */
};

/* Locks it, alone if it is written. Close it after a failure too. A fork does not inherit it. */
int spw_store_file_open(struct spw_store_file *file, const char *path, bool is_written);
int spw_store_file_go_direct(const struct spw_store_file *file, struct spw_fallbacks *fallbacks);

/* One that is unfinished is left absent or empty, as it was found. */
void spw_store_file_close(struct spw_store_file *file);

/* Once it is direct: whole sectors, at an aligned address. */
int spw_store_file_read(const struct spw_store_file *file, void *data, uint64_t size_bytes,
                        uint64_t offset);
int spw_store_file_write(const struct spw_store_file *file, const void *data, uint64_t size_bytes,
                         uint64_t offset);
int spw_store_file_sync(const struct spw_store_file *file);

/* Says that `action`, such as "read", failed with this errno, and gives its status. */
int spw_store_file_fail(const struct spw_store_file *file, const char *action, int error);

#endif
