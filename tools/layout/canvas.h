/* Where the parts of the picture go, in pixels. */
#ifndef TOOLS_LAYOUT_CANVAS_H
#define TOOLS_LAYOUT_CANVAS_H

#include <stdint.h>
#include <stdio.h>

enum {
    CANVAS_WIDTH = 960,
    CANVAS_HEIGHT = 520,
    PLOT_LEFT = 80,
    PLOT_TOP = 76,
    PLOT_WIDTH = 768,
    PLOT_HEIGHT = 384
};

/* Buffers have the classes "c0" and up, from the shortest lifetime to the longest. */
enum { SHADES = 10 };

/*
 * Within the plot, x grows with time from the left, and y falls with the address from the bottom.
 */
struct canvas {
    FILE *stream;
    int64_t first_time, last_time; /* differ */
    uint64_t top_bytes;            /* more than 0 */
};

/* Times may be further apart than an int64_t holds. */
static inline uint64_t time_between(int64_t earlier, int64_t later)
{
    return (uint64_t)later - (uint64_t)earlier;
}

static inline double canvas_x(const struct canvas *canvas, int64_t time)
{
    return (double)time_between(canvas->first_time, time) /
           (double)time_between(canvas->first_time, canvas->last_time) * PLOT_WIDTH;
}

static inline double canvas_y(const struct canvas *canvas, uint64_t address_bytes)
{
    return (1 - (double)address_bytes / (double)canvas->top_bytes) * PLOT_HEIGHT;
}

struct box {
    double left, right, top, bottom;
};

/* The two axes with their ticks. They go under the buffers. */
void canvas_draw_axes(const struct canvas *canvas, const char *time_name);

#endif
