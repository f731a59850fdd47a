#include "base/lines.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "spillway.h"

/* What the functions that give a byte or a code unit give at the end. No errno is this low. */
enum { END = INT32_MIN };

enum { BUFFER_BYTES = 64 * 1024 };

struct spw_lines {
    int fd; /* or -1, for contents in memory: */
    const char *contents;
    size_t contents_bytes;
    const char *path;
    size_t max_line_bytes;
    uint64_t max_file_bytes, bytes_read;
    enum spw_encoding encoding;
    bool after_cr, ended, repeats;
    uint64_t number;
    SPW_ARRAY(char) line;
    size_t taken, filled;          /* bytes of the buffer */
    char buffer[BUFFER_BYTES + 1]; /* a NUL follows what is filled */
};

void spw_lines_blame(const struct spw_lines *lines, uint64_t line_number)
{
    char place[24];

    snprintf(place, sizeof place, ":%" PRIu64, line_number);
    spw_blame_file(lines->path, place);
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

static ssize_t fetch(const struct spw_lines *lines, char *room, size_t room_bytes)
{
    if (!lines->contents)
        return TEMP_FAILURE_RETRY(read(lines->fd, room, room_bytes));

    size_t count = spw_min(room_bytes, lines->contents_bytes - lines->bytes_read);
    memcpy(room, lines->contents + lines->bytes_read, count);
    return (ssize_t)count;
}

/* Reads once more into the buffer, which must have room once what was taken is dropped. */
static int refill(struct spw_lines *lines)
{
    if (lines->taken == lines->filled)
        lines->taken = lines->filled = 0;
    ssize_t count = fetch(lines, lines->buffer + lines->filled, BUFFER_BYTES - lines->filled);
    if (count < 0)
        return fail_system();

    lines->ended = count == 0;
    lines->filled += (size_t)count;
    lines->buffer[lines->filled] = '\0';
    lines->bytes_read += (size_t)count;
    return lines->bytes_read > lines->max_file_bytes ? fail_too_large(lines) : 0;
}

/* A byte, END or a negative errno. */
static int32_t next_byte(struct spw_lines *lines)
{
    int status = lines->taken < lines->filled || lines->ended ? 0 : refill(lines);

    if (status)
        return status;
    return lines->taken < lines->filled ? (unsigned char)lines->buffer[lines->taken++] : END;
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
    return lines->encoding == SPW_UTF16_BIG ? first << 8 | second : second << 8 | first;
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

static int append(struct spw_lines *lines, const char *bytes, size_t count)
{
    if (lines->line.count + count > lines->max_line_bytes)
        return spw_fail(-EINVAL, "the line is longer than the limit of %s",
                        SPW_SIZE(lines->max_line_bytes));
    if (!SPW_ARRAY_RESERVE(&lines->line, count + 1))
        return -ENOMEM;
    memcpy(lines->line.items + lines->line.count, bytes, count);
    lines->line.count += count;
    return 0;
}

/* Appends the byte just taken, and all that follow it in the buffer up to a NUL or a line's end. */
static int append_run(struct spw_lines *lines)
{
    const char *run = lines->buffer + lines->taken - 1;
    size_t count = strcspn(run, "\r\n");

    lines->taken += count - 1;
    return append(lines, run, count);
}

static int append_as_utf8(struct spw_lines *lines, int32_t c)
{
    char bytes[4];

    return append(lines, bytes, spw_encode_utf8((uint32_t)c, bytes));
}

/* 0, END if no line is left, or a negative errno. */
static int read_line(struct spw_lines *lines)
{
    bool is_utf8 = lines->encoding == SPW_UTF8;

    lines->line.count = 0;
    for (;;) {
        int32_t c = is_utf8 ? next_byte(lines) : next_utf16_character(lines);
        bool completes_crlf = c == '\n' && lines->after_cr;

        lines->after_cr = c == '\r';
        if (completes_crlf)
            continue;
        if (c == '\n' || c == '\r' || (c == END && lines->line.count))
            return 0;
        if (c < 0)
            return c;
        if (c == 0)
            return spw_fail(-EINVAL, "a NUL byte: the file is binary, compressed, damaged or "
                                     "UTF-32, and not UTF-8 or UTF-16 text");
        int status = is_utf8 ? append_run(lines) : append_as_utf8(lines, c);
        if (status)
            return status;
    }
}

int spw_lines_next(struct spw_lines *lines, char **line)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    int status = lines->repeats ? 0 : read_line(lines);

    lines->repeats = false;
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

void spw_lines_put_back(struct spw_lines *lines)
{
    lines->repeats = true;
    lines->number--;
}

uint64_t spw_lines_number(const struct spw_lines *lines)
{
    return spw_max(lines->number, 1);
}

/* Without a mark, UTF-16 shows in the zero half of a first character that is ASCII. */
enum spw_encoding spw_tell_encoding(uint8_t first, uint8_t second)
{
    if ((first == 0xff && second == 0xfe) || (first > 0 && second == 0))
        return SPW_UTF16_LITTLE;
    if ((first == 0xfe && second == 0xff) || (first == 0 && second > 0))
        return SPW_UTF16_BIG;
    return SPW_UTF8;
}

static int open_file(struct spw_lines *lines)
{
    struct stat about;

    lines->fd = open(lines->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (lines->fd < 0 || fstat(lines->fd, &about))
        return fail_system();
    if (S_ISREG(about.st_mode) && (uint64_t)about.st_size > lines->max_file_bytes)
        return fail_too_large(lines);
    return 0;
}

static int start_reading(struct spw_lines *lines)
{
    while (lines->filled < 2 && !lines->ended) {
        int status = refill(lines);
        if (status)
            return status;
    }
    if (lines->filled >= 2)
        lines->encoding = spw_tell_encoding((uint8_t)lines->buffer[0], (uint8_t)lines->buffer[1]);
    return SPW_ARRAY_RESERVE(&lines->line, 1) ? 0 : -ENOMEM;
}

int spw_lines_open_bytes(const char *path, const char *bytes, size_t size_bytes,
                         size_t max_line_bytes, uint64_t max_file_bytes, struct spw_lines **lines)
{
    if (!path || !*path)
        return spw_fail(-EINVAL, "the path of the file to read is %s", path ? "empty" : "NULL");
    struct spw_lines *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;
    opened->fd = -1;
    opened->contents = bytes;
    opened->contents_bytes = size_bytes;
    opened->path = path;
    opened->max_line_bytes = max_line_bytes;
    opened->max_file_bytes = max_file_bytes;

    int status = bytes ? 0 : open_file(opened);
    if (!status)
        status = start_reading(opened);
    if (status) {
        spw_blame_file(path, "");
        spw_lines_close(opened);
        return status;
    }
    *lines = opened;
    return 0;
}

int spw_lines_open(const char *path, size_t max_line_bytes, uint64_t max_file_bytes,
                   struct spw_lines **lines)
{
    return spw_lines_open_bytes(path, NULL, 0, max_line_bytes, max_file_bytes, lines);
}

void spw_lines_close(struct spw_lines *lines)
{
    if (lines->fd >= 0)
        close(lines->fd);
    free(lines->line.items);
    free(lines);
}
