/* A recording as a timeline: the CSV that docs/formats.md describes. */
#ifndef TOOLS_TIMELINE_CSV_H
#define TOOLS_TIMELINE_CSV_H

#include <stdio.h>

#include "timeline/recording.h"

void timeline_write_csv(FILE *stream, const struct recording *recording);

#endif
