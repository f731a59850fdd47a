#include "layout/canvas.h"

#include <inttypes.h>
#include <stdbool.h>

#include "base/units.h"
#include "svg.h"

enum { MAX_ADDRESS_STEPS = 8, MAX_TIME_STEPS = 12, DIGIT_PIXELS = 8, LABEL_SPACE_PIXELS = 24 };

static void draw_addresses(const struct canvas *canvas)
{
    uint64_t step = 1;

    while (canvas->top_bytes / step >= MAX_ADDRESS_STEPS)
        step *= 2;
    for (uint64_t i = 0; i <= canvas->top_bytes / step; i++) {
        double y = canvas_y(canvas, i * step);

        fprintf(canvas->stream,
                "<path class=\"grid\" d=\"M-4 %.1fH%d\"/>"
                "<text x=\"-9\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
                y, PLOT_WIDTH, y + 4, i ? SPW_SIZE(i * step) : "0");
    }
}

/* Large enough that the labels stay apart. */
static uint64_t time_step(const struct canvas *canvas)
{
    uint64_t span = time_between(canvas->first_time, canvas->last_time);
    uint64_t digits = spw_max((uint64_t)snprintf(NULL, 0, "%" PRId64, canvas->first_time),
                              (uint64_t)snprintf(NULL, 0, "%" PRId64, canvas->last_time));
    uint64_t most_steps =
        spw_min(PLOT_WIDTH / (digits * DIGIT_PIXELS + LABEL_SPACE_PIXELS), MAX_TIME_STEPS);

    return svg_round_step(span, most_steps);
}

static void draw_times(const struct canvas *canvas)
{
    int64_t step = (int64_t)time_step(canvas), time = canvas->first_time / step * step;
    bool overflows = time < canvas->first_time && __builtin_add_overflow(time, step, &time);

    while (!overflows && time <= canvas->last_time) {
        double x = canvas_x(canvas, time);

        fprintf(canvas->stream,
                "<path class=\"axis\" d=\"M%.1f %dv5\"/>"
                "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%" PRId64 "</text>\n",
                x, PLOT_HEIGHT, x, PLOT_HEIGHT + 19, time);
        overflows = __builtin_add_overflow(time, step, &time);
    }
}

void canvas_draw_axes(const struct canvas *canvas, const char *time_name)
{
    draw_addresses(canvas);
    draw_times(canvas);
    fprintf(canvas->stream,
            "<path class=\"axis\" d=\"M0 %d.5H%d\"/>\n"
            "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
            PLOT_HEIGHT, PLOT_WIDTH, PLOT_WIDTH / 2, PLOT_HEIGHT + 42, time_name);
}
