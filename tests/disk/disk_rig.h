/* I/O on a disk tier that a test waits for. */
#ifndef TESTS_DISK_DISK_RIG_H
#define TESTS_DISK_DISK_RIG_H

#include <semaphore.h>

#include "disk/io.h"
#include "support/rig.h"

struct watched_io {
    struct spw_disk_io io;
    sem_t done;
    int status;
};

void start_io(struct spw_disk *disk, struct watched_io *watched, struct spw_disk_io io);
int finish_io(struct watched_io *watched);

char *map_memory(uint64_t size_bytes);

#endif
