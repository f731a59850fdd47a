/*
 * Options from an INI file.
 *
 * inih splits a line at 199 bytes and joins an indented one to the one before. Its switches for
 * that are globals, which belong to the application. So it is fed each line trimmed and cut after
 * the '=', and keeps track of sections and keys, while the value waits here at its full length.
 */
#include "config/ini_file.h"

#include <ini.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/lines.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/version.h"

#define MAX_LINE_BYTES (64 * SPW_KIB)

enum { FORMAT_VERSION = 1 };

struct reader {
    struct spw_lines *lines;
    int status;
    const char *line; /* that inih is working on */
    char *value;      /* in that line, with its quotes and comment */
    spw_options draft;
    struct spw_ini_outline *outline; /* or NULL */
    uint64_t set_on_line[SPW_OPTION_COUNT];
};

static bool starts_comment(char c)
{
    return c == '#' || c == ';';
}

static bool is_blank_or_comment(const char *text)
{
    text = spw_skip_blanks(text);
    return !*text || starts_comment(*text);
}

/* A path may hold '#' or ';', so there a comment has to follow white space. */
static void cut_comment(char *value, bool is_path)
{
    char *c = value;

    while (*c && !((!is_path || c == value || spw_blank_bytes(c)) && is_blank_or_comment(c)))
        c = spw_blank_bytes(c) ? spw_skip_blanks(c) : c + 1;
    *c = '\0';
}

/* Leaves the value without quotes and comment. Nothing is special between quotes. */
static int unwrap(char **value, bool is_path)
{
    static const struct {
        const char *open, *close;
    } quotes[] = {{"\"", "\""}, {"'", "'"}, {u8"\u201c", u8"\u201d"}, {u8"\u2018", u8"\u2019"}};

    for (size_t i = 0; i < SPW_COUNT(quotes); i++) {
        char *inside = spw_skip_word(*value, quotes[i].open);
        if (!inside)
            continue;
        char *close = strstr(inside, quotes[i].close);
        if (!close)
            return spw_fail(-EINVAL, "the value %s has no closing quote", SPW_QUOTE(*value));
        const char *after = spw_skip_blanks(close + strlen(quotes[i].close));
        if (!is_blank_or_comment(after))
            return spw_fail(-EINVAL, "%s follows the closing quote", SPW_QUOTE(after));
        *close = '\0';
        *value = inside;
        return 0;
    }
    cut_comment(*value, is_path);
    return 0;
}

static int check_version(char *text)
{
    int status = unwrap(&text, false);

    return status ? status : spw_check_format_version(text, FORMAT_VERSION, "file", "version = 1");
}

static int add_to_outline(struct reader *reader, struct spw_ini_entry entry)
{
    entry.line_number = spw_lines_number(reader->lines);
    return reader->outline ? SPW_ARRAY_PUSH(reader->outline, entry) : 0;
}

/* Once the value is unwrapped. Each closing quote is as long as its opening one. */
static int outline_setting(struct reader *reader, const struct spw_option *option,
                           const char *wrapped)
{
    size_t start = (size_t)(wrapped - reader->line),
           quote_bytes = (size_t)(reader->value - wrapped);

    return add_to_outline(
        reader,
        (struct spw_ini_entry){.option = option,
                               .value_start = start,
                               .value_end = start + strlen(reader->value) + 2 * quote_bytes});
}

static int set_option(struct reader *reader, const struct spw_option *option)
{
    size_t index = (size_t)(option - spw_option_table);
    const char *earlier = reader->draft.values[index], *wrapped = reader->value;
    uint64_t line_number = spw_lines_number(reader->lines);

    int status = unwrap(&reader->value, spw_option_names_files(option));
    if (status)
        return spw_fail(status, "%s: %s", option->key, spw_last_error());
    status = outline_setting(reader, option, wrapped);
    if (status)
        return status;
    if (!earlier) {
        reader->set_on_line[index] = line_number;
        return spw_options_assign(&reader->draft, option, reader->value);
    }
    if (spw_option_values_agree(option, earlier, reader->value))
        return 0;
    return spw_fail(-EINVAL, "%s is %s on line %" PRIu64 " but %s on line %" PRIu64 "; keep one",
                    option->key, SPW_QUOTE(earlier), reader->set_on_line[index],
                    SPW_QUOTE(reader->value), line_number);
}

static int read_setting(struct reader *reader, const char *section, const char *name)
{
    bool is_top = !*section || spw_same_word(section, SPW_INI_TOP_SECTION);
    bool is_version = spw_same_word(name, "version");
    char key[2 * SPW_INI_NAME_BYTES + 2];

    if (is_top && is_version)
        return check_version(reader->value);
    snprintf(key, sizeof key, "%s%s%s", is_top ? "" : section, is_top ? "" : ".", name);
    const struct spw_option *option = spw_option_find(key);
    if (option)
        return set_option(reader, option);
    if (is_version || spw_same_word(name, spw_option_nearest(name)->key))
        return spw_fail(-EINVAL,
                        "%s does not belong in the section %s; move it above the first section, or "
                        "under [spillway]",
                        SPW_QUOTE(name), SPW_QUOTE(section));
    return -EINVAL;
}

/* The ini_handler. It never fails, so any failure that inih reports is one of syntax. */
static int on_setting(void *context, const char *section, const char *name, const char *nothing)
{
    struct reader *reader = context;

    (void)nothing;
    reader->status = read_setting(reader, section, name);
    if (reader->status)
        spw_lines_blame(reader->lines, spw_lines_number(reader->lines));
    return true;
}

/* Writes what inih is to see of the line: nothing, "[section]" or "key=". */
static int abridge(struct reader *reader, char *line, char *abridged, size_t room_bytes)
{
    bool is_section = *line == '[';
    char *end = line + strcspn(line, is_section ? "]#;" : "=:#;");

    *abridged = '\0';
    if (is_blank_or_comment(line))
        return 0;
    if (is_section && (*end != ']' || !is_blank_or_comment(end + 1)))
        return spw_fail(-EINVAL, "expected '[section]' alone on its line, not %s", SPW_QUOTE(line));
    if (end == line || is_blank_or_comment(end))
        return spw_fail(-EINVAL, "expected 'key = value', '[section]' or '# comment', not %s",
                        SPW_QUOTE(line));

    *end = '\0';
    reader->value = spw_skip_blanks(end + 1);
    const char *name = spw_trim(line + is_section);
    if (strlen(name) > SPW_INI_NAME_BYTES)
        return spw_fail(-EINVAL, "%s is too long to be a section or a key", SPW_QUOTE(name));
    snprintf(abridged, room_bytes, is_section ? "[%s]" : "%s=", name);
    if (!is_section)
        return 0;

    struct spw_ini_entry heading = {0};
    snprintf(heading.section, sizeof heading.section, "%s", name);
    return add_to_outline(reader, heading);
}

/* The ini_reader. It ends the file early at the first failure. */
static char *feed_line(char *abridged, int room_bytes, void *context)
{
    struct reader *reader = context;
    char *line = NULL;

    if (!reader->status)
        reader->status = spw_lines_next(reader->lines, &line);
    if (!line)
        return NULL;
    reader->line = line;
    reader->status = abridge(reader, spw_trim(line), abridged, (size_t)room_bytes);
    if (!reader->status)
        return abridged;
    spw_lines_blame(reader->lines, spw_lines_number(reader->lines));
    return NULL;
}

int spw_ini_read(const char *path, const char *bytes, size_t size_bytes, spw_options *options,
                 struct spw_ini_outline *outline)
{
    struct reader reader = {.outline = outline};

    int status = spw_lines_open_bytes(path, bytes, size_bytes, MAX_LINE_BYTES, SPW_INI_FILE_BYTES,
                                      &reader.lines);
    if (status)
        return status;

    int bad_line = ini_parse_stream(feed_line, &reader, on_setting, &reader);
    if (bad_line < 0) {
        reader.status = spw_fail_memory();
    } else if (bad_line) {
        reader.status = spw_fail(-EINVAL, "the line is not valid INI");
        spw_lines_blame(reader.lines, (uint64_t)bad_line);
    }
    spw_lines_close(reader.lines);
    return spw_options_settle(options, &reader.draft, reader.status);
}

int spw_options_read_file(spw_options *options, const char *path)
{
    if (!options || !path)
        return spw_fail_null();
    return spw_ini_read(path, NULL, 0, options, NULL);
}

const struct spw_ini_entry *spw_ini_find(const struct spw_ini_outline *outline,
                                         const struct spw_option *option)
{
    for (size_t i = 0; i < outline->count; i++)
        if (outline->items[i].option == option)
            return &outline->items[i];
    return NULL;
}
