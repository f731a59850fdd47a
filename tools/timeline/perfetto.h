/* A recording in Chrome's Trace Event Format, which Perfetto opens. */
#ifndef TOOLS_TIMELINE_PERFETTO_H
#define TOOLS_TIMELINE_PERFETTO_H

#include <stdio.h>

#include "timeline/recording.h"

int timeline_write_perfetto(FILE *stream, const struct recording *recording);

#endif
