/* What sysfs tells of the block device under a file. */
#ifndef SPW_DISK_HARDWARE_H
#define SPW_DISK_HARDWARE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct spw_hardware {
    char name[32];  /* such as "nvme0n1p2", or "" if no one device is there */
    char model[64]; /* or "" */
    int node;       /* SPW_NO_NODE if it is unknown, or a stack of devices spans several */
    bool has_poll_queues;
    uint64_t command_bytes; /* the largest request that is never split, or 0 if unknown */
};

struct spw_hardware spw_hardware_of(dev_t device);

/* Of the file system that holds an open file. */
struct spw_hardware spw_hardware_under(int fd);

bool spw_hardware_is_virtio(const struct spw_hardware *hardware);

/* For a device's folder in sysfs. */
struct spw_hardware spw_hardware_at(const char *folder);

#endif
