#include "layout/cases.h"

#include <stdio.h>

#include "support/text_file.h"

struct spw_layout_buffer *case_add(struct layout_case *problem, int64_t lower, int64_t upper,
                                   uint64_t size_bytes)
{
    size_t number = problem->count++;

    assert_true(number < MAX_CASE_BUFFERS);
    problem->buffers[number] = (struct spw_layout_buffer){
        sizeof(struct spw_layout_buffer), lower, upper, size_bytes, .alignment_bytes = 1,
        .gaps = problem->gaps[number]};
    return &problem->buffers[number];
}

static int64_t draw_time(uint64_t *seed, int64_t first, int64_t last)
{
    return first + (int64_t)random_below(seed, last - first + 1);
}

static void draw_gaps(struct layout_case *problem, size_t number, uint64_t *seed, bool windows)
{
    struct spw_layout_buffer *buffer = &problem->buffers[number];
    int64_t until = buffer->upper;

    while (buffer->gap_count < MAX_CASE_GAPS && until > buffer->lower && random_below(seed, 2)) {
        struct spw_layout_gap *gap = &problem->gaps[number][buffer->gap_count++];

        *gap = (struct spw_layout_gap){.lower = draw_time(seed, buffer->lower, until - 1)};
        gap->upper = draw_time(seed, gap->lower + 1, until);
        until = gap->lower;
        if (windows) {
            gap->held_from_bytes = random_below(seed, buffer->size_bytes + 1);
            gap->held_to_bytes =
                draw_time(seed, (int64_t)gap->held_from_bytes, (int64_t)buffer->size_bytes);
        }
    }
}

static bool clashes_with_fixed(const struct layout_case *problem,
                               const struct spw_layout_buffer *buffer, uint64_t offset)
{
    for (const struct spw_layout_buffer *other = problem->buffers; other != buffer; other++)
        if (other->offset_kind == SPW_OFFSET_FIXED &&
            model_overlap(buffer, offset, other, other->offset_bytes))
            return true;
    return false;
}

/* The buffer could lie at `offset`, whatever this gives it. */
static void draw_features(struct layout_case *problem, size_t number, uint64_t *seed,
                          unsigned features, uint64_t offset)
{
    struct spw_layout_buffer *buffer = &problem->buffers[number];

    if (features & WITH_ALIGNMENTS)
        buffer->alignment_bytes *=
            spw_gcd(offset / buffer->alignment_bytes, 1 + random_below(seed, 4));
    if (features & (WITH_GAPS | WITH_WINDOWS))
        draw_gaps(problem, number, seed, features & WITH_WINDOWS);
    if (features & WITH_FIXED && !random_below(seed, 4) &&
        !clashes_with_fixed(problem, buffer, offset)) {
        buffer->offset_kind = SPW_OFFSET_FIXED;
        buffer->offset_bytes = offset;
    } else if (features & WITH_HINTS && random_below(seed, 2)) {
        buffer->offset_kind = SPW_OFFSET_HINT;
        buffer->offset_bytes = random_below(seed, offset + 2);
    }
}

void case_draw(struct layout_case *problem, uint64_t *seed, size_t count, int64_t times,
               uint64_t most_bytes, unsigned features)
{
    uint64_t alignment = features & WITH_ONE_ALIGNMENT ? 2 + random_below(seed, 2) : 1;

    problem->count = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t lower = draw_time(seed, 0, times - 1);
        int64_t upper = draw_time(seed, lower + (random_below(seed, 30) > 0), times);
        uint64_t size_bytes = random_below(seed, 30) ? 1 + random_below(seed, most_bytes) : 0;

        case_add(problem, lower, upper, size_bytes)->alignment_bytes = alignment;
        draw_features(problem, i, seed, features,
                      spw_round_down(random_below(seed, 3 * most_bytes), alignment));
    }
}

static void add_tile(struct layout_case *problem, int64_t lower, int64_t upper, uint64_t from,
                     uint64_t to)
{
    case_add(problem, lower, upper, to - from);
    problem->offsets[problem->count - 1] = from;
}

static void cut_tile(struct layout_case *problem, size_t number, uint64_t *seed)
{
    struct spw_layout_buffer tile = problem->buffers[number];
    int64_t from = (int64_t)problem->offsets[number], to = from + (int64_t)tile.size_bytes;

    if (tile.upper - tile.lower < 3 || tile.size_bytes < 3)
        return;
    int64_t early = draw_time(seed, tile.lower + 1, tile.upper - 2);
    int64_t late = draw_time(seed, early + 1, tile.upper - 1);
    int64_t low = draw_time(seed, from + 1, to - 2), high = draw_time(seed, low + 1, to - 1);
    struct spw_layout_buffer *kept = &problem->buffers[number];

    switch (random_below(seed, 3)) {
    case 0:
        kept->upper = late;
        add_tile(problem, late, tile.upper, from, to);
        break;
    case 1:
        kept->size_bytes = low - from;
        add_tile(problem, tile.lower, tile.upper, low, to);
        break;
    default:
        kept->upper = late;
        kept->size_bytes = low - from;
        add_tile(problem, late, tile.upper, from, high);
        add_tile(problem, early, tile.upper, high, to);
        add_tile(problem, tile.lower, early, low, to);
        add_tile(problem, early, late, low, high);
    }
}

void case_tile(struct layout_case *problem, uint64_t *seed, size_t count, uint64_t height_bytes,
               unsigned features)
{
    problem->count = 0;
    add_tile(problem, 0, 1 << 20, 0, height_bytes);
    while (problem->count < count)
        cut_tile(problem, random_below(seed, problem->count), seed);
    for (size_t i = 0; i < problem->count; i++) {
        struct spw_layout_buffer *buffer = &problem->buffers[i];

        if (features & WITH_ONE_ALIGNMENT) {
            buffer->alignment_bytes = 4;
            buffer->size_bytes = 4 * buffer->size_bytes - random_below(seed, 4);
            problem->offsets[i] *= 4;
        }
        draw_features(problem, i, seed, features, problem->offsets[i]);
    }
}

void case_read(struct layout_case *problem, const char *name)
{
    char path[PATH_MAX], line[200];

    snprintf(line, sizeof line, "layouts/%s.csv", name);
    shared_data_path(line, path);
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    assert_non_null(fgets(line, sizeof line, file));
    for (problem->count = 0; fgets(line, sizeof line, file);) {
        char *cell = line + strcspn(line, ",");
        int64_t lower = strtoll(cell + 1, &cell, 10), upper = strtoll(cell + 1, &cell, 10);

        case_add(problem, lower, upper, strtoull(cell + 1, NULL, 10));
    }
    fclose(file);
}

spw_layout *case_declare(const struct layout_case *problem)
{
    spw_layout *layout;

    assert_ok(spw_layout_create(&layout));
    for (size_t i = 0; i < problem->count; i++)
        assert_ok(spw_layout_add_buffer(layout, &problem->buffers[i]));
    return layout;
}

int case_solve(struct layout_case *problem, struct spw_layout_goal goal,
               struct spw_layout_result *result)
{
    spw_layout *layout = case_declare(problem);

    goal.struct_size = sizeof goal;
    *result = (struct spw_layout_result){sizeof *result, .height_bytes = UINT64_MAX};
    int status = spw_layout_solve(layout, &goal, problem->offsets, result);
    if (result->height_bytes == UINT64_MAX)
        fail_now("no layout was written: %s", spw_last_error());
    assert_int_equal(result->height_bytes, model_height(problem));
    assert_true(result->lower_bound_bytes <= result->proved_bound_bytes);
    assert_true(result->proved_bound_bytes <= result->height_bytes);
    spw_layout_destroy(layout);
    return status;
}
