/* Building the snapshots that spw_stats_number() and its kin read. */
#ifndef SPW_BASE_STATS_H
#define SPW_BASE_STATS_H

#include "spillway.h"

/* If memory runs out at any point, the calls after it do nothing and spw_stats_finish() fails. */
spw_stats *spw_stats_begin(void);

/* The entry's name is "GROUP.NAME". */
void spw_stats_add_number(spw_stats *stats, const char *group, const char *name, uint64_t number);
void spw_stats_add_text(spw_stats *stats, const char *group, const char *name, const char *text);

int spw_stats_finish(spw_stats *stats, spw_stats **result);

#endif
