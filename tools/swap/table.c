#include <string.h>

#include "base/units.h"
#include "swap/report.h"
#include "time_text.h"

enum { LABEL_WIDTH = 22, TIME_WIDTH = 9, MOST_NOTES = 64 };

struct table {
    FILE *stream;
    const struct survey *survey;
    int widths[AXES]; /* 0 for one that has no column */
    const char *notes[MOST_NOTES];
    size_t note_count;
};

static void size_columns(struct table *table)
{
    const struct survey *survey = table->survey;

    for (enum axis axis = 0; axis < AXES; axis++) {
        size_t width = strlen(axes[axis].heading);

        for (size_t i = 0; i < survey->rows.count; i++)
            width =
                spw_max(width, strlen(axis_text(axis, survey->rows.items[i].values[axis]).text));
        if (axis >= OPTION_AXES || survey->varies[axis])
            table->widths[axis] = (int)width;
    }
}

/* Many rows share a reason, so each is given once, at the end. */
static void print_unavailable(struct table *table, const char *reason)
{
    size_t index = 0;

    while (index < table->note_count && strcmp(table->notes[index], reason) != 0)
        index++;
    if (index == MOST_NOTES) {
        fprintf(table->stream, "  unavailable: %s\n", reason);
        return;
    }
    table->notes[index] = reason;
    table->note_count += index == table->note_count;
    fprintf(table->stream, "  unavailable [%zu]\n", index + 1);
}

static void print_head(const struct table *table, const char *title)
{
    fprintf(table->stream, "\n%-*s", LABEL_WIDTH, title);
    for (enum axis axis = 0; axis < AXES; axis++)
        if (table->widths[axis])
            fprintf(table->stream, "  %*s", table->widths[axis], axes[axis].heading);
    fprintf(table->stream, "  %7s  %6s  %*s  %*s  %8s\n", "GB/s", "spread", TIME_WIDTH, "p50",
            TIME_WIDTH, "p99", "CPU s/GB");
}

static void print_row(struct table *table, const struct row *row, const struct row *above)
{
    FILE *stream = table->stream;
    char spread[16] = "-";

    if (above && above->path == row->path && above->method == row->method)
        fprintf(stream, "%-*s", LABEL_WIDTH, "");
    else if (row->method == METHOD_SPILLWAY)
        fprintf(stream, "%-*s", LABEL_WIDTH, path_label(row->path).text);
    else
        fprintf(stream, "  %-*s", LABEL_WIDTH - 2, method_labels[row->method]);
    for (enum axis axis = 0; axis < AXES; axis++)
        if (table->widths[axis])
            fprintf(stream, "  %*s", table->widths[axis], axis_text(axis, row->values[axis]).text);
    if (row->series.unavailable) {
        print_unavailable(table, row->series.unavailable);
        return;
    }
    if (row->series.count > 1)
        snprintf(spread, sizeof spread, "%.0f%%", 100 * row_spread(row));

    double gb_per_s = (double)row->medians[FIGURE_SPEED] / 1e9;
    fprintf(stream, "  %7.*f  %6s  %*s  %*s  %8.3f\n", gb_per_s < 0.1 ? 4 : 2, gb_per_s, spread,
            TIME_WIDTH, TIME(row->medians[FIGURE_P50]), TIME_WIDTH, TIME(row->medians[FIGURE_P99]),
            (double)row->medians[FIGURE_CPU] / 1e9);
}

static void print_arenas(struct table *table)
{
    static const char *const headings[PHASES] = {"populate", "lock",   "GPU",
                                                 "io_uring", "in all", "close"};
    const struct survey *survey = table->survey;
    FILE *stream = table->stream;

    fprintf(stream, "\n%-*s  %4s  %*s", LABEL_WIDTH, "Opening an arena", "node", TIME_WIDTH,
            "size");
    for (int phase = 0; phase < PHASES; phase++)
        fprintf(stream, "  %*s", TIME_WIDTH, headings[phase]);
    fputc('\n', stream);
    for (size_t i = 0; i < survey->arenas.count; i++) {
        const struct arena_row *row = &survey->arenas.items[i];
        const struct opening *opening = &row->opening;
        char label[LABEL_WIDTH + sizeof(struct axis_text)];

        snprintf(label, sizeof label, "%s pages", axis_text(AXIS_PAGES, opening->pages).text);
        fprintf(stream, "%-*s  %4s  %*s", LABEL_WIDTH, label,
                axis_text(AXIS_NODE, opening->node).text, TIME_WIDTH,
                SPW_SIZE(opening->mapped_bytes));
        if (row->series.unavailable) {
            print_unavailable(table, row->series.unavailable);
            continue;
        }
        for (int phase = 0; phase < PHASES; phase++)
            fprintf(stream, "  %*s", TIME_WIDTH,
                    opening->phase_ns[phase] == NO_VALUE ? "-" : TIME(opening->phase_ns[phase]));
        fputc('\n', stream);
    }
}

void survey_print_table(FILE *stream, const struct survey *survey)
{
    struct table table = {.stream = stream, .survey = survey};
    struct caption captions[SURVEY_CAPTIONS];
    bool has_pread = false;

    survey_describe(survey, captions);
    for (int i = 0; i < SURVEY_CAPTIONS; i++)
        if (captions[i].text[0])
            fprintf(stream, "%s\n", captions[i].text);
    size_columns(&table);
    for (size_t i = 0; i < survey->rows.count; i++) {
        const struct row *row = &survey->rows.items[i];
        bool begins = !i || row[-1].both_ways != row->both_ways;

        if (begins)
            print_head(&table, row->both_ways ? "Both ways at once" : "One way");
        print_row(&table, row, begins ? NULL : row - 1);
        has_pread |= row->method == METHOD_PREAD && row->series.count;
    }
    if (survey->arenas.count)
        print_arenas(&table);
    if (has_pread || table.note_count)
        fputc('\n', stream);
    if (has_pread)
        fputs("pread is buffered, on the first drive, and made cold by posix_fadvise before each "
              "pass.\n",
              stream);
    for (size_t i = 0; i < table.note_count; i++)
        fprintf(stream, "[%zu] %s\n", i + 1, table.notes[i]);
}
