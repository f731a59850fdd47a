/*
 * Who uses a block device or a partition of it. An exclusive open is refused without saying by
 * whom, and does not notice loop devices or programs that opened it plainly, as virtual machines
 * do.
 */
#ifndef TOOLS_DISK_USERS_H
#define TOOLS_DISK_USERS_H

#include <sys/types.h>

/* Gives -EBUSY and names the first user that this process can see. */
int disk_check_unused(dev_t device);

#endif
