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
    uint64_t start_offset, raw_bytes; /* the usable part of a raw device; else both 0 */
    char path[PATH_MAX];              /* of its directory, or of that device */
};

/* Creates it, one sector long, and proves with a real write and read that it works. */
int spw_spill_file_open(const char *directory, struct spw_fallbacks *fallbacks,
                        struct spw_spill_file *file);
void spw_spill_file_close(struct spw_spill_file *file);

/* Allocates it up to `size_bytes`. After a failure it is as it was. */
int spw_spill_file_grow(struct spw_spill_file *file, uint64_t size_bytes);

/* Gives back what lies beyond `size_bytes`, but for the first sector. */
void spw_spill_file_shrink(struct spw_spill_file *file, uint64_t size_bytes);

/* How large it could grow now. */
uint64_t spw_spill_file_capacity(const struct spw_spill_file *file);

/* What its file system has free for an ordinary user. */
uint64_t spw_spill_file_room(const struct spw_spill_file *file);

/* What to do about an errno from making a descriptor: `usual`, unless there are too many. */
const char *spw_remedy_for(int error, const char *usual);

bool spw_file_is_in_memory(int fd);

/* Turns direct I/O on for a file that can be read, if its file system allows that. */
bool spw_try_direct(int fd);

/* RLIMIT_FSIZE, or UINT64_MAX if there is none. */
uint64_t spw_file_size_limit(void);

#endif
