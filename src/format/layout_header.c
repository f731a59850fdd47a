#include "format/layout_header.h"

#include <string.h>

#include "base/error.h"
#include "base/suggest.h"
#include "base/text.h"
#include "spillway.h"

#define PLAIN_HEADER "id,lower,upper,size"
#define INCLUSIVE_NAME "end"

enum {
    MAX_TITLE_ROWS = 20,
    MAX_COLUMN_NOTICES = 10,
    NAMES_IN_A_HEADER = 2 /* one alone may be a title, or a buffer's id */
};

/* The first of them are in the order of enum spw_column. */
static const struct spelling {
    const char *name;
    enum spw_column column;
} spellings[] = {
    {"id", SPW_COLUMN_ID},
    {"lower", SPW_COLUMN_LOWER},
    {"upper", SPW_COLUMN_UPPER},
    {"size", SPW_COLUMN_SIZE},
    {"alignment", SPW_COLUMN_ALIGNMENT},
    {"offset", SPW_COLUMN_OFFSET},
    {"hint", SPW_COLUMN_HINT},
    {"gaps", SPW_COLUMN_GAPS},
    {"buffer", SPW_COLUMN_ID},
    {"buffer_id", SPW_COLUMN_ID},
    {"buffer id", SPW_COLUMN_ID},
    {"start", SPW_COLUMN_LOWER},
    {"begin", SPW_COLUMN_LOWER},
    {INCLUSIVE_NAME, SPW_COLUMN_UPPER},
};

static const struct spelling *find_spelling(const char *name, size_t length)
{
    for (size_t i = 0; i < SPW_COUNT(spellings); i++)
        if (spw_skip_word(name, spellings[i].name) == name + length)
            return &spellings[i];
    return NULL;
}

bool spw_layout_header_is_in(const char *comment)
{
    static const char joints[] = "# \t,;\"";
    size_t names = 0;

    for (const char *word = comment; *(word += strspn(word, joints)); names++) {
        size_t length = strcspn(word, joints);

        if (!find_spelling(word, length))
            return false;
        word += length;
    }
    return names >= SPW_REQUIRED_COLUMNS;
}

static char *name_in(const struct spw_csv *csv, size_t cell)
{
    char *name = spw_csv_cell(csv, cell);

    return spw_trim(name + (cell == 0 && *name == '#'));
}

static const struct spelling *spelling_in(const struct spw_csv *csv, size_t cell)
{
    const char *name = name_in(csv, cell);

    return find_spelling(name, strlen(name));
}

static bool is_header(const struct spw_csv *csv)
{
    size_t names = 0;

    for (size_t cell = 0; cell < csv->filled_cells && names < NAMES_IN_A_HEADER; cell++)
        names += spelling_in(csv, cell) != NULL;
    return names == NAMES_IN_A_HEADER;
}

void spw_notify(struct spw_notices notices, const struct spw_lines *lines, uint64_t line_number)
{
    spw_lines_blame(lines, line_number);
    if (notices.log)
        notices.log(notices.context, spw_last_error());
}

static int find_header(struct spw_csv *csv, struct spw_notices notices)
{
    int status = spw_csv_next(csv);
    if (status)
        return status;

    uint64_t first_line = csv->line_number;
    bool is_empty = !csv->filled_cells;
    bool is_unsplit = !is_empty && spw_layout_header_is_in(spw_csv_cell(csv, 0));
    struct spw_phrase first_cell = spw_quote(is_empty ? "" : spw_csv_cell(csv, 0));

    for (size_t rows = 0; !status && csv->filled_cells && rows <= MAX_TITLE_ROWS; rows++) {
        if (!is_header(csv)) {
            status = spw_csv_next(csv);
            continue;
        }
        spw_set_error("ignoring %s above the header", SPW_COUNTED(rows, "row"));
        if (rows)
            spw_notify(notices, csv->lines, first_line);
        return 0;
    }
    if (status)
        return status;
    if (is_empty)
        spw_set_error("the file is empty; it needs at least the header '" PLAIN_HEADER "'");
    else if (is_unsplit)
        spw_set_error("the header %s is all one cell; put commas between the columns, with no "
                      "quotes around whole rows and no 'sep=' line",
                      first_cell.text);
    else
        spw_set_error("expected a header such as '" PLAIN_HEADER "', or a trace's "
                      "'spillway-trace 1', but found %s",
                      first_cell.text);
    spw_lines_blame(csv->lines, first_line);
    return -EINVAL;
}

/* The spelling of a column that the file lacks, if `name` is a slip or a suffix away from it. */
static const struct spelling *near_miss(const struct spw_layout_header *header, const char *name)
{
    for (size_t i = 0; i < SPW_COUNT(spellings); i++) {
        const char *known = spellings[i].name;
        size_t slips = strlen(known) > 5 ? 2 : 1;

        if (!header->names[spellings[i].column] &&
            (spw_edit_distance(name, known, slips + 1) <= slips || spw_skip_word(name, known) ||
             (strlen(name) > 2 && spw_skip_word(known, name))))
            return &spellings[i];
    }
    return NULL;
}

static int fail_missing(const struct spw_csv *csv, const struct spw_layout_header *header,
                        enum spw_column column)
{
    for (size_t cell = 0; cell < csv->filled_cells; cell++) {
        const char *name = name_in(csv, cell);
        const struct spelling *meant = spelling_in(csv, cell) ? NULL : near_miss(header, name);

        if (meant && meant->column == column)
            return spw_fail(-EINVAL, "the column '%s' is missing; should %s be '%s'?",
                            spellings[column].name, SPW_QUOTE(name), meant->name);
    }
    return spw_fail(-EINVAL, "the column '%s' is missing; a header needs '" PLAIN_HEADER "'",
                    spellings[column].name);
}

static int assign_columns(const struct spw_csv *csv, struct spw_layout_header *header)
{
    for (size_t cell = 0; cell < csv->filled_cells; cell++) {
        const struct spelling *spelling = spelling_in(csv, cell);

        if (!spelling)
            continue;
        enum spw_column column = spelling->column;
        if (header->names[column])
            return spw_fail(-EINVAL,
                            "the column '%s' is given twice: as '%s' in cell %zu, and as '%s' in "
                            "cell %zu",
                            spellings[column].name, header->names[column],
                            header->cells[column] + 1, spelling->name, cell + 1);
        header->names[column] = spelling->name;
        header->cells[column] = cell;
        header->has_inclusive_ends |= strcmp(spelling->name, INCLUSIVE_NAME) == 0;
    }
    for (enum spw_column column = 0; column < SPW_REQUIRED_COLUMNS; column++)
        if (!header->names[column])
            return fail_missing(csv, header, column);
    return 0;
}

/* Near misses matter most, so the others cannot crowd them out. */
static void notify_of_unknown_columns(const struct spw_csv *csv, struct spw_notices notices,
                                      const struct spw_layout_header *header)
{
    size_t near_misses = 0, others = 0;

    for (size_t cell = 0; cell < csv->filled_cells; cell++) {
        const char *name = name_in(csv, cell);

        if (!*name || spelling_in(csv, cell))
            continue;
        const struct spelling *meant = near_miss(header, name);
        if (meant ? ++near_misses > MAX_COLUMN_NOTICES : ++others > MAX_COLUMN_NOTICES)
            continue;
        spw_set_error("ignoring the column %s", SPW_QUOTE(name));
        if (meant)
            spw_set_error("%s; did you mean '%s'?", spw_last_error(), meant->name);
        spw_notify(notices, csv->lines, csv->line_number);
    }
    size_t unnamed =
        spw_excess(near_misses, MAX_COLUMN_NOTICES) + spw_excess(others, MAX_COLUMN_NOTICES);
    if (unnamed) {
        spw_set_error("ignoring %zu more of the columns", unnamed);
        spw_notify(notices, csv->lines, csv->line_number);
    }
}

int spw_layout_header_read(struct spw_csv *csv, struct spw_notices notices,
                           struct spw_layout_header *header)
{
    int status = find_header(csv, notices);
    if (status)
        return status;

    csv->keeps_separator = true;
    *header = (struct spw_layout_header){.cell_count = csv->filled_cells,
                                         .padded_cell_count = csv->starts.count};
    status = assign_columns(csv, header);
    if (status)
        spw_lines_blame(csv->lines, csv->line_number);
    else
        notify_of_unknown_columns(csv, notices, header);
    return status;
}
