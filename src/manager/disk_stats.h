/* The statistics of the disk tier, and of each of its drives. */
#ifndef SPW_MANAGER_DISK_STATS_H
#define SPW_MANAGER_DISK_STATS_H

#include "manager/manager.h"

void spw_add_disk_stats(spw_stats *stats, struct spw_manager *manager);

#endif
