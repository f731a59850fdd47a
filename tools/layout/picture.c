#include "layout/picture.h"

#include <math.h>

#include "base/choices.h"
#include "base/text.h"
#include "base/units.h"
#include "layout/report.h"
#include "layout/shapes.h"
#include "svg.h"

enum {
    HEADROOM_SHARE = 32,   /* of the highest mark, left free above it */
    FARTHEST_CAPACITY = 2, /* times the height; one further up would flatten the layout */
    LINE_PIXELS = 14,
    SWATCH_PIXELS = 12
};

/* Neither end is near white or black, so that one palette serves both themes. */
static const char *const palette[SHADES] = {"f7d354", "f6b24b", "f28f52", "e96f66", "d45c86",
                                            "ae5ba5", "8563ba", "5b6fc4", "3f80c0", "2f93b0"};

static const char style[] =
    ".edge{stroke:#fff;stroke-width:.6}.edge:hover{opacity:.7}.mark{fill:none;stroke-width:1.5}\n"
    "text.height,text.bound{fill:#1f2328}path.height,path.bound{stroke:#1f2328}\n"
    "path.bound{stroke-dasharray:7 4}path.height{stroke-width:.75}\n"
    "text.capacity{fill:#d1242f}path.capacity{stroke:#d1242f}\n"
    "@media(prefers-color-scheme:dark){.edge{stroke:#0d1117}\n"
    "text.height,text.bound{fill:#f0f6fc}path.height,path.bound{stroke:#f0f6fc}\n"
    "text.capacity{fill:#ff7b72}path.capacity{stroke:#ff7b72}}\n";

/* A level that is drawn across the plot, and named to the right of it. */
struct mark {
    const char *name, *class_name;
    uint64_t bytes;
};

struct marks {
    struct mark items[3]; /* from the top down */
    size_t count;
};

static void add_mark(struct marks *marks, struct mark mark)
{
    size_t at = marks->count++;

    for (; at && marks->items[at - 1].bytes < mark.bytes; at--)
        marks->items[at] = marks->items[at - 1];
    marks->items[at] = mark;
}

static struct marks choose_marks(const struct solution *solution)
{
    const struct request *request = solution->request;
    const struct spw_layout_result *result = &solution->result;
    struct marks marks = {0};

    if (request->has_capacity &&
        request->capacity_bytes / FARTHEST_CAPACITY <= result->height_bytes)
        add_mark(&marks, (struct mark){"capacity", "capacity", request->capacity_bytes});
    if (result->height_bytes != result->lower_bound_bytes)
        add_mark(&marks, (struct mark){"height", "height", result->height_bytes});
    add_mark(&marks, (struct mark){"lower bound", "bound", result->lower_bound_bytes});
    return marks;
}

/* Labels give way to each other downwards, and marks at one level share their figure. */
static void draw_marks(const struct canvas *canvas, const struct marks *marks)
{
    double free_y = -PLOT_TOP;

    for (size_t i = 0; i < marks->count; i++) {
        const struct mark *mark = &marks->items[i];
        double y = canvas_y(canvas, mark->bytes), label_y = fmax(y, free_y);

        fprintf(canvas->stream,
                "<path class=\"mark %s\" d=\"M0 %.2fH%d\"/>"
                "<text class=\"name %s\" x=\"%d\" y=\"%.1f\">%s</text>\n",
                mark->class_name, y, PLOT_WIDTH + 6, mark->class_name, PLOT_WIDTH + 12, label_y + 4,
                mark->name);
        free_y = label_y + LINE_PIXELS;
        if (i + 1 < marks->count && mark[1].bytes == mark->bytes)
            continue;
        fprintf(canvas->stream, "<text x=\"%d\" y=\"%.1f\">%s</text>\n", PLOT_WIDTH + 12,
                free_y + 4, SPW_SIZE(mark->bytes));
        free_y += LINE_PIXELS + 4;
    }
}

static void draw_legend(const struct canvas *canvas)
{
    int right = PLOT_WIDTH - 66, left = right - SHADES * SWATCH_PIXELS, y = PLOT_HEIGHT + 42;

    fprintf(canvas->stream,
            "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">short-lived</text>"
            "<text x=\"%d\" y=\"%d\">long-lived</text>\n",
            left - 8, y, right + 8, y);
    for (int shade = 0; shade < SHADES; shade++)
        fprintf(canvas->stream, "<path class=\"c%d\" d=\"M%d %dh%dv-9h-%dz\"/>\n", shade,
                left + shade * SWATCH_PIXELS, y, SWATCH_PIXELS, SWATCH_PIXELS);
}

static void draw_heading(const struct canvas *canvas, const struct solution *solution)
{
    const struct request *request = solution->request;
    size_t count = solution->list->buffers.count;
    FILE *stream = canvas->stream;

    fprintf(stream, "<text class=\"heading\" x=\"%d\" y=\"34\">", PLOT_LEFT);
    svg_write_file_name(stream, request->input_path);
    fprintf(stream, ": %s in %s</text>\n", SPW_COUNTED(count, "buffer"),
            SPW_SIZE(solution->result.height_bytes));

    fprintf(stream, "<text class=\"figures\" x=\"%d\" y=\"55\">Laid out by %s: %s", PLOT_LEFT,
            spw_layout_algorithm_names[request->goal.algorithm], solution_quality(solution).text);
    if (request->has_capacity)
        fprintf(stream, "; it %s the capacity of %s",
                solution->verdict == VERDICT_OK ? "fits" : "exceeds",
                SPW_SIZE(request->capacity_bytes));
    fputs("</text>\n", stream);
}

static void open_picture(FILE *stream)
{
    svg_begin_style(stream, CANVAS_WIDTH, CANVAS_HEIGHT);
    fputs(style, stream);
    for (int shade = 0; shade < SHADES; shade++)
        fprintf(stream, ".c%d{fill:#%s}.r%d{stroke:#%s}\n", shade, palette[shade], shade,
                palette[shade]);
    svg_end_style(stream, CANVAS_WIDTH, CANVAS_HEIGHT);
}

int picture_write(FILE *stream, const struct solution *solution)
{
    struct extent extent = shapes_extent(solution->list);
    struct marks marks = choose_marks(solution);
    uint64_t highest_bytes = spw_max(marks.items[0].bytes, 1);
    struct canvas canvas = {stream, extent.first_time, extent.last_time,
                            highest_bytes + highest_bytes / HEADROOM_SHARE};

    open_picture(stream);
    draw_heading(&canvas, solution);
    fprintf(stream, "<g transform=\"translate(%d %d)\">\n", PLOT_LEFT, PLOT_TOP);
    canvas_draw_axes(&canvas, solution->list->is_from_trace ? "step" : "time");
    int status = shapes_draw(&canvas, solution, extent);
    draw_marks(&canvas, &marks);
    if (extent.shortest < extent.longest)
        draw_legend(&canvas);
    fputs("</g>\n</svg>\n", stream);
    return status;
}
