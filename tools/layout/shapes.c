#include "layout/shapes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/units.h"
#include "layout/raster.h"
#include "svg.h"

enum {
    MAX_DRAWN_PIECES = 2500,
    SIZE_CLASSES = 64,
    MAX_ID_CHARACTERS = 100,
    MAX_PIECES_PER_SHAPE = MAX_DRAWN_PIECES / 4
};

/* In pixels. A thinner shape would be mostly outline. */
#define OUTLINED_THICKNESS 2.5

/* One buffer. Its odd pieces are its gaps, and its even ones the times around those. */
struct shape {
    const struct canvas *canvas;
    const struct spw_listed_buffer *buffer;
    const struct spw_layout_gap *gaps;
    size_t piece_count;
    uint64_t offset_bytes;
};

static struct shape shape_of(const struct canvas *canvas, const struct spw_buffer_list *list,
                             const uint64_t *offsets_bytes, size_t index)
{
    size_t gap_count;
    const struct spw_layout_gap *gaps = spw_buffer_list_gaps(list, index, &gap_count);

    return (struct shape){canvas, &list->buffers.items[index], gaps, 2 * gap_count + 1,
                          offsets_bytes ? offsets_bytes[index] : 0};
}

static struct spw_layout_gap piece_of(const struct shape *shape, size_t number)
{
    if (number % 2)
        return shape->gaps[number / 2];
    return (struct spw_layout_gap){
        .lower = number ? shape->gaps[number / 2 - 1].upper : shape->buffer->lower,
        .upper =
            number + 1 < shape->piece_count ? shape->gaps[number / 2].lower : shape->buffer->upper,
        .held_to_bytes = shape->buffer->size_bytes,
    };
}

static bool is_instant(struct spw_layout_gap piece)
{
    return piece.lower >= piece.upper;
}

static bool holds_bytes(struct spw_layout_gap piece)
{
    return !is_instant(piece) && piece.held_from_bytes < piece.held_to_bytes;
}

static bool is_visible(const struct shape *shape)
{
    for (size_t i = 0; i < shape->piece_count; i++)
        if (holds_bytes(piece_of(shape, i)))
            return true;
    return false;
}

static struct box box_of(const struct shape *shape, struct spw_layout_gap piece)
{
    return (struct box){
        .left = canvas_x(shape->canvas, piece.lower),
        .right = canvas_x(shape->canvas, piece.upper),
        .top = canvas_y(shape->canvas, shape->offset_bytes + piece.held_to_bytes),
        .bottom = canvas_y(shape->canvas, shape->offset_bytes + piece.held_from_bytes),
    };
}

struct extent shapes_extent(const struct spw_buffer_list *list)
{
    struct extent extent = {.last_time = 1};

    for (size_t i = 0; i < list->buffers.count; i++) {
        struct shape shape = shape_of(NULL, list, NULL, i);
        int64_t lower = shape.buffer->lower, upper = shape.buffer->upper;
        uint64_t lifetime = time_between(lower, upper);

        if (!is_visible(&shape))
            continue;
        if (!extent.longest)
            extent = (struct extent){lower, upper, lifetime, lifetime};
        extent.first_time = lower < extent.first_time ? lower : extent.first_time;
        extent.last_time = upper > extent.last_time ? upper : extent.last_time;
        extent.shortest = spw_min(extent.shortest, lifetime);
        extent.longest = spw_max(extent.longest, lifetime);
    }
    return extent;
}

/* Between a linear scale, which makes all short lifetimes alike, and a logarithmic one. */
static unsigned shade_of(const struct shape *shape, struct extent extent)
{
    double lifetime = cbrt((double)time_between(shape->buffer->lower, shape->buffer->upper));
    double least = cbrt((double)extent.shortest), range = cbrt((double)extent.longest) - least;

    if (range <= 0)
        return SHADES / 2;
    return (unsigned)fmax(0, fmin((lifetime - least) / range * SHADES, SHADES - 1));
}

/* The shorter side of the whole buffer, in pixels. */
static double thickness_of(const struct shape *shape)
{
    const struct spw_listed_buffer *buffer = shape->buffer;
    struct box box =
        box_of(shape, (struct spw_layout_gap){buffer->lower, buffer->upper, 0, buffer->size_bytes});

    return fmin(box.right - box.left, box.bottom - box.top);
}

/* Four classes for each doubling of the thickness. Class 0 is too thin to point at. */
static unsigned class_of(const struct shape *shape)
{
    double thickness = thickness_of(shape);

    if (thickness < 1 || shape->piece_count > MAX_PIECES_PER_SHAPE)
        return 0;
    return 1 + (unsigned)(4 * log2(thickness));
}

/* The lowest class such that it and those above it are few enough to draw one by one. */
static unsigned least_drawn_class(const struct canvas *canvas, const struct solution *solution)
{
    size_t pieces[SIZE_CLASSES] = {0}, total = 0;

    for (size_t i = 0; i < solution->list->buffers.count; i++) {
        struct shape shape = shape_of(canvas, solution->list, solution->offsets_bytes, i);

        if (is_visible(&shape))
            pieces[class_of(&shape)] += shape.piece_count;
    }
    for (unsigned least = SIZE_CLASSES; least; least--) {
        total += pieces[least - 1];
        if (total > MAX_DRAWN_PIECES)
            return least;
    }
    return 0;
}

/* One outline around the pieces [first, end): along their tops, and back along their bottoms. */
static void trace_outline(const struct shape *shape, size_t first, size_t end)
{
    FILE *stream = shape->canvas->stream;
    struct box box = box_of(shape, piece_of(shape, first));

    fprintf(stream, "M%.2f %.2f", box.left, box.bottom);
    for (size_t i = first; i < end; i++) {
        box = box_of(shape, piece_of(shape, i));
        if (holds_bytes(piece_of(shape, i)))
            fprintf(stream, "V%.2fH%.2f", box.top, box.right);
    }
    for (size_t i = end; i-- > first;) {
        box = box_of(shape, piece_of(shape, i));
        if (holds_bytes(piece_of(shape, i)))
            fprintf(stream, "V%.2fH%.2f", box.bottom, box.left);
    }
    fputc('z', stream);
}

static bool touch(struct spw_layout_gap a, struct spw_layout_gap b)
{
    return a.held_from_bytes < b.held_to_bytes && b.held_from_bytes < a.held_to_bytes;
}

/* An outline ends where the buffer holds nothing, or moves to bytes that it did not hold. */
static void trace_outlines(const struct shape *shape)
{
    for (size_t first = 0, end; first < shape->piece_count; first = end) {
        struct spw_layout_gap previous = piece_of(shape, first);

        end = first + 1;
        if (!holds_bytes(previous))
            continue;
        for (; end < shape->piece_count; end++) {
            struct spw_layout_gap piece = piece_of(shape, end);

            if (is_instant(piece))
                continue;
            if (!holds_bytes(piece) || !touch(piece, previous))
                break;
            previous = piece;
        }
        trace_outline(shape, first, end);
    }
}

static void draw_shape(const struct shape *shape, const char *id, unsigned shade)
{
    const struct spw_listed_buffer *buffer = shape->buffer;
    FILE *stream = shape->canvas->stream;

    fprintf(stream, "<path class=\"c%u%s\" d=\"", shade,
            thickness_of(shape) < OUTLINED_THICKNESS ? "" : " edge");
    trace_outlines(shape);
    fputs("\"><title>", stream);
    svg_write_text(shape->canvas->stream, id, MAX_ID_CHARACTERS);
    fprintf(stream, ": %s at offset %" PRIu64 ", live [%" PRId64 ", %" PRId64 ")</title></path>\n",
            SPW_SIZE(buffer->size_bytes), shape->offset_bytes, buffer->lower, buffer->upper);
}

static void blend_shape(const struct shape *shape, unsigned shade, struct raster *raster)
{
    for (size_t i = 0; i < shape->piece_count; i++)
        if (holds_bytes(piece_of(shape, i)))
            raster_add(raster, box_of(shape, piece_of(shape, i)), shade);
}

int shapes_draw(const struct canvas *canvas, const struct solution *solution, struct extent extent)
{
    const struct spw_buffer_list *list = solution->list;
    unsigned least_class = least_drawn_class(canvas, solution);
    struct raster *raster = least_class ? raster_create() : NULL;

    if (least_class && !raster)
        return -ENOMEM;
    for (size_t i = 0; raster && i < list->buffers.count; i++) {
        struct shape shape = shape_of(canvas, list, solution->offsets_bytes, i);

        if (is_visible(&shape) && class_of(&shape) < least_class)
            blend_shape(&shape, shade_of(&shape, extent), raster);
    }
    if (raster)
        raster_draw(raster, canvas->stream);
    free(raster);

    for (size_t i = 0; i < list->buffers.count; i++) {
        struct shape shape = shape_of(canvas, list, solution->offsets_bytes, i);

        if (is_visible(&shape) && class_of(&shape) >= least_class)
            draw_shape(&shape, spw_buffer_list_id(list, i), shade_of(&shape, extent));
    }
    return 0;
}
