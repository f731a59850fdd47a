/* The spill file. It has no name, so nothing is left behind however the process ends. */
#ifndef SPW_DISK_FILE_H
#define SPW_DISK_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/fallback.h"

struct spw_spill_file {
    int fd;
    bool direct;       /* I/O goes past the page cache */
    bool preallocates; /* or else the file is sparse */
    uint64_t size_bytes;
    char directory[PATH_MAX];
};

/* Creates it, one sector long, and proves with a real write and read that it works. */
int spw_spill_file_open(const char *directory, struct spw_fallbacks *fallbacks,
                        struct spw_spill_file *file);
void spw_spill_file_close(struct spw_spill_file *file);

/* Allocates it up to `size_bytes`. After a failure it is as it was. */
int spw_spill_file_grow(struct spw_spill_file *file, uint64_t size_bytes);

/* What its file system has free for an ordinary user. */
uint64_t spw_spill_file_room(const struct spw_spill_file *file);

bool spw_file_is_in_memory(int fd);

#endif
