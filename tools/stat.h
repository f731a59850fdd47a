/* Reading the library's statistics for a report. */
#ifndef TOOLS_STAT_H
#define TOOLS_STAT_H

#include <jansson.h>

#include "base/tiers.h"

/* The links' names, for people. */
extern const char *const link_labels[SPW_LINKS];

/* 0 or "" for a name that the snapshot lacks. */
uint64_t stat_number(const spw_stats *stats, const char *group, const char *name);
const char *stat_text(const spw_stats *stats, const char *group, const char *name);

/* An object with this number of each link, or of each tier. */
json_t *stat_by_link(const spw_stats *stats, const char *name);
json_t *stat_by_tier(const spw_stats *stats, const char *name);

#endif
