#include "layout/cases.h"

struct held {
    uint64_t from, to;
};

static struct held held_at(const struct spw_layout_buffer *buffer, int64_t time)
{
    if (time < buffer->lower || time >= buffer->upper)
        return (struct held){0, 0};
    for (size_t i = 0; i < buffer->gap_count; i++)
        if (buffer->gaps[i].lower <= time && time < buffer->gaps[i].upper)
            return (struct held){buffer->gaps[i].held_from_bytes, buffer->gaps[i].held_to_bytes};
    return (struct held){0, buffer->size_bytes};
}

/* What a buffer holds changes only at these times. */
static int64_t change_time(const struct spw_layout_buffer *buffer, size_t change)
{
    if (!change)
        return buffer->lower;
    return change % 2 ? buffer->gaps[change / 2].lower : buffer->gaps[change / 2 - 1].upper;
}

static bool overlap_at_a_change(const struct spw_layout_buffer *a, uint64_t a_offset,
                                const struct spw_layout_buffer *b, uint64_t b_offset)
{
    for (size_t change = 0; change <= 2 * a->gap_count; change++) {
        struct held x = held_at(a, change_time(a, change)), y = held_at(b, change_time(a, change));

        if (spw_max(a_offset + x.from, b_offset + y.from) <
            spw_min(a_offset + x.to, b_offset + y.to))
            return true;
    }
    return false;
}

bool model_overlap(const struct spw_layout_buffer *a, uint64_t a_offset,
                   const struct spw_layout_buffer *b, uint64_t b_offset)
{
    return a->lower < b->upper && b->lower < a->upper &&
           (overlap_at_a_change(a, a_offset, b, b_offset) ||
            overlap_at_a_change(b, b_offset, a, a_offset));
}

bool model_holds_nothing(const struct spw_layout_buffer *buffer)
{
    return !model_overlap(buffer, 0, buffer, 0);
}

uint64_t model_height(const struct layout_case *problem)
{
    uint64_t height_bytes = 0;

    for (size_t i = 0; i < problem->count; i++) {
        const struct spw_layout_buffer *buffer = &problem->buffers[i];
        uint64_t offset = problem->offsets[i];

        assert_int_equal(offset % buffer->alignment_bytes, 0);
        if (buffer->offset_kind == SPW_OFFSET_FIXED)
            assert_int_equal(offset, buffer->offset_bytes);
        if (!model_holds_nothing(buffer))
            height_bytes = spw_max(height_bytes, offset + buffer->size_bytes);
        for (size_t k = 0; k < i; k++)
            if (model_overlap(buffer, offset, &problem->buffers[k], problem->offsets[k]))
                fail_now("buffers %zu and %zu overlap", k, i);
    }
    return height_bytes;
}

uint64_t model_peak(const struct layout_case *problem)
{
    uint64_t peak_bytes = 0;

    for (int64_t time = 0, end = 1; time < end; time++) {
        uint64_t live_bytes = 0;

        for (size_t i = 0; i < problem->count; i++) {
            struct held held = held_at(&problem->buffers[i], time);

            live_bytes += held.to - held.from;
            end = problem->buffers[i].upper > end ? problem->buffers[i].upper : end;
        }
        peak_bytes = spw_max(peak_bytes, live_bytes);
    }
    return peak_bytes;
}

/* Tries every offset for buffer `next` and all after it. */
static bool fits_from(struct layout_case *problem, size_t next, uint64_t capacity_bytes)
{
    if (next == problem->count)
        return true;
    const struct spw_layout_buffer *buffer = &problem->buffers[next];
    bool is_fixed = buffer->offset_kind == SPW_OFFSET_FIXED;
    uint64_t *offset = &problem->offsets[next];

    *offset = is_fixed ? buffer->offset_bytes : 0;
    if (model_holds_nothing(buffer))
        return fits_from(problem, next + 1, capacity_bytes);
    for (; *offset + buffer->size_bytes <= capacity_bytes; *offset += buffer->alignment_bytes) {
        size_t other = 0;

        while (other < next &&
               !model_overlap(buffer, *offset, &problem->buffers[other], problem->offsets[other]))
            other++;
        if (other == next && fits_from(problem, next + 1, capacity_bytes))
            return true;
        if (is_fixed)
            break;
    }
    return false;
}

uint64_t model_lowest_height(struct layout_case *problem)
{
    uint64_t height_bytes = model_peak(problem);

    for (size_t i = 0; i < problem->count; i++)
        if (problem->buffers[i].offset_kind == SPW_OFFSET_FIXED &&
            !model_holds_nothing(&problem->buffers[i]))
            height_bytes = spw_max(height_bytes, problem->buffers[i].offset_bytes +
                                                     problem->buffers[i].size_bytes);
    while (!fits_from(problem, 0, height_bytes))
        height_bytes++;
    return height_bytes;
}
