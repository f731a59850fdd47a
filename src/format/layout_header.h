/* The header row of a layout problem, which says where each column is. */
#ifndef SPW_FORMAT_LAYOUT_HEADER_H
#define SPW_FORMAT_LAYOUT_HEADER_H

#include "format/csv.h"

enum spw_column {
    SPW_COLUMN_ID,
    SPW_COLUMN_LOWER,
    SPW_COLUMN_UPPER,
    SPW_COLUMN_SIZE,
    SPW_REQUIRED_COLUMNS,
    SPW_COLUMN_ALIGNMENT = SPW_REQUIRED_COLUMNS,
    SPW_COLUMN_OFFSET,
    SPW_COLUMN_HINT,
    SPW_COLUMN_GAPS,
    SPW_COLUMNS
};

/* Is told of what a reader passes over or doubts, as "PATH:LINE: what". */
struct spw_notices {
    void (*log)(void *context, const char *message);
    void *context;
};

/* Passes on the error message as a notice about that line. */
void spw_notify(struct spw_notices notices, const struct spw_lines *lines, uint64_t line_number);

struct spw_layout_header {
    const char *names[SPW_COLUMNS]; /* the spelling that the file uses, or NULL if it has none */
    size_t cells[SPW_COLUMNS];
    size_t cell_count, padded_cell_count; /* without and with the empty ones at its end */
    bool has_inclusive_ends;
};

/* Reads rows up to the header. An error starts with "PATH:LINE: ". */
int spw_layout_header_read(struct spw_csv *csv, struct spw_notices notices,
                           struct spw_layout_header *header);

/* Whether a comment holds names of columns and nothing else, which is how NumPy writes a header. */
bool spw_layout_header_is_in(const char *comment);

#endif
