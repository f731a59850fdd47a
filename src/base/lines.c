#include "base/lines.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/error.h"
#include "base/units.h"
#include "spillway.h"

enum encoding { UTF8, UTF16_LITTLE, UTF16_BIG };

/* What the functions that give a byte or a code unit give at the end. No errno is this low. */
enum { END = INT32_MIN };

struct spw_lines {
    FILE *file;
    const char *path;
    size_t max_line_bytes;
    uint64_t max_file_bytes, bytes_read;
    int32_t head[2]; /* read ahead to tell the encoding, since a pipe cannot seek back */
    enum encoding encoding;
    bool after_cr;
    uint64_t number;
    SPW_ARRAY(char) line;
};

/* Keeps only the end of a path so long that it would crowd the cause out of the message. */
static void put_path_first(const char *path, const char *place)
{
    size_t cut = spw_excess(strlen(path), SPW_MESSAGE_BYTES / 2);

    spw_set_error("%s%s%s: %s", cut ? "..." : "", path + cut, place, spw_last_error());
}

void spw_lines_blame(const struct spw_lines *lines, uint64_t line_number)
{
    char place[24];

    snprintf(place, sizeof place, ":%" PRIu64, line_number);
    put_path_first(lines->path, place);
}

static int fail_system(void)
{
    int status = errno > 0 ? -errno : -EIO;

    return spw_fail(status, "%s", spw_errno_text(status));
}

static int fail_too_large(const struct spw_lines *lines)
{
    return spw_fail(-EINVAL, "the file is larger than the limit of %s",
                    SPW_SIZE(lines->max_file_bytes));
}

/* A byte, END or a negative errno. */
static int32_t read_byte(FILE *file)
{
    int byte;

    while ((byte = getc_unlocked(file)) == EOF) {
        if (!ferror(file))
            return END;
        if (errno != EINTR)
            return fail_system();
        clearerr(file);
    }
    return byte;
}

static int32_t next_byte(struct spw_lines *lines)
{
    uint64_t offset = lines->bytes_read;
    int32_t byte = offset < SPW_COUNT(lines->head) ? lines->head[offset] : read_byte(lines->file);

    if (byte >= 0 && ++lines->bytes_read > lines->max_file_bytes)
        return fail_too_large(lines);
    return byte;
}

static int32_t fail_utf16(void)
{
    return spw_fail(-EINVAL, "the file starts as UTF-16 but breaks off here; save it as UTF-8");
}

static int32_t next_utf16_unit(struct spw_lines *lines)
{
    int32_t first = next_byte(lines);
    if (first < 0)
        return first;
    int32_t second = next_byte(lines);
    if (second < 0)
        return second == END ? fail_utf16() : second;
    return lines->encoding == UTF16_BIG ? first << 8 | second : second << 8 | first;
}

static int32_t next_utf16_character(struct spw_lines *lines)
{
    int32_t high = next_utf16_unit(lines);
    if (high < 0xd800 || high > 0xdfff)
        return high;
    int32_t low = next_utf16_unit(lines);
    if (low < 0 && low != END)
        return low;
    if (high >= 0xdc00 || low < 0xdc00 || low > 0xdfff)
        return fail_utf16();
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

/* Always leaves room for another character, or for the NUL that ends the line. */
static int append(struct spw_lines *lines, int32_t c)
{
    static const int32_t lead_bits[] = {0, 0xc0, 0xe0, 0xf0};
    int tail_bytes = lines->encoding == UTF8 ? 0 : (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

    if (!c)
        return spw_fail(-EINVAL, "a NUL byte: the file is binary, compressed, damaged or UTF-32, "
                                 "and not UTF-8 or UTF-16 text");
    lines->line.items[lines->line.count++] = (char)(lead_bits[tail_bytes] | c >> 6 * tail_bytes);
    while (tail_bytes--)
        lines->line.items[lines->line.count++] = (char)(0x80 | (c >> 6 * tail_bytes & 0x3f));

    if (lines->line.count > lines->max_line_bytes)
        return spw_fail(-EINVAL, "the line is longer than the limit of %s",
                        SPW_SIZE(lines->max_line_bytes));
    if (lines->line.capacity - lines->line.count < 4 && !SPW_ARRAY_RESERVE(&lines->line, 4))
        return -ENOMEM;
    return 0;
}

/* 0, END if no line is left, or a negative errno. */
static int read_line(struct spw_lines *lines)
{
    lines->line.count = 0;
    for (;;) {
        int32_t c = lines->encoding == UTF8 ? next_byte(lines) : next_utf16_character(lines);
        bool completes_crlf = c == '\n' && lines->after_cr;

        lines->after_cr = c == '\r';
        if (completes_crlf)
            continue;
        if (c == '\n' || c == '\r' || (c == END && lines->line.count))
            return 0;
        int status = c < 0 ? c : append(lines, c);
        if (status)
            return status;
    }
}

int spw_lines_next(struct spw_lines *lines, char **line)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    int status = read_line(lines);

    *line = NULL;
    if (status == END)
        return 0;
    lines->number++;
    if (status) {
        spw_lines_blame(lines, lines->number);
        return status;
    }
    lines->line.items[lines->line.count] = '\0';

    /* Files joined with cat have marks further down too. */
    for (*line = lines->line.items; strncmp(*line, byte_order_mark, 3) == 0;)
        *line += 3;
    return 0;
}

uint64_t spw_lines_number(const struct spw_lines *lines)
{
    return spw_max(lines->number, 1);
}

/* Without a mark, UTF-16 shows in the zero half of a first character that is ASCII. */
static enum encoding tell_encoding(int32_t first, int32_t second)
{
    if ((first == 0xff && second == 0xfe) || (first > 0 && second == 0))
        return UTF16_LITTLE;
    if ((first == 0xfe && second == 0xff) || (first == 0 && second > 0))
        return UTF16_BIG;
    return UTF8;
}

static int start_reading(struct spw_lines *lines)
{
    struct stat about;

    lines->file = fopen(lines->path, "re");
    if (!lines->file || fstat(fileno(lines->file), &about))
        return fail_system();
    if (S_ISREG(about.st_mode) && (uint64_t)about.st_size > lines->max_file_bytes)
        return fail_too_large(lines);
    for (size_t i = 0; i < SPW_COUNT(lines->head); i++) {
        lines->head[i] = read_byte(lines->file);
        if (lines->head[i] < 0 && lines->head[i] != END)
            return lines->head[i];
    }
    lines->encoding = tell_encoding(lines->head[0], lines->head[1]);
    return SPW_ARRAY_RESERVE(&lines->line, 256) ? 0 : -ENOMEM;
}

int spw_lines_open(const char *path, size_t max_line_bytes, uint64_t max_file_bytes,
                   struct spw_lines **lines)
{
    if (!path || !*path)
        return spw_fail(-EINVAL, "the path of the file to read is %s", path ? "empty" : "NULL");
    struct spw_lines *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;
    opened->path = path;
    opened->max_line_bytes = max_line_bytes;
    opened->max_file_bytes = max_file_bytes;

    int status = start_reading(opened);
    if (status) {
        put_path_first(path, "");
        spw_lines_close(opened);
        return status;
    }
    *lines = opened;
    return 0;
}

void spw_lines_close(struct spw_lines *lines)
{
    if (lines->file)
        fclose(lines->file);
    free(lines->line.items);
    free(lines);
}
