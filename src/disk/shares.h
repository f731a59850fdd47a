/* A brief race between the drives, which decides how much of the tier each gets. */
#ifndef SPW_DISK_SHARES_H
#define SPW_DISK_SHARES_H

#include "disk/disk.h"

/* Before anything is dealt. Places that are all on one device get equal shares with no race. */
int spw_measure_shares(struct spw_disk *disk);

/* The share of a drive, beside the fastest. */
uint64_t spw_share_for(double bytes_per_s, double fastest_bytes_per_s);

#endif
