/*
 * A panel for each path, with speed against the axis that has the most values. The other axes and
 * the methods make the curves. Where the values have no order, there are bars in place of lines.
 */
#include <stdlib.h>
#include <string.h>

#include "svg.h"
#include "swap/report.h"

enum {
    WIDTH = 960,
    MARGIN = 24,
    HEAD_HEIGHT = 112,
    LINE_HEIGHT = 18,
    PANEL_WIDTH = (WIDTH - MARGIN) / 2,
    PANEL_HEIGHT = 220,
    PLOT_LEFT = 40,
    PLOT_TOP = 34,
    PLOT_WIDTH = PANEL_WIDTH - PLOT_LEFT - MARGIN,
    PLOT_HEIGHT = 150,
    KEY_WIDTH = 26,
    CHARACTER_WIDTH = 7,
    MOST_CHARACTERS = 130,
    MOST_TICKS = 5,
    MOST_X_LABELS = 7
};

struct plot {
    FILE *stream;
    const struct survey *survey;
    enum axis x_axis;
    size_t x_count;
    bool has_lines;
    const struct row **curves; /* the first row of each, in any panel and either way */
    size_t curve_count;
};

struct panel {
    const struct plot *plot;
    enum swap_path path;
    uint64_t top_bytes_per_s;
    size_t lane, lane_count; /* a lane is a curve in one of the two modes */
};

static bool is_on_curve(const struct plot *plot, const struct row *row, const struct row *first)
{
    for (enum axis axis = 0; axis < AXES; axis++)
        if (axis != plot->x_axis && axis_is_swept(plot->survey->request.lists, axis) &&
            row->choices[axis] != first->choices[axis])
            return false;
    return row->method == first->method && row->series.count;
}

static int find_curves(struct plot *plot)
{
    const struct survey *survey = plot->survey;
    const struct value_list *lists = survey->request.lists;

    plot->curves = spw_allocate(survey->rows.count, sizeof(const struct row *));
    if (!plot->curves)
        return -ENOMEM;
    plot->x_axis = AXIS_BLOCK;
    for (enum axis axis = 0; axis < AXES; axis++)
        if (lists[axis].count > lists[plot->x_axis].count)
            plot->x_axis = axis;
    plot->x_count = lists[plot->x_axis].count;
    plot->has_lines = plot->x_count > 1 && plot->x_axis != AXIS_NODE &&
                      (axes[plot->x_axis].type == SPW_OPTION_SIZE ||
                       axes[plot->x_axis].type == SPW_OPTION_NUMBER);
    for (const struct row *row = survey->rows.items; row < survey->rows.items + survey->rows.count;
         row++) {
        size_t curve = 0;

        while (curve < plot->curve_count && !is_on_curve(plot, row, plot->curves[curve]))
            curve++;
        if (row->series.count && curve == plot->curve_count)
            plot->curves[plot->curve_count++] = row;
    }
    return 0;
}

/* Okabe and Ito's colours, and then hues that are a golden angle apart. */
static void write_style(const struct plot *plot, int height)
{
    static const char *const colours[] = {"#0072b2", "#e69f00", "#009e73",
                                          "#cc79a7", "#d55e00", "#56b4e9"};

    svg_begin_style(plot->stream, WIDTH, height);
    fputs(".curve{fill:none;stroke:currentColor;stroke-width:2}.both .curve{stroke-dasharray:5 4}\n"
          ".mark{fill:currentColor;stroke:currentColor}.both .mark{fill-opacity:.25}\n"
          ".range{stroke:#818b98}.plain{color:#818b98}\n",
          plot->stream);
    for (size_t i = 0; i < plot->curve_count; i++)
        if (i < SPW_COUNT(colours))
            fprintf(plot->stream, ".c%zu{color:%s}\n", i, colours[i]);
        else
            fprintf(plot->stream, ".c%zu{color:hsl(%zu,55%%,50%%)}\n", i, i * 137 % 360);
    svg_end_style(plot->stream, WIDTH, height);
}

static struct caption label_of(const struct plot *plot, const struct row *row)
{
    struct caption label = {""};

    caption_add(&label, "%s", method_labels[row->method]);
    for (enum axis axis = 0; axis < AXES; axis++)
        if (axis != plot->x_axis && axis_is_swept(plot->survey->request.lists, axis) &&
            row->choices[axis] != ANY_CHOICE)
            caption_add(
                &label, "%s %s", axes[axis].heading,
                axis_text(axis, plot->survey->request.lists[axis].items[row->choices[axis]]).text);
    return label;
}

/* Returns where it ends. Without a stream, it only measures. */
static int write_legend(const struct plot *plot, FILE *stream)
{
    size_t count = plot->curve_count;
    int x = MARGIN, y = HEAD_HEIGHT;

    for (size_t i = 0; i < count + plot->survey->request.both_ways; i++) {
        struct caption label = i < count ? label_of(plot, plot->curves[i])
                                         : (struct caption){"while the opposite path runs"};
        int width = KEY_WIDTH + CHARACTER_WIDTH * (int)strlen(label.text) + MARGIN / 2;

        if (x > MARGIN && x + width > WIDTH) {
            x = MARGIN;
            y += LINE_HEIGHT;
        }
        if (stream) {
            fprintf(stream, "<g class=\"c%zu%s\" transform=\"translate(%d %d)\">%s", i,
                    i < count ? "" : " plain both", x, y,
                    plot->has_lines ? "<path class=\"curve\" d=\"M0-4h22\"/>"
                                    : "<path class=\"mark\" d=\"M6-9h14v10h-14z\"/>");
            fprintf(stream, "<text x=\"%d\">%s</text></g>\n", KEY_WIDTH, label.text);
        }
        x += width;
    }
    return y + LINE_HEIGHT / 2;
}

static double y_of(const struct panel *panel, uint64_t bytes_per_s)
{
    return PLOT_HEIGHT * (1 - (double)bytes_per_s / (double)panel->top_bytes_per_s);
}

static double x_of(const struct plot *plot, size_t choice)
{
    return PLOT_WIDTH * ((double)choice + 0.5) / (double)plot->x_count;
}

static void write_mark(const struct panel *panel, const struct row *row, size_t choice)
{
    const struct plot *plot = panel->plot;
    double x = x_of(plot, choice), y = y_of(panel, row->medians[FIGURE_SPEED]);
    double pitch = 0.8 * PLOT_WIDTH / (double)spw_max(plot->x_count * panel->lane_count, 6);

    if (plot->has_lines) {
        fprintf(plot->stream, "<circle class=\"mark\" cx=\"%.1f\" cy=\"%.1f\" r=\"3\">", x, y);
    } else {
        x += pitch * ((double)panel->lane - (double)(panel->lane_count - 1) / 2);
        fprintf(plot->stream,
                "<rect class=\"mark\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\">",
                x - 0.4 * pitch, y, 0.8 * pitch, PLOT_HEIGHT - y);
    }
    fprintf(plot->stream, "<title>%s: %.2f GB/s</title></%s>", label_of(plot, row).text,
            (double)row->medians[FIGURE_SPEED] / 1e9, plot->has_lines ? "circle" : "rect");
    fprintf(plot->stream, "<path class=\"range\" d=\"M%.1f %.1fV%.1f\"/>\n", x,
            y_of(panel, row->least_bytes_per_s), y_of(panel, row->most_bytes_per_s));
}

/* By choice. A row on which the axis has no bearing stands for all. False if there are none. */
static bool collect(const struct panel *panel, size_t lane, const struct row **points)
{
    const struct plot *plot = panel->plot;
    const struct survey *survey = plot->survey;
    bool has_any = false;

    memset(points, 0, plot->x_count * sizeof(const struct row *));
    for (const struct row *row = survey->rows.items; row < survey->rows.items + survey->rows.count;
         row++) {
        if (row->path != panel->path || row->both_ways != lane % 2 ||
            !is_on_curve(plot, row, plot->curves[lane / 2]))
            continue;
        for (size_t i = 0; i < plot->x_count; i++)
            if (row->choices[plot->x_axis] == i || row->choices[plot->x_axis] == ANY_CHOICE)
                points[i] = row;
        has_any = true;
    }
    return has_any;
}

/* Such a row is a level line, with no marks. */
static bool is_level(const struct plot *plot, const struct row *const *points)
{
    return points[0] && points[0]->choices[plot->x_axis] == ANY_CHOICE;
}

static void write_curves(struct panel *panel)
{
    const struct plot *plot = panel->plot;
    const struct row *points[MOST_LISTED_VALUES];

    for (size_t lane = 0; lane < 2 * plot->curve_count; lane++)
        panel->lane_count += collect(panel, lane, points) && !is_level(plot, points);
    for (size_t lane = 0; lane < 2 * plot->curve_count; lane++) {
        if (!collect(panel, lane, points))
            continue;
        fprintf(plot->stream, "<g class=\"c%zu%s\">\n", lane / 2, lane % 2 ? " both" : "");
        if (is_level(plot, points)) {
            fprintf(plot->stream, "<path class=\"curve\" d=\"M0 %.1fh%d\"/></g>\n",
                    y_of(panel, points[0]->medians[FIGURE_SPEED]), PLOT_WIDTH);
            continue;
        }
        if (plot->has_lines) {
            fputs("<path class=\"curve\" d=\"", plot->stream);
            for (size_t i = 0; i < plot->x_count; i++)
                if (points[i])
                    fprintf(plot->stream, "%c%.1f %.1f", i && points[i - 1] ? 'L' : 'M',
                            x_of(plot, i), y_of(panel, points[i]->medians[FIGURE_SPEED]));
            fputs("\"/>\n", plot->stream);
        }
        for (size_t i = 0; i < plot->x_count; i++)
            if (points[i])
                write_mark(panel, points[i], i);
        fputs("</g>\n", plot->stream);
        panel->lane++;
    }
}

/* Opposite paths lie side by side, and share a scale. */
static void write_axes(struct panel *panel)
{
    const struct plot *plot = panel->plot;
    const struct survey *survey = plot->survey;
    uint64_t most = 1;

    for (size_t i = 0; i < survey->rows.count; i++)
        if (survey->rows.items[i].path / 2 == panel->path / 2)
            most = spw_max(most, survey->rows.items[i].most_bytes_per_s);
    uint64_t step = svg_round_step(most, MOST_TICKS);
    panel->top_bytes_per_s = spw_round_up(most, step);
    for (uint64_t tick = 0; tick <= panel->top_bytes_per_s; tick += step)
        fprintf(plot->stream,
                "<path class=\"%s\" d=\"M0 %.1fh%d\"/>"
                "<text x=\"-6\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n",
                tick ? "grid" : "axis", y_of(panel, tick), PLOT_WIDTH, y_of(panel, tick) + 4,
                (double)tick / 1e9);
    for (size_t i = 0; i < plot->x_count; i += spw_divide_up(plot->x_count, MOST_X_LABELS))
        fprintf(plot->stream, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                x_of(plot, i), PLOT_HEIGHT + LINE_HEIGHT,
                axis_text(plot->x_axis, survey->request.lists[plot->x_axis].items[i]).text);
}

static void write_panel(const struct plot *plot, enum swap_path path, int left, int top)
{
    const struct survey *survey = plot->survey;
    struct panel panel = {.plot = plot, .path = path};
    size_t missing_count = 0;

    for (size_t i = 0; i < survey->rows.count; i++)
        missing_count += survey->rows.items[i].path == path && !survey->rows.items[i].series.count;
    fprintf(plot->stream,
            "<g transform=\"translate(%d %d)\">\n<text class=\"name\" y=\"-12\">%s%s</text>\n",
            left + PLOT_LEFT, top + PLOT_TOP, path_label(path).text,
            survey->device_kind == SPW_DEVICE_EMULATED && path_touches(path, SPW_TIER_DEVICE)
                ? " (emulated)"
                : "");
    if (missing_count)
        fprintf(plot->stream,
                "<text x=\"%d\" y=\"-12\" text-anchor=\"end\">%zu unavailable</text>\n", PLOT_WIDTH,
                missing_count);
    write_axes(&panel);
    write_curves(&panel);
    fputs("</g>\n", plot->stream);
}

static void write_head(const struct plot *plot)
{
    struct caption captions[SURVEY_CAPTIONS];

    survey_describe(plot->survey, captions);
    fprintf(plot->stream, "<text class=\"heading\" x=\"%d\" y=\"32\">GB/s between the tiers, by ",
            MARGIN);
    for (const char *c = axes[plot->x_axis].flag.name; *c; c++)
        fputc(*c == '-' ? ' ' : *c, plot->stream);
    fputs("</text>\n", plot->stream);
    if (plot->survey->request.repeats > 1)
        caption_add(&captions[SURVEY_CAPTIONS - 1], "with their range in grey");
    for (int i = 0; i < SURVEY_CAPTIONS; i++) {
        fprintf(plot->stream, "<text x=\"%d\" y=\"%d\">", MARGIN, 53 + i * LINE_HEIGHT);
        svg_write_text(plot->stream, captions[i].text, MOST_CHARACTERS);
        fputs("</text>\n", plot->stream);
    }
}

int survey_write_svg(FILE *stream, const void *context)
{
    struct plot plot = {.stream = stream, .survey = context};
    bool has_panel[SWAP_PATHS] = {0};
    int panel_count = 0, status = find_curves(&plot);

    for (size_t i = 0; i < plot.survey->rows.count; i++) {
        panel_count += !has_panel[plot.survey->rows.items[i].path];
        has_panel[plot.survey->rows.items[i].path] = true;
    }
    if (!status) {
        int top = write_legend(&plot, NULL), index = 0;

        write_style(&plot, top + (panel_count + 1) / 2 * PANEL_HEIGHT);
        write_head(&plot);
        write_legend(&plot, stream);
        for (enum swap_path path = 0; path < SWAP_PATHS; index += has_panel[path++])
            if (has_panel[path])
                write_panel(&plot, path, MARGIN + index % 2 * PANEL_WIDTH,
                            top + index / 2 * PANEL_HEIGHT);
        fputs("</svg>\n", stream);
    }
    free(plot.curves);
    return status;
}
