/* A whole block device or partition in place of a spill file. */
#ifndef SPW_DISK_RAW_H
#define SPW_DISK_RAW_H

#include "disk/file.h"

/* Opens it exclusively, for direct I/O. Gives -EBUSY if it is mounted or otherwise claimed. */
int spw_raw_claim(const char *path, int *fd, uint64_t *size_bytes);

/* Claims it and checks its label. Nothing is written. */
int spw_raw_open(const char *path, struct spw_spill_file *file);

#endif
