/* Blends any number of boxes into the plot's pixels, for those too small to draw one by one. */
#ifndef TOOLS_LAYOUT_RASTER_H
#define TOOLS_LAYOUT_RASTER_H

#include "layout/canvas.h"

struct raster;

/* NULL if memory runs out. free() it. */
struct raster *raster_create(void);

/* Takes the same short time whatever the size of the box, which lies within the plot. */
void raster_add(struct raster *raster, struct box box, unsigned shade);

/* Once, after all have been added. */
void raster_draw(struct raster *raster, FILE *stream);

#endif
