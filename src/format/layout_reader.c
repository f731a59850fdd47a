#include "format/layout_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/name_index.h"
#include "base/text.h"
#include "format/csv_number.h"

#define GAP_FORM "write LOWER-UPPER or LOWER-UPPER@FROM:TO, with spaces between gaps"

enum { NO_HINT = -1 };

/* Of columns, as a spreadsheet would add them up. They may wrap around. */
struct totals {
    uint64_t lower, upper, size_bytes;
};

struct reader {
    struct spw_buffer_list *list;
    struct spw_notices notices;
    struct spw_csv csv;
    struct spw_layout_header header;
    struct spw_name_index by_id;
    SPW_ARRAY(struct spw_layout_gap) gaps; /* of the current row */

    /* For each buffer. */
    SPW_ARRAY(uint32_t) line_numbers;
    SPW_ARRAY(uint64_t) fixed_offsets;

    struct totals totals; /* of the rows so far */
    bool has_doubted_comment;
};

static char *cell_of(const struct reader *reader, enum spw_column column)
{
    return spw_csv_cell(&reader->csv, reader->header.cells[column]);
}

/* Besides an empty cell, it knows what R, pandas and databases write for a missing value. */
static bool is_given(const struct reader *reader, enum spw_column column)
{
    static const char *const missing[] = {"", "NA", "N/A", "NaN", "null", "None", NULL};

    return reader->header.names[column] &&
           spw_find_word(spw_trim(cell_of(reader, column)), missing) < 0;
}

static int fail_cell(const struct reader *reader, enum spw_column column)
{
    return spw_fail(-EINVAL, "%s is %s, but %s", reader->header.names[column],
                    SPW_QUOTE(cell_of(reader, column)), spw_last_error());
}

static int read_integer(const struct reader *reader, enum spw_column column, int64_t *value)
{
    const char *text = spw_trim(cell_of(reader, column));

    if (!*text)
        return spw_fail(-EINVAL, "%s is empty", reader->header.names[column]);
    return spw_csv_parse_integer(text, value) ? fail_cell(reader, column) : 0;
}

static int read_bytes(const struct reader *reader, enum spw_column column, uint64_t *bytes)
{
    int64_t value;
    int status = read_integer(reader, column, &value);

    if (status)
        return status;
    if (value < 0) {
        spw_set_error("it cannot be negative");
        return fail_cell(reader, column);
    }
    *bytes = (uint64_t)value;
    return 0;
}

/* Checks the two ends of a lifetime or a gap, and makes the second exclusive. */
static int close_interval(const struct reader *reader, int64_t lower, int64_t *upper)
{
    const char *const *names = reader->header.names;
    int64_t written = *upper;

    if (reader->header.has_inclusive_ends && __builtin_add_overflow(written, 1, upper))
        return spw_fail(-EINVAL, "the time after the inclusive end overflows 64 bits");
    if (*upper < lower)
        return spw_fail(-EINVAL, "the times are reversed: %s is %" PRId64 " and %s is %" PRId64,
                        names[SPW_COLUMN_LOWER], lower, names[SPW_COLUMN_UPPER], written);
    return 0;
}

/* Ends `text` at the first `mark` and gives what follows it, or NULL if there is none. */
static char *split_at(char *text, char mark)
{
    char *found = strchr(text, mark);

    if (found)
        *found++ = '\0';
    return found;
}

static int parse_gap(const struct reader *reader, char *text, struct spw_layout_gap *gap)
{
    char *from = split_at(text, '@'), *to = from ? split_at(from, ':') : NULL;
    char *upper = *text ? split_at(text + 1, '-') : NULL; /* the first may be a sign */

    if (!upper || (from && !to))
        return spw_fail(-EINVAL, GAP_FORM);
    if (spw_csv_parse_integer(text, &gap->lower) || spw_csv_parse_integer(upper, &gap->upper))
        return spw_fail(-EINVAL, "a time is wrong (%s); " GAP_FORM, spw_last_error());
    if (from && (spw_csv_parse_natural(from, &gap->held_from_bytes) ||
                 spw_csv_parse_natural(to, &gap->held_to_bytes)))
        return spw_fail(-EINVAL, "an end of its window is wrong (%s); " GAP_FORM, spw_last_error());
    return close_interval(reader, gap->lower, &gap->upper);
}

static int read_gaps(struct reader *reader, struct spw_layout_buffer *info)
{
    reader->gaps.count = 0;
    for (char *next = spw_skip_blanks(cell_of(reader, SPW_COLUMN_GAPS)); *next;) {
        char *text = next, *end = text;
        struct spw_layout_gap gap = {0};

        while (*end && !spw_blank_bytes(end))
            end++;
        next = spw_skip_blanks(end);
        *end = '\0';

        struct spw_phrase written = spw_quote(text);
        if (parse_gap(reader, text, &gap))
            return spw_fail(-EINVAL, "gap %s: %s", written.text, spw_last_error());
        if (SPW_ARRAY_PUSH(&reader->gaps, gap))
            return -ENOMEM;
    }
    info->gaps = reader->gaps.items;
    info->gap_count = reader->gaps.count;
    return 0;
}

static int read_offset(const struct reader *reader, struct spw_layout_buffer *info)
{
    int64_t hint = NO_HINT;
    int status =
        is_given(reader, SPW_COLUMN_HINT) ? read_integer(reader, SPW_COLUMN_HINT, &hint) : 0;

    if (!status && hint != NO_HINT) {
        info->offset_kind = SPW_OFFSET_HINT;
        status = read_bytes(reader, SPW_COLUMN_HINT, &info->offset_bytes);
    }
    if (!status && is_given(reader, SPW_COLUMN_OFFSET)) {
        info->offset_kind = SPW_OFFSET_FIXED;
        status = read_bytes(reader, SPW_COLUMN_OFFSET, &info->offset_bytes);
    }
    return status;
}

static int read_buffer(struct reader *reader, struct spw_layout_buffer *info)
{
    if (read_integer(reader, SPW_COLUMN_LOWER, &info->lower) ||
        read_integer(reader, SPW_COLUMN_UPPER, &info->upper) ||
        close_interval(reader, info->lower, &info->upper) ||
        read_bytes(reader, SPW_COLUMN_SIZE, &info->size_bytes) || read_offset(reader, info))
        return -EINVAL;
    if (is_given(reader, SPW_COLUMN_ALIGNMENT)) {
        if (read_bytes(reader, SPW_COLUMN_ALIGNMENT, &info->alignment_bytes))
            return -EINVAL;
        if (!info->alignment_bytes)
            return spw_fail(-EINVAL, "alignment is 0; for none, write 1 or leave it empty");
    }
    return is_given(reader, SPW_COLUMN_GAPS) ? read_gaps(reader, info) : 0;
}

/* 0 unless the cell has nothing else. */
static size_t digits_in(const char *cell)
{
    size_t count = strspn(cell, "0123456789");

    return cell[count] ? 0 : count;
}

static bool may_end_empty(const struct spw_layout_header *header)
{
    for (enum spw_column column = 0; column < SPW_REQUIRED_COLUMNS; column++)
        if (header->cells[column] == header->cell_count - 1)
            return false;
    return true;
}

/* "4,096" pushes the later cells along. If the last is empty, only a spare comma shows that. */
static int check_thousands(const struct reader *reader)
{
    const struct spw_csv *csv = &reader->csv;

    if (csv->separator != ',' || csv->starts.count <= reader->header.padded_cell_count ||
        !may_end_empty(&reader->header))
        return 0;
    for (size_t cell = 1; cell < csv->filled_cells; cell++) {
        const char *left = spw_csv_cell(csv, cell - 1), *right = spw_csv_cell(csv, cell);

        if (digits_in(left) && digits_in(left) <= 3 && digits_in(right) == 3)
            return spw_fail(-EINVAL,
                            "the row has more commas than the header, so %s,%s may be one number; "
                            "write numbers without separators, or remove the commas at the end",
                            left, right);
    }
    return 0;
}

/* A short row is refused too, because the cell that it lacks need not be its last. */
static int check_cell_count(const struct reader *reader)
{
    const struct spw_csv *csv = &reader->csv;
    size_t expected = reader->header.cell_count;

    if (csv->filled_cells > expected)
        return spw_fail(-EINVAL,
                        "the row has %zu cells, but the header has %zu; put quotes around an id "
                        "that holds %s, and write numbers without separators",
                        csv->filled_cells, expected, SPW_QUOTE(((char[]){csv->separator, '\0'})));
    if (csv->starts.count < expected)
        return spw_fail(-EINVAL, "the row has %s, but the header has %zu",
                        SPW_COUNTED(csv->starts.count, "cell"), expected);
    return check_thousands(reader);
}

static const char *id_of(const void *list, uint32_t index)
{
    return spw_buffer_list_id(list, index);
}

/*
 * Refuses a row that is called a total and adds up every column. One that adds up only the sizes
 * may well be a buffer, and so may one with an offset, which our own output has.
 */
static int check_totals(struct reader *reader, const char *id, const struct spw_layout_buffer *info)
{
    static const char *const names[] = {"total", "totals", "sum", "grand total", NULL};
    struct totals above = reader->totals;
    struct totals row = {(uint64_t)info->lower,
                         (uint64_t)info->upper - reader->header.has_inclusive_ends,
                         info->size_bytes};

    reader->totals = (struct totals){above.lower + row.lower, above.upper + row.upper,
                                     above.size_bytes + row.size_bytes};
    if (row.size_bytes != above.size_bytes || spw_find_word(id, names) < 0)
        return 0;
    if (row.lower == above.lower && row.upper == above.upper && reader->list->buffers.count > 1 &&
        info->offset_kind == SPW_OFFSET_FREE)
        return spw_fail(-EINVAL,
                        "it is a row of totals; remove it, or rename it if it is a buffer");
    spw_set_error("%s is read as a buffer, but looks like a row of totals; if it is, remove it",
                  SPW_QUOTE(id));
    spw_notify(reader->notices, reader->csv.lines, reader->csv.line_number);
    return 0;
}

/* "#2" is a number, and no row that someone has commented out. */
static bool looks_like_comment(const struct spw_csv *csv)
{
    const char *first = spw_csv_cell(csv, 0);

    return *first == '#' && !digits_in(first + 1);
}

/* Once for a file. */
static void doubt_comment(struct reader *reader)
{
    if (!looks_like_comment(&reader->csv) || reader->has_doubted_comment)
        return;
    reader->has_doubted_comment = true;
    spw_set_error("a row that starts with '#', as %s does, is read as a buffer; to leave one out, "
                  "remove it",
                  SPW_QUOTE(spw_csv_cell(&reader->csv, 0)));
    spw_notify(reader->notices, reader->csv.lines, reader->csv.line_number);
}

static int read_row(struct reader *reader)
{
    struct spw_layout_buffer info = {.struct_size = sizeof info};
    uint32_t index = (uint32_t)reader->list->buffers.count, earlier;

    int status = check_cell_count(reader);
    if (status)
        return status;
    const char *id = spw_csv_unguard(cell_of(reader, SPW_COLUMN_ID));
    if (!*id)
        return spw_fail(-EINVAL, "%s is empty", reader->header.names[SPW_COLUMN_ID]);
    if (spw_name_index_find(&reader->by_id, id, id_of, reader->list, &earlier))
        return spw_fail(-EINVAL, "duplicate id %s, which line %" PRIu32 " has too", SPW_QUOTE(id),
                        reader->line_numbers.items[earlier]);
    status = read_buffer(reader, &info);
    if (!status)
        status = check_totals(reader, id, &info);
    if (!status)
        status = spw_buffer_list_add(reader->list, id, &info);
    if (status)
        return spw_fail(status, "id %s: %s", SPW_QUOTE(id), spw_last_error());
    doubt_comment(reader);

    bool is_fixed = info.offset_kind == SPW_OFFSET_FIXED;
    if (SPW_ARRAY_PUSH(&reader->line_numbers, (uint32_t)reader->csv.line_number) ||
        SPW_ARRAY_PUSH(&reader->fixed_offsets, is_fixed ? info.offset_bytes : SPW_NO_OFFSET) ||
        !spw_name_index_reserve(&reader->by_id))
        return -ENOMEM;
    spw_name_index_add(&reader->by_id, id, index);
    return 0;
}

/* An id may start with '#' as well, but then more cells follow. */
static bool is_comment(const struct spw_csv *csv)
{
    return csv->filled_cells == 1 && *spw_csv_cell(csv, 0) == '#';
}

static int read_rows(struct reader *reader)
{
    for (;;) {
        int status = spw_csv_next(&reader->csv);

        if (status || !reader->csv.filled_cells)
            return status;
        status = is_comment(&reader->csv) ? 0 : read_row(reader);
        if (status == -EINVAL && looks_like_comment(&reader->csv))
            spw_set_error("%s; a comment below the header cannot hold %s", spw_last_error(),
                          SPW_QUOTE(((char[]){reader->csv.separator, '\0'})));
        if (status) {
            spw_lines_blame(reader->csv.lines, reader->csv.line_number);
            return status;
        }
    }
}

static int check_fixed_offsets(const struct reader *reader)
{
    const struct spw_buffer_list *list = reader->list;
    const uint64_t *offsets = reader->fixed_offsets.items;
    size_t culprits[2];

    int status = spw_layout_verify(list->layout, offsets, culprits);
    if (status != -EINVAL)
        return status;
    size_t first = culprits[0], second = culprits[1];
    if (first == second)
        spw_set_error("id %s: %s", SPW_QUOTE(spw_buffer_list_id(list, first)), spw_last_error());
    else
        spw_set_error("id %s, fixed at offset %" PRIu64 ", overlaps id %s of line %" PRIu32
                      ", fixed at offset %" PRIu64,
                      SPW_QUOTE(spw_buffer_list_id(list, second)), offsets[second],
                      SPW_QUOTE(spw_buffer_list_id(list, first)), reader->line_numbers.items[first],
                      offsets[first]);
    spw_lines_blame(reader->csv.lines, reader->line_numbers.items[second]);
    return status;
}

int spw_layout_read_csv(struct spw_lines *lines, struct spw_notices notices,
                        struct spw_buffer_list *list)
{
    struct reader reader = {.list = list, .notices = notices, .csv = {.lines = lines}};
    int status = spw_layout_header_read(&reader.csv, notices, &reader.header);

    if (!status)
        status = read_rows(&reader);
    spw_name_index_free(&reader.by_id);
    if (!status && list->fixed_count)
        status = check_fixed_offsets(&reader);
    spw_csv_free(&reader.csv);
    free(reader.gaps.items);
    free(reader.line_numbers.items);
    free(reader.fixed_offsets.items);
    return status;
}
