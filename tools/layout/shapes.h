/* The buffers in the picture. The largest are shapes with tooltips, and the rest are blended. */
#ifndef TOOLS_LAYOUT_SHAPES_H
#define TOOLS_LAYOUT_SHAPES_H

#include "layout/canvas.h"
#include "layout/solving.h"

/* The shortest and the longest lifetime, and the times that the buffers cover. */
struct extent {
    int64_t first_time, last_time;
    uint64_t shortest, longest; /* 0 if no buffer holds anything */
};

struct extent shapes_extent(const struct spw_buffer_list *list);

int shapes_draw(const struct canvas *canvas, const struct solution *solution, struct extent extent);

#endif
