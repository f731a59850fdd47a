#include "cache_bench/request_log.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"

#define MOST_LINE_BYTES (16 * SPW_MIB)
#define MOST_FILE_BYTES SPW_GIB

enum { MOST_LINES = 1 << 24, MOST_IDS = 1 << 25, MOST_NESTING = 64 };

/* In a line, keys included. Jansson takes up to 240 bytes for each. */
enum { MOST_VALUES = 1 << 20 };

/* Any number of so many characters fits a json_int_t. */
enum { SHORT_NUMBER_BYTES = 18 };

#define EXAMPLE "{\"hash_ids\": [1, 2, 3]}"

struct reader {
    struct request_log *log;
    struct spw_lines *lines;
    SPW_ARRAY(char) text; /* the line, as jansson gets it */
};

static size_t word_bytes(const char *text)
{
    size_t length = 0;

    while (!strchr("\"{}[]:,", text[length]) && !spw_blank_bytes(text + length))
        length++;
    return length;
}

/* Of the string, number, word or other single character at `text`. */
static size_t token_bytes(const char *text)
{
    size_t length = 1;

    if (*text != '"')
        return spw_max(word_bytes(text), 1);
    while (text[length] && text[length] != '"')
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return length + (text[length] == '"');
}

static bool is_long_integer(const char *token, size_t length)
{
    size_t sign = *token == '-';

    return length > SHORT_NUMBER_BYTES && sign + strspn(token + sign, "0123456789") == length;
}

static bool is_not_finite(const char *token, size_t length)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};

    for (size_t i = 0; i < SPW_COUNT(words); i++)
        if (length == strlen(words[i]) && memcmp(token, words[i], length) == 0)
            return true;
    return false;
}

/*
 * Replaces what jansson refuses. Long integers, which hashes are, become strings. NaN and the
 * infinities, which Python writes, become null. No-break spaces become plain ones.
 */
static int rewrite_numbers(struct reader *reader, const char *line)
{
    int depth = 0, value_count = 0;

    if (!SPW_ARRAY_RESERVE(&reader->text, 2 * strlen(line) + 1))
        return -ENOMEM;
    char *end = reader->text.items;
    for (size_t length; *line; line += length) {
        length = spw_blank_bytes(line);
        if (length) {
            *end++ = ' ';
            continue;
        }
        length = token_bytes(line);
        depth += (*line == '[' || *line == '{') - (*line == ']' || *line == '}');
        if (depth > MOST_NESTING)
            return spw_fail(-EINVAL, "the nesting is deeper than the limit of %d", MOST_NESTING);
        value_count += !strchr("]}:,", *line);
        if (value_count > MOST_VALUES)
            return spw_fail(-EINVAL, "the line has more values than the limit of %d", MOST_VALUES);
        if (is_long_integer(line, length))
            end += sprintf(end, "\"%.*s\"", (int)length, line);
        else if (is_not_finite(line, length))
            end = stpcpy(end, "null");
        else
            end = mempcpy(end, line, length);
    }
    *end = '\0';
    return 0;
}

static int refuse_syntax(json_error_t *error)
{
    static const char near[] = " near '";
    char *token = strstr(error->text, near);

    if (!error->text[0] || json_error_code(error) == json_error_out_of_memory)
        return spw_fail_memory();
    if (!token)
        return spw_fail(-EINVAL, "bad JSON: %s; each line is one whole request, such as " EXAMPLE,
                        error->text);
    /* What follows is the user's text, which jansson does not escape. */
    error->text[strlen(error->text) - 1] = '\0';
    *token = '\0';
    return spw_fail(-EINVAL,
                    "bad JSON: %s near %s; each line is one whole request, such as " EXAMPLE,
                    error->text, SPW_QUOTE(token + strlen(near)));
}

/* A table that went through floating point has 12.0 for 12, and has rounded what is larger. */
static bool is_exact_integer(const json_t *id)
{
    double value = json_real_value(id);

    return json_is_integer(id) ||
           (json_is_real(id) && fabs(value) < 0x1p53 && value == rint(value));
}

static int add_id(struct request_log *log, const json_t *id, size_t index)
{
    const char *text = json_string_value(id);
    size_t length = json_string_length(id);
    char digits[24];

    if (is_exact_integer(id)) {
        json_int_t value =
            json_is_real(id) ? (json_int_t)json_real_value(id) : json_integer_value(id);

        length = (size_t)snprintf(digits, sizeof digits, "%" JSON_INTEGER_FORMAT, value);
        text = digits;
    }
    if (!length)
        return spw_fail(-EINVAL,
                        "item %zu of hash_ids is no id; write a whole number with all its digits, "
                        "or a string that is not empty",
                        index + 1);

    XXH128_hash_t hash = XXH3_128bits(text, length);
    return SPW_ARRAY_PUSH(&log->keys, (struct block_key){hash.low64, hash.high64});
}

static int add_request(struct request_log *log, const json_t *request, uint64_t line_number)
{
    const json_t *ids = json_object_get(request, "hash_ids");
    size_t first = log->keys.count, count = json_array_size(ids);
    int status = 0;

    if (!ids)
        return spw_fail(-EINVAL, "there is no hash_ids; a request is like " EXAMPLE);
    if (!json_is_array(ids))
        return spw_fail(-EINVAL, "hash_ids is no list; a request is like " EXAMPLE);
    if (first + count > MOST_IDS)
        return spw_fail(-EINVAL, "there are more ids than the limit of %d", MOST_IDS);
    for (size_t i = 0; !status && i < count; i++)
        status = add_id(log, json_array_get(ids, i), i);
    if (status)
        return status;
    log->longest_count = spw_max(log->longest_count, count);
    return SPW_ARRAY_PUSH(&log->requests, (struct logged_request){(uint32_t)first, (uint32_t)count,
                                                                  (uint32_t)line_number});
}

static int read_line(struct reader *reader, const char *line)
{
    uint64_t line_number = spw_lines_number(reader->lines);
    json_error_t error;

    if (line_number > MOST_LINES)
        return spw_fail(-EINVAL, "there are more lines than the limit of %d", MOST_LINES);
    if (!*line)
        return 0;
    if (*line == '[')
        return spw_fail(-EINVAL, "this is a list, but each line is one request, such as " EXAMPLE
                                 "; jq -c '.[]' converts a list of them");
    int status = rewrite_numbers(reader, line);
    if (status)
        return status;

    json_t *request =
        json_loads(reader->text.items, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    status = request ? add_request(reader->log, request, line_number) : refuse_syntax(&error);
    json_decref(request);
    return status;
}

static int read_lines(struct reader *reader)
{
    for (;;) {
        char *line;
        int status = spw_lines_next(reader->lines, &line);
        if (status || (!line && reader->log->requests.count))
            return status;

        status = line ? read_line(reader, spw_trim(line))
                      : spw_fail(-EINVAL, "there is no request; each is a line such as " EXAMPLE);
        if (status) {
            spw_lines_blame(reader->lines, spw_lines_number(reader->lines));
            return status;
        }
    }
}

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct block_key));
}

static int count_distinct(struct request_log *log)
{
    size_t count = log->keys.count;
    struct block_key *sorted = spw_allocate(count, sizeof *sorted);
    if (!sorted)
        return -ENOMEM;

    for (size_t i = 0; i < count; i++)
        sorted[i] = log->keys.items[i];
    qsort(sorted, count, sizeof *sorted, compare_keys);
    for (size_t i = 0; i < count; i++)
        log->distinct_count += !i || compare_keys(&sorted[i - 1], &sorted[i]) != 0;
    free(sorted);
    return 0;
}

int request_log_read(const char *path, struct request_log *log)
{
    struct reader reader = {.log = log};

    *log = (struct request_log){.path = path};
    int status = spw_lines_open(path, MOST_LINE_BYTES, MOST_FILE_BYTES, &reader.lines);
    if (status)
        return status;
    status = read_lines(&reader);
    spw_lines_close(reader.lines);
    free(reader.text.items);
    return status ? status : count_distinct(log);
}

void request_log_free(struct request_log *log)
{
    free(log->keys.items);
    free(log->requests.items);
    *log = (struct request_log){0};
}
