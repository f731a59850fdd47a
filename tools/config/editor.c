#include "config/editor.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "config/encoding.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Comments of new lines start here, unless the setting is longer. */
enum { COMMENT_COLUMN = 28 };

void editor_close(struct editor *editor)
{
    free(editor->text);
    free(editor->outline.items);
    spw_options_clear(&editor->options);
    *editor = (struct editor){0};
}

/* Makes these bytes the editor's, if the reader accepts them. */
static int adopt(struct editor *editor, const char *bytes, size_t size_bytes)
{
    struct editor next = {.path = editor->path};

    if (size_bytes >= 2)
        next.encoding = spw_tell_encoding((uint8_t)bytes[0], (uint8_t)bytes[1]);
    int status = spw_ini_read(next.path, bytes, size_bytes, &next.options, &next.outline);
    if (!status && !(next.text = encoding_decode(next.encoding, bytes, size_bytes)))
        status = -ENOMEM;
    editor_close(status ? &next : editor);
    if (!status)
        *editor = next;
    return status;
}

static int fail_to_read(const char *path)
{
    int status = errno ? -errno : -EIO;

    spw_set_error("%s", spw_errno_text(status));
    spw_blame_file(path, "");
    return status;
}

int editor_start(struct editor *editor, const char *path)
{
    *editor = (struct editor){.path = path};
    return adopt(editor, "", 0);
}

int editor_open(struct editor *editor, const char *path, bool may_be_new)
{
    *editor = (struct editor){.path = path};

    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT && may_be_new ? adopt(editor, "", 0) : fail_to_read(path);

    /* One byte too many is enough for the reader to refuse the file. */
    char *bytes = spw_allocate(SPW_INI_FILE_BYTES + 1, 1);
    int status = -ENOMEM;
    if (bytes) {
        size_t size_bytes = fread(bytes, 1, SPW_INI_FILE_BYTES + 1, file);

        status = ferror(file) ? fail_to_read(path) : adopt(editor, bytes, size_bytes);
    }
    free(bytes);
    fclose(file);
    return status;
}

int editor_write(FILE *stream, const void *editor)
{
    const struct editor *self = editor;

    return encoding_write(stream, self->encoding, self->text);
}

/* A new text, made by copying the old one from front to back with changes on the way. */
struct revision {
    struct editor *editor;
    FILE *stream;
    char *text;
    size_t size_bytes;
    const char *uncopied;
};

static int revision_start(struct revision *revision, struct editor *editor)
{
    *revision = (struct revision){.editor = editor, .uncopied = editor->text};
    revision->stream = open_memstream(&revision->text, &revision->size_bytes);
    return revision->stream ? 0 : spw_fail_memory();
}

/* Copies up to the span and skips it, so that what is written next takes its place. */
static void revision_cut(struct revision *revision, struct editor_span span)
{
    fwrite(revision->uncopied, 1, (size_t)(span.start - revision->uncopied), revision->stream);
    revision->uncopied = span.start + span.size_bytes;
}

static int close_memory_stream(FILE *stream, int status)
{
    bool has_failed = ferror(stream);

    return (fclose(stream) || has_failed) && !status ? spw_fail_memory() : status;
}

static int revision_finish(struct revision *revision)
{
    char *bytes = NULL;
    size_t size_bytes = 0;

    fputs(revision->uncopied, revision->stream);
    int status = close_memory_stream(revision->stream, 0);
    FILE *encoded = status ? NULL : open_memstream(&bytes, &size_bytes);
    if (encoded)
        status = close_memory_stream(
            encoded, encoding_write(encoded, revision->editor->encoding, revision->text));
    else
        status = spw_fail_memory();
    if (!status)
        status = adopt(revision->editor, bytes, size_bytes);
    free(bytes);
    free(revision->text);
    return status;
}

int editor_replace(struct editor *editor, struct editor_span span, const char *replacement)
{
    struct revision revision;

    if (revision_start(&revision, editor))
        return -ENOMEM;
    revision_cut(&revision, span);
    fputs(replacement, revision.stream);
    return revision_finish(&revision);
}

static const char *end_of_line(const char *text)
{
    return text + strcspn(text, "\r\n");
}

/* From the start of one line to the start of a later one, and past its byte order marks. */
static const char *skip_lines(const char *text, uint64_t count)
{
    for (; count; count--) {
        text = end_of_line(text);
        text += strncmp(text, "\r\n", 2) ? 1 : 2;
    }
    while (!strncmp(text, BYTE_ORDER_MARK, 3))
        text += 3;
    return text;
}

struct editor_span editor_after_value(const struct editor *editor,
                                      const struct spw_ini_entry *entry)
{
    const char *start = skip_lines(editor->text, entry->line_number - 1) + entry->value_end;

    return (struct editor_span){start, (size_t)(end_of_line(start) - start)};
}

/* New lines end as the file's first does. */
static const char *line_ending(const struct editor *editor)
{
    const char *end = end_of_line(editor->text);

    return *end != '\r' ? "\n" : end[1] == '\n' ? "\r\n" : "\r";
}

/* A file that lacks its last line ending goes on lacking it. */
int editor_append(struct editor *editor, const char *lines)
{
    const char *ending = line_ending(editor), *end = strchr(editor->text, '\0');
    bool is_open = *skip_lines(editor->text, 0) && !strchr("\r\n", end[-1]);
    struct revision revision;

    if (revision_start(&revision, editor))
        return -ENOMEM;
    revision_cut(&revision, (struct editor_span){end, 0});
    for (; *lines; lines = skip_lines(lines, 1))
        fprintf(revision.stream, "%s%.*s%s", is_open ? ending : "",
                (int)(end_of_line(lines) - lines), lines, is_open ? "" : ending);
    return revision_finish(&revision);
}

struct spelling {
    char text[PATH_MAX + 8];
};

static bool needs_quotes(const char *value)
{
    for (const char *c = value; *c; c++)
        if (*c <= ' ' || *c >= 0x7f || strchr("#;\"'", *c))
            return true;
    return !*value;
}

static int spell(const struct spw_option *option, const char *value, bool must_quote,
                 struct spelling *spelling)
{
    static const char *const quotes[][2] = {
        {"", ""}, {"\"", "\""}, {"'", "'"}, {u8"\u201c", u8"\u201d"}, {u8"\u2018", u8"\u2019"}};
    struct spw_settings unused;
    size_t choice = must_quote || needs_quotes(value);

    int status = spw_option_parse(option, value, &unused);
    if (status)
        return status;
    while (choice && choice < SPW_COUNT(quotes) && strstr(value, quotes[choice][1]))
        choice++;
    if (choice == SPW_COUNT(quotes) || *end_of_line(value))
        return spw_fail(-EINVAL,
                        "%s cannot be %s in a file, where a value has no line break and not "
                        "every kind of quote",
                        option->key, SPW_QUOTE(value));
    snprintf(spelling->text, sizeof spelling->text, "%s%s%s", quotes[choice][0], value,
             quotes[choice][1]);
    return 0;
}

static int replace_values(struct editor *editor, const struct spw_option *option, const char *value)
{
    struct spelling plain, quoted;
    struct revision revision;
    const char *line = editor->text;
    uint64_t line_number = 1;

    int status = spell(option, value, false, &plain);
    if (!status)
        status = spell(option, value, true, &quoted);
    if (!status)
        status = revision_start(&revision, editor);
    if (status)
        return status;
    for (size_t i = 0; i < editor->outline.count; i++) {
        const struct spw_ini_entry *entry = &editor->outline.items[i];

        if (entry->option != option)
            continue;
        line = skip_lines(line, entry->line_number - line_number);
        line_number = entry->line_number;
        revision_cut(&revision, (struct editor_span){line + entry->value_start,
                                                     entry->value_end - entry->value_start});
        /* A bare path would swallow a comment that touches it. */
        bool touches = *revision.uncopied && !spw_blank_bytes(revision.uncopied);
        fputs(spw_option_names_files(option) && touches ? quoted.text : plain.text,
              revision.stream);
    }
    return revision_finish(&revision);
}

/* The last heading or setting of the last section with this name, or NULL. */
static const struct spw_ini_entry *end_of_section(const struct editor *editor, const char *name)
{
    const struct spw_ini_entry *last = NULL;
    bool is_inside = !strcmp(name, SPW_INI_TOP_SECTION);

    for (size_t i = 0; i < editor->outline.count; i++) {
        const struct spw_ini_entry *entry = &editor->outline.items[i];

        if (!entry->option)
            is_inside = spw_same_word(entry->section, name);
        if (is_inside)
            last = entry;
    }
    return last;
}

static int add_setting(struct editor *editor, const struct spw_option *option, const char *value,
                       const char *comment)
{
    const char *dot = strchr(option->key, '.'), *name = dot ? dot + 1 : option->key;
    char section[SPW_INI_NAME_BYTES + 1] = SPW_INI_TOP_SECTION, *addition;
    char opening[sizeof section + 8];
    struct spelling spelling;

    int status = spell(option, value, false, &spelling);
    if (status)
        return status;
    if (dot)
        snprintf(section, sizeof section, "%.*s", (int)(dot - option->key), option->key);
    const struct spw_ini_entry *last = end_of_section(editor, section);
    if (last)
        snprintf(opening, sizeof opening, "%s", line_ending(editor));
    else
        snprintf(opening, sizeof opening, "%s[%s]\n", *editor->text ? "\n" : "", section);

    int value_columns = comment ? (int)spw_excess(COMMENT_COLUMN - 5, strlen(name)) : 0;
    if (asprintf(&addition, "%s%s = %-*s%s%s%s", opening, name, value_columns, spelling.text,
                 comment ? "  # " : "", comment ? comment : "", last ? "" : "\n") < 0)
        return spw_fail_memory();
    if (last) {
        const char *end = end_of_line(skip_lines(editor->text, last->line_number - 1));

        status = editor_replace(editor, (struct editor_span){end, 0}, addition);
    } else {
        status = editor_append(editor, addition);
    }
    free(addition);
    return status;
}

int editor_set(struct editor *editor, const struct spw_option *option, const char *value,
               const char *comment)
{
    return spw_ini_find(&editor->outline, option) ? replace_values(editor, option, value)
                                                  : add_setting(editor, option, value, comment);
}
