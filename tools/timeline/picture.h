/* A recording as an SVG of the steps, the links and the tiers over time. Its size is bounded. */
#ifndef TOOLS_TIMELINE_PICTURE_H
#define TOOLS_TIMELINE_PICTURE_H

#include <stdio.h>

#include "timeline/recording.h"

int timeline_write_svg(FILE *stream, const struct recording *recording);

#endif
