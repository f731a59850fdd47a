/*
 * What tells one state of a file from another. The time of its last change of status is left out,
 * since renaming over a file or unlinking it moves that and harms no reader.
 */
#ifndef SPW_DISK_IDENTITY_H
#define SPW_DISK_IDENTITY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* All zero is unknown. */
struct spw_file_identity {
    bool is_known;
    uint64_t device, inode, size_bytes;
    struct timespec modified;
};

struct spw_file_identity spw_identity_of(const struct stat *file);

/* Waits, for some milliseconds at most, until a write could not leave the same identity. */
void spw_identity_let_age(const struct spw_file_identity *identity);

/* How the file has changed and what to do, or NULL if it has not or is unknown. */
const char *spw_identity_change(const struct spw_file_identity *identity, const struct stat *now);

/* A write stamps the file before it lands, so NULL here vouches for all reads that have ended. */
const char *spw_identity_check(const struct spw_file_identity *identity, int fd);

#endif
