/*
 * What marks a raw block device as Spillway's: a label, in margins that are otherwise zero. File
 * systems, partition tables and RAID all leave their signatures in those margins, so a device that
 * was put to another use since is refused, even if the label survived.
 */
#ifndef SPW_DISK_LABEL_H
#define SPW_DISK_LABEL_H

#include "base/numbers.h"

#define SPW_MARGIN_BYTES SPW_MIB /* at each end */

/* Both take a device of `size_bytes` that is open for direct I/O. `path` is for messages. */
int spw_label_write(int fd, const char *path, uint64_t size_bytes);

/* Gives -EMEDIUMTYPE unless the device is as spw_label_write() left it. It never writes. */
int spw_label_check(int fd, const char *path, uint64_t size_bytes);

/* What lies between the margins. */
uint64_t spw_label_usable_bytes(uint64_t size_bytes);

#endif
