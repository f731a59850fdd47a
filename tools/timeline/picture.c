#include "timeline/picture.h"

#include <inttypes.h>
#include <math.h>

#include "base/units.h"
#include "stat.h"
#include "svg.h"
#include "time_text.h"
#include "timeline/profile.h"

enum {
    WIDTH = 960,
    PLOT_LEFT = 96,
    PLOT_TOP = 98,
    PLOT_WIDTH = PROFILE_COLUMNS,
    FOOT_PIXELS = 44,
    BUSY_PIXELS = 24, /* the height of a row, unless it is a tier's */
    TIER_PIXELS = 56,
    ROW_GAP_PIXELS = 6,
    GROUP_GAP_PIXELS = 18,
    MAX_TIME_STEPS = 10,
    MAX_STEP_CHARACTERS = 40,
    FARTHEST_SIZE = 4 /* times a tier's peak; one further up would flatten its row */
};

/* None is near white or black, so that one palette serves both themes. */
static const char *const palette[ROWS] = {"3f80c0", "e5534b", "2fa39a", "86bf6a", "f08c3c",
                                          "f2c14e", "5b6fc4", "8f6bc2", "c267a5"};

static const char style[] =
    ".lane{fill:#f3f5f8}.turn{stroke:#1f2328;stroke-dasharray:3 3}.label{text-anchor:end}\n"
    "text.name{fill:#1f2328}\n"
    "@media(prefers-color-scheme:dark){\n"
    ".lane{fill:#171c24}.turn{stroke:#f0f6fc}text.name{fill:#f0f6fc}}\n";

struct picture {
    FILE *stream;
    const struct recording *recording;
    struct profile profile;
    int tops[ROWS], heights[ROWS]; /* a height of 0 leaves a row out */
    int plot_height;
};

static bool has_row(const struct picture *picture, enum row row)
{
    const uint64_t *tier_bytes = picture->recording->tier_bytes;

    if (row >= ROW_FIRST_TIER)
        return tier_bytes[row - ROW_FIRST_TIER];
    if (row < ROW_FIRST_LINK || profile_mean(&picture->profile, row) > 0)
        return true;
    return tier_bytes[row - ROW_FIRST_LINK < SPW_LINK_DISK_READ ? SPW_TIER_DEVICE : SPW_TIER_DISK];
}

static void stack_rows(struct picture *picture)
{
    int gap = 0;

    for (enum row row = 0; row < ROWS; row++) {
        if (row == ROW_FIRST_LINK || row == ROW_FIRST_TIER)
            gap = GROUP_GAP_PIXELS;
        if (!has_row(picture, row))
            continue;
        picture->tops[row] = picture->plot_height + gap;
        picture->heights[row] = row < ROW_FIRST_TIER ? BUSY_PIXELS : TIER_PIXELS;
        picture->plot_height = picture->tops[row] + picture->heights[row];
        gap = ROW_GAP_PIXELS;
    }
}

static void draw_heading(const struct picture *picture)
{
    const struct profile *profile = &picture->profile;
    const struct stall *stall = &profile->longest_stall;
    FILE *stream = picture->stream;

    fprintf(stream, "<text class=\"heading\" x=\"%d\" y=\"34\">", PLOT_LEFT);
    svg_write_file_name(stream, picture->recording->program_name);
    fprintf(stream, ": %s an iteration, %s</text>\n",
            TIME(profile->span_ns / profile->iteration_count),
            picture->recording->is_simulated ? "simulated" : "measured");
    fprintf(stream, "<text class=\"figures\" x=\"%d\" y=\"55\">", PLOT_LEFT);
    if (stall_ns(stall)) {
        fprintf(stream, "The longest stall is %s, before step %" PRIu32 " (", TIME(stall_ns(stall)),
                stall->step);
        svg_write_text(stream, recording_step_name(picture->recording, stall->step),
                       MAX_STEP_CHARACTERS);
    }
    fprintf(stream, "%s</text>\n", stall_ns(stall) ? ")" : "No step waits");
}

/* Draws the row's name and its values, of which `top_value` fills it. Gives its middle. */
static int draw_row(const struct picture *picture, enum row row, const char *name, double top_value)
{
    int top = picture->tops[row], height = picture->heights[row], middle = top + height / 2;
    long drawn_tenths = 0;

    fprintf(picture->stream,
            "<text class=\"name label\" x=\"-10\" y=\"%d\">%s</text>"
            "<path class=\"lane\" d=\"M0 %dh%dv%dH0z\"/>\n<path fill=\"#%s\" d=\"M0 %d",
            middle + 4, name, top, PLOT_WIDTH, height, palette[row], top + height);
    for (int x = 0; x < PLOT_WIDTH; x++) {
        long tenths = lround(10 * height * fmin(picture->profile.rows[row][x] / top_value, 1));

        if (tenths != drawn_tenths)
            fprintf(picture->stream, "H%dV%g", x, top + height - (double)tenths / 10);
        drawn_tenths = tenths;
    }
    fprintf(picture->stream, "H%dV%dz\"/>\n", PLOT_WIDTH, top + height);
    return middle;
}

static void draw_busy_row(const struct picture *picture, enum row row)
{
    const char *name = row == ROW_STEPS    ? "steps"
                       : row == ROW_STALLS ? "stalls"
                                           : link_labels[row - ROW_FIRST_LINK];
    int middle = draw_row(picture, row, name, 1);

    fprintf(picture->stream, "<text x=\"%d\" y=\"%d\">%.1f%% %s</text>\n", PLOT_WIDTH + 10,
            middle + 4, 100 * profile_mean(&picture->profile, row),
            row < ROW_FIRST_LINK ? "of the time" : "busy");
}

static void draw_tier_row(const struct picture *picture, enum spw_tier tier)
{
    uint64_t size_bytes = picture->recording->tier_bytes[tier];
    uint64_t peak_bytes = picture->profile.peak_bytes[tier];
    uint64_t top_bytes = size_bytes / FARTHEST_SIZE <= peak_bytes ? size_bytes : peak_bytes;
    int middle = draw_row(picture, ROW_FIRST_TIER + tier, spw_tier_names[tier],
                          (double)spw_max(top_bytes, 1));
    bool has_limit = size_bytes != SPW_MAX_SIZE_BYTES;

    fprintf(picture->stream,
            "<text x=\"%d\" y=\"%d\">up to %s</text><text x=\"%d\" y=\"%d\">%s%s</text>\n",
            PLOT_WIDTH + 10, middle - 3, SPW_SIZE(peak_bytes), PLOT_WIDTH + 10, middle + 12,
            has_limit ? "of " : "with no limit", has_limit ? SPW_SIZE(size_bytes) : "");
}

static void draw_iterations(const struct picture *picture)
{
    const struct profile *profile = &picture->profile;

    for (uint64_t i = 0; i < profile->iteration_count; i++) {
        double x = floor(profile_column(profile, profile->starts_ns[i])) + 0.5;

        fprintf(picture->stream,
                "<path class=\"turn\" d=\"M%.1f -21V%d\"/>"
                "<text x=\"%.1f\" y=\"-9\">iteration %" PRIu64 " of %" PRIu64 "</text>\n",
                x, picture->plot_height, x + 6, profile->first_iteration + i + 1,
                picture->recording->iteration_count);
    }
}

static void draw_times(const struct picture *picture)
{
    const struct profile *profile = &picture->profile;
    uint64_t step_ns = svg_round_step(profile->span_ns, MAX_TIME_STEPS);
    int y = picture->plot_height + ROW_GAP_PIXELS;

    fprintf(picture->stream, "<path class=\"axis\" d=\"M0 %d.5H%d\"/>\n", y, PLOT_WIDTH);
    for (uint64_t time_ns = 0; time_ns <= profile->span_ns; time_ns += step_ns) {
        double x = profile_column(profile, profile->starts_ns[0] + time_ns);

        fprintf(picture->stream,
                "<path class=\"axis\" d=\"M%.1f %dv5\"/>"
                "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                x, y, x, y + 19, time_ns ? format_time(time_ns, true).text : "0");
    }
}

int timeline_write_svg(FILE *stream, const struct recording *recording)
{
    struct picture picture = {.stream = stream, .recording = recording};
    int status = profile_make(recording, &picture.profile);
    if (status)
        return status;

    stack_rows(&picture);
    int height = PLOT_TOP + picture.plot_height + FOOT_PIXELS;
    svg_begin_style(stream, WIDTH, height);
    fputs(style, stream);
    svg_end_style(stream, WIDTH, height);
    draw_heading(&picture);
    fprintf(stream, "<g transform=\"translate(%d %d)\">\n", PLOT_LEFT, PLOT_TOP);
    for (enum row row = 0; row < ROW_FIRST_TIER; row++)
        if (picture.heights[row])
            draw_busy_row(&picture, row);
    for (enum spw_tier tier = 0; tier < SPW_TIERS; tier++)
        if (picture.heights[ROW_FIRST_TIER + tier])
            draw_tier_row(&picture, tier);
    draw_iterations(&picture);
    draw_times(&picture);
    fputs("</g>\n</svg>\n", stream);
    return 0;
}
