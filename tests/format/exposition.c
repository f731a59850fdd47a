#include "format/exposition.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define WORD "abcdefghijklmnopqrstuvwxyz_ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct reader {
    const char *text;
    const char *family_start; /* its first sample */
    char family[100], type[16];
    double limit, count; /* of the latest bucket; the limit is 0 outside a histogram's buckets */
    bool has_sum;
};

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static const char *find_line(const char *from, const char *to, const char *start, size_t length)
{
    for (; from < to; from = strchr(from, '\n') + 1)
        if (!strncmp(from, start, length))
            return from;
    return NULL;
}

/* Moves `*at` past the lines of HELP and TYPE. */
static const char *read_heading(struct reader *reader, const char **at)
{
    const char *line = *at, *second = strchr(line, '\n') + 1;
    char typed[100], blank, end;

    if (sscanf(line, "# HELP %99[" WORD "]%c%c", reader->family, &blank, &end) != 3 ||
        blank != ' ' || end == '\n')
        return "a comment is not HELP with a name and a text";
    if (sscanf(second, "# TYPE %99s %15[a-z]%c", typed, reader->type, &end) != 3 || end != '\n' ||
        strcmp(typed, reader->family) != 0)
        return "HELP is not followed by its TYPE";
    if (find_line(reader->text, line, line, strlen("# HELP ") + strlen(typed) + 1))
        return "a family comes twice";
    if (!strstr(" counter gauge histogram ", reader->type))
        return "a type is unknown";
    if (ends_with(typed, "_total") != !strcmp(reader->type, "counter"))
        return "counters, and only they, end in _total";
    if (strncmp(typed, "spillway_", 9) != 0 || ends_with(typed, "_ns") || strstr(typed, "_ns_"))
        return "a name lacks the prefix, or has no base unit";
    reader->family_start = *at = strchr(second, '\n') + 1;
    return reader->limit ? "a histogram is unfinished" : NULL;
}

/* Gives what follows the closing quote, or NULL. */
static const char *skip_value(const char *at)
{
    for (uint32_t character; *at != '"';) {
        size_t length = spw_decode_utf8(at, &character);

        if (!length || character < ' ' || (*at == '\\' && !strchr("\\\"n", at[1])))
            return NULL;
        at += length + (*at == '\\');
    }
    return at + 1;
}

static const char *read_labels(const char **at, const char **limit)
{
    const char *names[32];
    size_t count = 0;

    do {
        const char *name = *at + 1;
        size_t length = strspn(name, WORD);

        if (!length || *name <= '9' || strncmp(name + length, "=\"", 2) != 0 || count == 32)
            return "a label has a bad name";
        for (size_t i = 0; i < count; i++)
            if (!strncmp(names[i], name, length + 1))
                return "a label comes twice";
        names[count++] = name;
        if (!strncmp(name, "le=", 3))
            *limit = name + 4;
        if (!(*at = skip_value(name + length + 2)))
            return "a label's value is not escaped UTF-8";
    } while (**at == ',');
    return *(*at)++ == '}' ? NULL : "labels are not closed";
}

static const char *follow_histogram(struct reader *reader, const char *suffix, const char *limit,
                                    double value)
{
    bool is_past_buckets = reader->limit > 1e300;

    if (!strncmp(suffix, "_bucket{", 8)) {
        if (!limit || strtod(limit, NULL) <= reader->limit || value < reader->count)
            return "buckets do not rise";
        reader->limit = strtod(limit, NULL);
        reader->count = value;
        return NULL;
    }
    if (limit || !is_past_buckets)
        return "a histogram has no bucket of +Inf";
    if (!reader->has_sum) {
        reader->has_sum = true;
        return strncmp(suffix, "_sum", 4) ? "a histogram has no sum" : NULL;
    }
    if (strncmp(suffix, "_count", 6) != 0 || value != reader->count)
        return "a histogram's count is not that of its last bucket";
    reader->limit = reader->count = reader->has_sum = 0;
    return NULL;
}

static const char *read_sample(struct reader *reader, const char **at)
{
    const char *line = *at, *name_end = line + strspn(line, WORD), *limit = NULL, *fault = NULL;
    const char *suffix = line + strlen(reader->family);
    char *end;

    if (!reader->family_start || strncmp(line, reader->family, strlen(reader->family)) != 0)
        return "a sample is outside its family";
    *at = name_end;
    if (**at == '{' && (fault = read_labels(at, &limit)))
        return fault;

    const char *digits = *at + 1;
    double value = strtod(digits, &end);
    if (**at != ' ' || end == digits || *end != '\n' ||
        end != digits + strspn(digits, "0123456789."))
        return "a value is no plain number";
    if (find_line(reader->family_start, line, line, (size_t)(digits - line)))
        return "a series comes twice";
    *at = end + 1;
    if (!strcmp(reader->type, "histogram"))
        return follow_histogram(reader, suffix, limit, value);
    if (ends_with(reader->family, "_info") && value != 1)
        return "an info series is not 1";
    return suffix == name_end && !limit ? NULL : "a sample is outside its family";
}

const char *exposition_fault(const char *text)
{
    struct reader reader = {.text = text};
    const char *fault = *text && !ends_with(text, "\n") ? "the last line is not ended" : NULL;

    for (const char *at = text; !fault && *at;)
        fault = (*at == '#' ? read_heading : read_sample)(&reader, &at);
    return fault || !reader.limit ? fault : "a histogram is unfinished";
}

double exposition_value(const char *text, const char *series)
{
    size_t length = strlen(series);

    for (const char *line = text; *line; line = strchr(line, '\n') + 1)
        if (!strncmp(line, series, length) && line[length] == ' ')
            return strtod(line + length, NULL);
    return -1;
}
