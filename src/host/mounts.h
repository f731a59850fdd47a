/* The mounts that this process sees. */
#ifndef SPW_HOST_MOUNTS_H
#define SPW_HOST_MOUNTS_H

#include "host/kernel_file.h"

/* It points into the file's current line. */
struct spw_mount {
    const char *device; /* such as "259:1" */
    const char *root;   /* the part of the file system that appears at `point` */
    const char *point;
    const char *file_system;
    const char *source;
    const char *options; /* the file system's */
};

/* Close it as any kernel file. */
struct spw_kernel_file spw_mounts_open(void);

bool spw_mounts_next(struct spw_kernel_file *mounts, struct spw_mount *mount);

#endif
