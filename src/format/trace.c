#include "format/trace.h"

#include <stdlib.h>
#include <string.h>

#include "base/decimal.h"
#include "base/error.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/version.h"
#include "format/csv_number.h"

#define HEADER "spillway-trace"
#define TENSOR_FORM "tensor NAME SIZE_BYTES KIND"
#define STEP_FORM "step NAME DURATION_US r=a,b w=c"

enum { FORMAT_VERSION = 1 };

struct tensor_list {
    bool given;
    SPW_ARRAY(spw_tensor) handles;
};

struct reader {
    struct spw_graph *graph;
    bool has_header;
    char *rest; /* of the current line; never at a space */
    struct tensor_list reads, writes;
};

static char *skip_spaces(char *text)
{
    while (*text == ' ')
        text++;
    return text;
}

/* Drops the comment and makes all white space plain spaces, so nothing else has to know of them. */
static char *simplify(char *line)
{
    char *end = strchrnul(line, '#');

    *end = '\0';
    for (char *c = line; c < end; c++)
        if (*c < ' ' || *c > '~')
            memset(c, ' ', spw_blank_bytes(c));
    return skip_spaces(line);
}

/* The next run of anything but spaces. Empty at the end of the line. */
static char *take_field(struct reader *reader)
{
    char *field = reader->rest, *end = strchrnul(field, ' ');

    reader->rest = skip_spaces(end);
    *end = '\0';
    return field;
}

static int read_header(struct reader *reader, const char *keyword)
{
    const char *version_text = take_field(reader);

    if (!spw_same_word(keyword, HEADER))
        return spw_fail(-EINVAL, "a trace starts with '" HEADER " 1', not with %s",
                        SPW_QUOTE(keyword));
    int status = spw_check_format_version(version_text, FORMAT_VERSION, "trace", HEADER " 1");
    if (status)
        return status;
    if (*reader->rest)
        return spw_fail(-EINVAL, "%s follows the format version", SPW_QUOTE(reader->rest));
    reader->has_header = true;
    return 0;
}

static int read_tensor(struct reader *reader)
{
    struct spw_tensor_info info = {.struct_size = sizeof info, .name = take_field(reader)};
    const char *size_text = take_field(reader);
    const char *kind_text = take_field(reader);
    spw_tensor added;

    if (reader->graph->steps.count)
        return spw_fail(-EINVAL, "tensor %s comes after a step; declare all tensors first",
                        SPW_QUOTE(info.name));
    if (!*kind_text)
        return spw_fail(-EINVAL, "a field is missing; write '" TENSOR_FORM "'");
    if (*reader->rest)
        return spw_fail(-EINVAL,
                        "there are too many fields; write '" TENSOR_FORM "', with no spaces in "
                        "the name or the size");
    if (spw_csv_parse_natural(size_text, &info.size_bytes))
        return spw_fail(-EINVAL, "tensor %s: %s is not a size in bytes: %s", SPW_QUOTE(info.name),
                        SPW_QUOTE(size_text), spw_last_error());

    int kind = spw_find_word(kind_text, spw_tensor_kind_names);
    if (kind < 0)
        return spw_fail(-EINVAL, "tensor %s: the kind is %s, not %s%s", SPW_QUOTE(info.name),
                        SPW_LIST(spw_tensor_kind_names), SPW_QUOTE(kind_text),
                        spw_guess(kind_text, spw_tensor_kind_names).text);
    info.kind = (uint32_t)kind;
    return spw_graph_add_tensor(reader->graph, &info, &added);
}

static bool is_ascii(const char *text)
{
    while (*text && !(*text & 0x80))
        text++;
    return !*text;
}

static int fail_unknown_tensor(const struct spw_graph *graph, const char *name)
{
    struct spw_suggestion suggestion = {.word = name};

    for (size_t i = 0; i < graph->tensors.count; i++)
        spw_suggestion_consider(&suggestion, graph->tensors.items[i].name);
    if (!suggestion.nearest)
        return spw_fail(-EINVAL, "unknown tensor %s; none has been declared", SPW_QUOTE(name));
    return spw_fail(-EINVAL, "unknown tensor %s; did you mean %s?%s", SPW_QUOTE(name),
                    SPW_QUOTE(suggestion.nearest),
                    is_ascii(name) ? "" : " Names that look alike must match byte for byte");
}

static char *end_of_name(char *text)
{
    return text + strcspn(text, " ,=");
}

/* A tensor may be called "w" too, so only the '=' tells where one list gives way to the next. */
static bool ends_list(char *text)
{
    return !*text || *skip_spaces(end_of_name(text)) == '=';
}

static int read_names(struct reader *reader, struct tensor_list *list)
{
    for (bool more = !ends_list(reader->rest); more;) {
        char *name = reader->rest, *end = end_of_name(name), *next = skip_spaces(end);

        if (end == name || *next == '=')
            return spw_fail(-EINVAL, "a list has a comma with no tensor name beside it");
        more = *next == ',';
        reader->rest = more ? skip_spaces(next + 1) : next;
        *end = '\0';

        spw_tensor tensor = spw_graph_find(reader->graph, name);
        if (!tensor)
            return fail_unknown_tensor(reader->graph, name);
        if (SPW_ARRAY_PUSH(&list->handles, tensor))
            return -ENOMEM;
    }
    return 0;
}

static int read_lists(struct reader *reader)
{
    reader->reads.given = reader->writes.given = false;
    reader->reads.handles.count = reader->writes.handles.count = 0;

    while (*reader->rest) {
        char letter = spw_fold(*reader->rest), *equals = skip_spaces(reader->rest + 1);
        struct tensor_list *list = letter == 'r' ? &reader->reads : &reader->writes;

        if ((letter != 'r' && letter != 'w') || *equals != '=')
            return spw_fail(-EINVAL, "expected r= or w=, with commas between names, but found %s",
                            SPW_QUOTE(reader->rest));
        if (list->given)
            return spw_fail(-EINVAL, "it has %c= twice; join the lists with a comma", letter);
        list->given = true;
        reader->rest = skip_spaces(equals + 1);

        int status = read_names(reader, list);
        if (status)
            return status;
    }
    return 0;
}

static int read_step(struct reader *reader)
{
    struct spw_step_info info = {.struct_size = sizeof info, .name = take_field(reader)};
    const char *duration_text = take_field(reader);

    if (!*duration_text || strchr(duration_text, '='))
        return spw_fail(-EINVAL, "a field is missing; write '" STEP_FORM "'");
    if (spw_parse_scaled(duration_text, SPW_NS_PER_US, &info.duration_ns))
        return spw_fail(-EINVAL, "step %s: %s is not a duration in microseconds: %s",
                        SPW_QUOTE(info.name), SPW_QUOTE(duration_text), spw_last_error());
    int status = read_lists(reader);
    if (status)
        return spw_fail(status, "step %s: %s", SPW_QUOTE(info.name), spw_last_error());

    info.reads = reader->reads.handles.items;
    info.read_count = reader->reads.handles.count;
    info.writes = reader->writes.handles.items;
    info.write_count = reader->writes.handles.count;
    return spw_graph_add_step(reader->graph, &info);
}

static int read_line(struct reader *reader, char *line)
{
    static const char *const keywords[] = {"tensor", "step", NULL};

    reader->rest = simplify(line);
    const char *keyword = take_field(reader);
    if (!*keyword)
        return 0;
    if (!reader->has_header)
        return read_header(reader, keyword);
    if (spw_same_word(keyword, "step"))
        return read_step(reader);
    if (spw_same_word(keyword, "tensor"))
        return read_tensor(reader);
    if (spw_same_word(keyword, HEADER))
        return spw_fail(-EINVAL, "a second trace starts here; a file holds only one");
    return spw_fail(-EINVAL, "a line starts with %s, not %s%s", SPW_LIST(keywords),
                    SPW_QUOTE(keyword), spw_guess(keyword, keywords).text);
}

static int check_complete(const struct reader *reader)
{
    if (!reader->has_header)
        return spw_fail(-EINVAL, "the file is empty; a trace starts with '" HEADER " 1'");
    if (!reader->graph->steps.count)
        return spw_fail(-EINVAL, "the trace has no steps; add lines such as '" STEP_FORM "'");
    return 0;
}

static int read_all(struct reader *reader, struct spw_lines *lines)
{
    char *line;
    int status;

    do {
        status = spw_lines_next(lines, &line);
        if (status)
            return status;
        if (spw_lines_number(lines) > SPW_TRACE_MAX_LINES)
            status =
                spw_fail(-EINVAL, "the file is past the limit of %u lines", SPW_TRACE_MAX_LINES);
        else
            status = line ? read_line(reader, line) : check_complete(reader);
    } while (line && !status);
    if (status)
        spw_lines_blame(lines, spw_lines_number(lines));
    return status;
}

bool spw_trace_starts_here(const char *line)
{
    const char *rest = spw_skip_word(spw_skip_blanks(line), HEADER);

    return rest && (!*rest || spw_blank_bytes(rest));
}

int spw_trace_read_lines(struct spw_lines *lines, struct spw_graph *graph)
{
    struct reader reader = {.graph = graph};
    int status = read_all(&reader, lines);

    free(reader.reads.handles.items);
    free(reader.writes.handles.items);
    return status;
}

int spw_trace_read(const char *path, struct spw_graph *graph)
{
    struct spw_lines *lines;

    int status = spw_lines_open(path, SPW_TRACE_MAX_LINE_BYTES, SPW_TRACE_MAX_FILE_BYTES, &lines);
    if (status)
        return status;
    status = spw_trace_read_lines(lines, graph);
    spw_lines_close(lines);
    return status;
}
