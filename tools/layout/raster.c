#include "layout/raster.h"

#include <math.h>

#include "base/array.h"

enum {
    OPACITIES = 4,
    MAX_RUNS = 60000 /* about 400 kB; past that, pixels are merged two by two */
};

/* Of a cell. From here on it gets the faintest tone, so that a sparse layout does not vanish. */
#define LEAST_COVERAGE (1.0 / 64)

struct ink {
    double area;
    double shaded_area; /* each part of the area times its shade */
};

struct raster {
    /* While boxes are added, how each pixel differs from those before it. Then the pixel itself. */
    struct ink pixels[PLOT_HEIGHT + 2][PLOT_WIDTH + 2];

    /* Squares of `cell_pixels`. A tone is 0 for empty, or else stands for a shade and an opacity.
     */
    uint8_t tones[PLOT_HEIGHT][PLOT_WIDTH];
    int cell_pixels;
};

struct raster *raster_create(void)
{
    return spw_allocate(1, sizeof(struct raster));
}

static void add_ink(struct ink *sum, struct ink ink)
{
    sum->area += ink.area;
    sum->shaded_area += ink.shaded_area;
}

/*
 * Covers all that is right of and below the point. Sharing it among four pixels keeps areas exact.
 */
static void add_corner(struct raster *raster, double x, double y, double sign, unsigned shade)
{
    int column = (int)x, row = (int)y;
    const double across[] = {column + 1 - x, x - column}, down[] = {row + 1 - y, y - row};

    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < 2; j++) {
            double area = sign * down[i] * across[j];

            add_ink(&raster->pixels[row + i][column + j], (struct ink){area, area * shade});
        }
    }
}

void raster_add(struct raster *raster, struct box box, unsigned shade)
{
    add_corner(raster, box.left, box.top, 1, shade);
    add_corner(raster, box.right, box.top, -1, shade);
    add_corner(raster, box.left, box.bottom, -1, shade);
    add_corner(raster, box.right, box.bottom, 1, shade);
}

static void sum_differences(struct raster *raster)
{
    for (int row = 0; row < PLOT_HEIGHT; row++)
        for (int column = 1; column < PLOT_WIDTH; column++)
            add_ink(&raster->pixels[row][column], raster->pixels[row][column - 1]);
    for (int row = 1; row < PLOT_HEIGHT; row++)
        for (int column = 0; column < PLOT_WIDTH; column++)
            add_ink(&raster->pixels[row][column], raster->pixels[row - 1][column]);
}

static uint8_t tone_of(const struct raster *raster, int row, int column)
{
    int side = raster->cell_pixels;
    struct ink ink = {0};

    for (int i = 0; i < side; i++)
        for (int j = 0; j < side; j++)
            add_ink(&ink, raster->pixels[row * side + i][column * side + j]);
    double coverage = ink.area / (side * side);
    if (coverage < LEAST_COVERAGE)
        return 0;
    double opacity = fmax(1, fmin(round(coverage * OPACITIES), OPACITIES));
    return (uint8_t)(round(ink.shaded_area / ink.area) * OPACITIES + opacity);
}

/* Gives the number of runs: stretches of a row that have one tone. */
static size_t choose_tones(struct raster *raster, int cell_pixels)
{
    size_t runs = 0;

    raster->cell_pixels = cell_pixels;
    for (int row = 0; row < PLOT_HEIGHT / cell_pixels; row++) {
        uint8_t *tones = raster->tones[row];

        for (int column = 0; column < PLOT_WIDTH / cell_pixels; column++) {
            tones[column] = tone_of(raster, row, column);
            runs += tones[column] && (!column || tones[column] != tones[column - 1]);
        }
    }
    return runs;
}

/* Each run is a line one cell thick, which takes fewer bytes than a rectangle. */
static void draw_tone(const struct raster *raster, unsigned tone, FILE *stream)
{
    int columns = PLOT_WIDTH / raster->cell_pixels, pen_column = 0, pen_row = 0;
    bool has_begun = false;

    for (int row = 0; row < PLOT_HEIGHT / raster->cell_pixels; row++) {
        for (int start = 0, end; start < columns; start = end + 1) {
            for (end = start; end < columns && raster->tones[row][end] == tone;)
                end++;
            if (end == start)
                continue;
            if (!has_begun)
                fprintf(stream, "<path class=\"r%u\" stroke-opacity=\"%g\" d=\"M0 .5",
                        (tone - 1) / OPACITIES, ((tone - 1) % OPACITIES + 1.0) / OPACITIES);
            fprintf(stream, "m%d %dh%d", start - pen_column, row - pen_row, end - start);
            has_begun = true;
            pen_column = end;
            pen_row = row;
        }
    }
    if (has_begun)
        fputs("\"/>\n", stream);
}

void raster_draw(struct raster *raster, FILE *stream)
{
    sum_differences(raster);
    for (int cell_pixels = 1; choose_tones(raster, cell_pixels) > MAX_RUNS;)
        cell_pixels *= 2;

    /* Smoothed edges would leave seams between the rows wherever the picture is scaled. */
    fprintf(stream, "<g fill=\"none\" shape-rendering=\"crispEdges\" transform=\"scale(%d)\">\n",
            raster->cell_pixels);
    for (unsigned tone = 1; tone <= SHADES * OPACITIES; tone++)
        draw_tone(raster, tone, stream);
    fputs("</g>\n", stream);
}
