#include "format/csv.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The tab is last, because it may also pad cells that something else separates. */
static const char separators[] = ",;|\t";

/* So many of one kind are no accident. */
enum { CONVINCING_SEPARATORS = 3 };

void spw_csv_free(struct spw_csv *csv)
{
    free(csv->starts.items);
    free(csv->text.items);
}

static char guess_separator(const char *line)
{
    size_t counts[sizeof separators] = {0}, best = 0;
    bool is_quoted = false;

    for (; *line; line++) {
        const char *separator = strchr(separators, *line);

        is_quoted ^= *line == '"';
        if (separator && !is_quoted)
            counts[separator - separators]++;
    }
    for (size_t i = 1; separators[i] && counts[best] < CONVINCING_SEPARATORS; i++)
        if (counts[i] > counts[best])
            best = i;
    return separators[best];
}

/* Excel's "sep=;", which gains quotes or more separators when it is saved again. */
static bool read_separator_line(struct spw_csv *csv, const char *line)
{
    const char *rest = spw_skip_word(line + (*line == '"'), "sep=");

    if (!rest || !*rest || *rest == '"' || *rest & 0x80)
        return false;
    csv->separator = *rest;
    csv->keeps_separator = true;
    return true;
}

static int blame_row(const struct spw_csv *csv, int status)
{
    spw_lines_blame(csv->lines, csv->line_number);
    return status;
}

/* Also makes room for all that the line can add to the row: itself, a line break and a NUL. */
static int next_line(struct spw_csv *csv, char **line)
{
    int status = spw_lines_next(csv->lines, line);

    if (status || !*line)
        return status;
    if (spw_lines_number(csv->lines) > SPW_CSV_MAX_LINES)
        status = spw_fail(-EINVAL, "the file is past the limit of %u lines", SPW_CSV_MAX_LINES);
    else if (!SPW_ARRAY_RESERVE(&csv->text, strlen(*line) + 2))
        status = -ENOMEM;
    if (status)
        spw_lines_blame(csv->lines, spw_lines_number(csv->lines));
    return status;
}

static void append(struct spw_csv *csv, const char *from, const char *to)
{
    memcpy(csv->text.items + csv->text.count, from, (size_t)(to - from));
    csv->text.count += (size_t)(to - from);
}

static char *skip_padding(const struct spw_csv *csv, char *text)
{
    for (size_t bytes; *text != csv->separator && (bytes = spw_blank_bytes(text));)
        text += bytes;
    return text;
}

static void read_plain_cell(struct spw_csv *csv, char **rest)
{
    char *start = *rest, *end = start;

    while (**rest && **rest != csv->separator) {
        end = *rest + 1;
        *rest = *end > ' ' && *end <= '~' ? end : skip_padding(csv, end);
    }
    append(csv, start, end);
}

static int continue_on_next_line(struct spw_csv *csv, char **rest)
{
    int status = next_line(csv, rest);

    if (status)
        return status;
    if (!*rest)
        return blame_row(csv, spw_fail(-EINVAL, "a quote opens here and is never closed"));
    if (csv->text.count + strlen(*rest) > SPW_CSV_MAX_ROW_BYTES)
        return blame_row(csv,
                         spw_fail(-EINVAL, "a quote opens here, and its row passes the limit of %s",
                                  SPW_SIZE(SPW_CSV_MAX_ROW_BYTES)));
    csv->text.items[csv->text.count++] = '\n';
    return 0;
}

/* `*rest` is past the opening quote. */
static int read_quoted_cell(struct spw_csv *csv, char **rest)
{
    for (;;) {
        char *quote = strchrnul(*rest, '"');
        bool is_doubled = *quote && quote[1] == '"';

        append(csv, *rest, quote + is_doubled);
        if (is_doubled) {
            *rest = quote + 2;
        } else if (*quote) {
            *rest = skip_padding(csv, quote + 1);
            break;
        } else {
            int status = continue_on_next_line(csv, rest);
            if (status)
                return status;
        }
    }
    if (!**rest || **rest == csv->separator)
        return 0;
    return blame_row(csv, spw_fail(-EINVAL,
                                   "%s follows a closing quote; inside quotes, write a quote twice",
                                   SPW_QUOTE(*rest)));
}

static int split_row(struct spw_csv *csv, char *rest)
{
    for (;; rest++) {
        size_t start = csv->text.count;

        if (csv->starts.count == SPW_CSV_MAX_CELLS)
            return blame_row(
                csv, spw_fail(-EINVAL, "the row is past the limit of %u cells", SPW_CSV_MAX_CELLS));
        if (SPW_ARRAY_PUSH(&csv->starts, (uint32_t)start))
            return blame_row(csv, -ENOMEM);
        rest = skip_padding(csv, rest);
        if (*rest == '"') {
            rest++;
            int status = read_quoted_cell(csv, &rest);
            if (status)
                return status;
        } else {
            read_plain_cell(csv, &rest);
        }
        if (csv->text.count > start)
            csv->filled_cells = csv->starts.count;
        csv->text.items[csv->text.count++] = '\0';
        if (!*rest)
            return 0;
    }
}

int spw_csv_next(struct spw_csv *csv)
{
    for (csv->filled_cells = 0; !csv->filled_cells;) {
        char *line;

        csv->starts.count = csv->text.count = 0;
        int status = next_line(csv, &line);
        csv->line_number = spw_lines_number(csv->lines);
        if (status || !line)
            return status;
        if (!csv->keeps_separator) {
            if (read_separator_line(csv, line))
                continue;
            csv->separator = guess_separator(line);
        }
        status = split_row(csv, line);
        if (status)
            return status;
    }
    return 0;
}

/*
 * A sign before a mere word, as in "@main" or "-1", computes nothing, and other tools need such a
 * name as it is. Text with apostrophes of its own gets one more, so that it reads back the same.
 */
static bool needs_guard(const char *text)
{
    const char *start = spw_skip_blanks(text + strspn(text, "'"));

    if (*start == '=')
        return true;
    return *start && strchr("+-@", *start) && strpbrk(start + 1, "(|!+-*/^&=");
}

const char *spw_csv_unguard(const char *cell)
{
    return cell + (*cell == '\'' && needs_guard(cell));
}

static bool needs_quotes(const char *text)
{
    if (spw_blank_bytes(text) || !strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        return true;
    for (; *text; text++) {
        size_t blank_bytes = spw_blank_bytes(text);

        if (*text == ',' || *text == '"' || *text == '\n' || (blank_bytes && !text[blank_bytes]))
            return true;
        /* A spreadsheet may start a cell at these too. */
        if ((*text == ';' || *text == '\t') && text[1] && strchr("=+-@", text[1]))
            return true;
    }
    return false;
}

void spw_csv_write_cell(FILE *stream, const char *text)
{
    bool is_quoted = needs_quotes(text);

    if (is_quoted)
        putc_unlocked('"', stream);
    if (needs_guard(text))
        putc_unlocked('\'', stream);
    for (; *text; text++) {
        if (*text == '"')
            putc_unlocked('"', stream);
        putc_unlocked(*text, stream);
    }
    if (is_quoted)
        putc_unlocked('"', stream);
}
