/* Rows and cells of CSV, as spreadsheets and scripts save it. */
#ifndef SPW_FORMAT_CSV_H
#define SPW_FORMAT_CSV_H

#include <stdio.h>

#include "base/array.h"
#include "base/lines.h"
#include "base/numbers.h"

#define SPW_CSV_MAX_ROW_BYTES (16 * SPW_MIB)
#define SPW_CSV_MAX_LINES (1u << 25)
#define SPW_CSV_MAX_CELLS (1u << 16) /* in a row; four times what a spreadsheet has */

/* Set `lines` and zero the rest. */
struct spw_csv {
    struct spw_lines *lines;
    bool keeps_separator; /* until this is set, each row is split by what it seems to use */
    char separator;

    /* Of the latest row. */
    uint64_t line_number; /* where it starts */
    size_t filled_cells;  /* up to the last that is not empty; 0 after the last row */
    SPW_ARRAY(uint32_t) starts;
    SPW_ARRAY(char) text;
};

void spw_csv_free(struct spw_csv *csv);

/*
 * Reads the next row that has something in it. Cells lose their quotes, and the white space
 * outside those. An error starts with "PATH:LINE: ".
 */
int spw_csv_next(struct spw_csv *csv);

/* `column` is less than `csv->starts.count`. The caller may change the text. */
static inline char *spw_csv_cell(const struct spw_csv *csv, size_t column)
{
    return csv->text.items + csv->starts.items[column];
}

/*
 * Writes one cell of a row that has commas, in quotes if it would not read back without. Text that
 * a spreadsheet would run as a formula gets an apostrophe in front, as a guard.
 */
void spw_csv_write_cell(FILE *stream, const char *text);

/* The text of a cell without that guard. */
const char *spw_csv_unguard(const char *cell);

#endif
