#include "layout/buffers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

static int check_limits(const struct spw_buffers *buffers, const struct spw_declared_buffer *buffer,
                        uint64_t gap_count)
{
    uint64_t fixed_bytes = buffer->offset_kind == SPW_OFFSET_FIXED ? buffer->offset_bytes : 0;

    if (buffers->list.count == SPW_MAX_BUFFERS)
        return spw_fail(-EINVAL, "a layout has at most %u buffers", SPW_MAX_BUFFERS);
    if (gap_count > SPW_MAX_GAPS - buffers->gap_count)
        return spw_fail(-EINVAL, "a layout has at most %u gaps", SPW_MAX_GAPS);
    fixed_bytes = spw_max(fixed_bytes, buffers->highest_fixed_bytes);
    if (spw_max(spw_max(buffer->size_bytes, buffer->alignment_bytes), fixed_bytes) >
            SPW_MAX_HEIGHT_BYTES ||
        buffers->padded_bytes + buffer->size_bytes + (buffer->alignment_bytes - 1) >
            SPW_MAX_HEIGHT_BYTES - fixed_bytes)
        return spw_fail(-EINVAL, "the sizes, the alignments and the highest fixed offset add up to "
                                 "more than 2^62 bytes, so offsets could overflow");
    return 0;
}

static int check_buffer(const struct spw_layout_buffer *info)
{
    if (info->lower > info->upper)
        return spw_fail(-EINVAL,
                        "the lifetime [%" PRId64 ", %" PRId64 ") is reversed: it ends before it "
                        "starts",
                        info->lower, info->upper);
    if (info->offset_kind > SPW_OFFSET_HINT)
        return spw_fail(-EINVAL, "%" PRIu64 " is no kind of offset", info->offset_kind);
    if (info->offset_kind == SPW_OFFSET_FREE && info->offset_bytes)
        return spw_fail(-EINVAL, "offset_bytes is set, but offset_kind does not say what it means");
    if (info->offset_kind == SPW_OFFSET_FIXED && info->alignment_bytes &&
        info->offset_bytes % info->alignment_bytes)
        return spw_fail(-EINVAL,
                        "the fixed offset %" PRIu64 " is not a multiple of the alignment %" PRIu64,
                        info->offset_bytes, info->alignment_bytes);
    if (info->offset_kind == SPW_OFFSET_HINT && info->offset_bytes > SPW_MAX_HEIGHT_BYTES)
        return spw_fail(-EINVAL, "the hint is above 2^62 bytes, so offsets could overflow");
    if (info->gap_count && !info->gaps)
        return spw_fail(-EINVAL, "gap_count is %" PRIu64 ", but gaps is NULL", info->gap_count);
    return 0;
}

/* Gaps come in order of time, and `since` is where the one before ended. */
static int check_gap(const struct spw_layout_gap *gap, const struct spw_declared_buffer *buffer,
                     int64_t since)
{
    const char *fault = NULL;

    if (gap->lower > gap->upper)
        fault = "is reversed";
    else if (gap->lower < buffer->lower || gap->upper > buffer->upper)
        fault = "is not inside the buffer's lifetime";
    else if (gap->lower < since && gap->lower < gap->upper)
        fault = "overlaps another";
    else if (gap->held_from_bytes > gap->held_to_bytes)
        fault = "holds a reversed range of bytes";
    else if (gap->held_to_bytes > buffer->size_bytes)
        fault = "holds bytes past the buffer's size";
    if (!fault)
        return 0;
    return spw_fail(-EINVAL, "the gap [%" PRId64 ", %" PRId64 ") %s", gap->lower, gap->upper,
                    fault);
}

int spw_gaps_by_time(const void *left, const void *right)
{
    const struct spw_layout_gap *a = left, *b = right;

    return (a->lower > b->lower) - (a->lower < b->lower);
}

/* Writes behind the last holding, where room is reserved; the caller counts them in. */
static void hold(struct spw_buffers *buffers, struct spw_declared_buffer *buffer, int64_t lower,
                 int64_t upper, uint64_t from_bytes, uint64_t to_bytes)
{
    if (lower < upper && from_bytes < to_bytes)
        buffers->holdings.items[buffers->holdings.count + buffer->holding_count++] =
            (struct spw_holding){lower, upper, from_bytes, to_bytes, (uint32_t)buffers->list.count};
}

static int hold_around_gaps(struct spw_buffers *buffers, struct spw_declared_buffer *buffer,
                            const struct spw_layout_gap *given, size_t count)
{
    struct spw_layout_gap *gaps = NULL;
    int64_t since = buffer->lower;
    int status = 0;

    if (count) {
        gaps = spw_allocate(count, sizeof *gaps);
        if (!gaps)
            return -ENOMEM;
        memcpy(gaps, given, count * sizeof *gaps);
        qsort(gaps, count, sizeof *gaps, spw_gaps_by_time);
    }
    for (size_t i = 0; !status && i < count; i++) {
        const struct spw_layout_gap *gap = &gaps[i];

        status = check_gap(gap, buffer, since);
        if (status || gap->lower == gap->upper)
            continue;
        hold(buffers, buffer, since, gap->lower, 0, buffer->size_bytes);
        hold(buffers, buffer, gap->lower, gap->upper, gap->held_from_bytes, gap->held_to_bytes);
        since = gap->upper;
    }
    hold(buffers, buffer, since, buffer->upper, 0, buffer->size_bytes);
    free(gaps);
    return status;
}

int spw_buffers_add(struct spw_buffers *buffers, const struct spw_layout_buffer *info)
{
    struct spw_declared_buffer buffer = {
        .lower = info->lower,
        .upper = info->upper,
        .size_bytes = info->size_bytes,
        .alignment_bytes = spw_max(info->alignment_bytes, 1),
        .offset_bytes = info->offset_bytes,
        .offset_kind = (enum spw_offset_kind)info->offset_kind,
    };
    int status = check_buffer(info);

    if (!status)
        status = check_limits(buffers, &buffer, info->gap_count);
    if (status)
        return status;
    if (!SPW_ARRAY_RESERVE(&buffers->list, 1) ||
        !SPW_ARRAY_RESERVE(&buffers->holdings, 2 * info->gap_count + 1))
        return -ENOMEM;
    status = hold_around_gaps(buffers, &buffer, info->gaps, info->gap_count);
    if (status)
        return status;

    buffers->list.items[buffers->list.count++] = buffer;
    buffers->holdings.count += buffer.holding_count;
    buffers->gap_count += info->gap_count;
    buffers->padded_bytes += buffer.size_bytes + (buffer.alignment_bytes - 1);
    if (buffer.offset_kind == SPW_OFFSET_FIXED)
        buffers->highest_fixed_bytes = spw_max(buffers->highest_fixed_bytes, buffer.offset_bytes);
    return 0;
}

void spw_buffers_free(struct spw_buffers *buffers)
{
    free(buffers->list.items);
    free(buffers->holdings.items);
}

uint64_t spw_buffers_height(const struct spw_buffers *buffers, const uint64_t *offsets)
{
    uint64_t height_bytes = 0;

    for (size_t i = 0; i < buffers->list.count; i++)
        if (buffers->list.items[i].holding_count)
            height_bytes = spw_max(height_bytes, offsets[i] + buffers->list.items[i].size_bytes);
    return height_bytes;
}
