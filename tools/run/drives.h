/* What each drive of the disk tier did since the manager opened, and how it is. */
#ifndef TOOLS_RUN_DRIVES_H
#define TOOLS_RUN_DRIVES_H

#include <stdio.h>

#include "stat.h"

/* Prints nothing for a single drive that has done no wrong. */
void drives_print_text(FILE *stream, const spw_stats *stats);

/* An array, in the order of disk.path. */
json_t *drives_as_json(const spw_stats *stats);

#endif
