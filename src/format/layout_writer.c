#include "format/layout_writer.h"

#include <inttypes.h>

#include "format/csv.h"

/* Several times as fast as fprintf(), which would take longer than a large problem's reading. */
static void write_number(FILE *stream, bool is_negative, uint64_t magnitude)
{
    char text[sizeof ",-18446744073709551615"], *end = text + sizeof text, *start = end;

    do
        *--start = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (is_negative)
        *--start = '-';
    *--start = ',';
    fwrite_unlocked(start, 1, (size_t)(end - start), stream);
}

static void write_time(FILE *stream, int64_t time)
{
    write_number(stream, time < 0, time < 0 ? 0 - (uint64_t)time : (uint64_t)time);
}

static void write_gaps(FILE *stream, const struct spw_buffer_list *list, size_t index)
{
    size_t count;
    const struct spw_layout_gap *gaps = spw_buffer_list_gaps(list, index, &count);

    putc_unlocked(',', stream);
    for (size_t i = 0; i < count; i++) {
        fprintf(stream, "%s%" PRId64 "-%" PRId64, i ? " " : "", gaps[i].lower, gaps[i].upper);
        if (gaps[i].held_to_bytes)
            fprintf(stream, "@%" PRIu64 ":%" PRIu64, gaps[i].held_from_bytes,
                    gaps[i].held_to_bytes);
    }
}

void spw_layout_write_csv(FILE *stream, const struct spw_buffer_list *list,
                          const uint64_t *offsets_bytes)
{
    bool has_alignments = false, has_gaps = list->gaps.count;

    for (size_t i = 0; i < list->buffers.count; i++)
        has_alignments |= list->buffers.items[i].alignment_bytes > 1;
    fprintf(stream, "id,lower,upper,size,offset%s%s\n", has_alignments ? ",alignment" : "",
            has_gaps ? ",gaps" : "");

    for (size_t i = 0; i < list->buffers.count && !ferror_unlocked(stream); i++) {
        const struct spw_listed_buffer *buffer = &list->buffers.items[i];

        spw_csv_write_cell(stream, spw_buffer_list_id(list, i));
        write_time(stream, buffer->lower);
        write_time(stream, buffer->upper);
        write_number(stream, false, buffer->size_bytes);
        write_number(stream, false, offsets_bytes[i]);
        if (has_alignments)
            write_number(stream, false, buffer->alignment_bytes);
        if (has_gaps)
            write_gaps(stream, list, i);
        putc_unlocked('\n', stream);
    }
}
