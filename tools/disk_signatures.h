/* What libblkid recognises on a device. */
#ifndef TOOLS_DISK_SIGNATURES_H
#define TOOLS_DISK_SIGNATURES_H

/* Fails, and lists them, if it holds any signature or cannot be probed. It never writes. */
int disk_check_no_signature(int fd, const char *path);

#endif
