/* A layout as an SVG picture, time against address. */
#ifndef TOOLS_LAYOUT_PICTURE_H
#define TOOLS_LAYOUT_PICTURE_H

#include <stdio.h>

#include "layout/solving.h"

/* Its size is bounded, however many buffers there are. Fails only if memory runs out. */
int picture_write(FILE *stream, const struct solution *solution);

#endif
