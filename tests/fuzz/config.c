/*
 * An input that starts with "SPILLWAY_" is an environment, a variable to a line. One that starts
 * with '-' is a command line, an argument to a line. Any other is an INI file, to read and edit.
 */
#include <unistd.h>

#include "command.h"
#include "config/editor.h"
#include "fuzz/reading.h"
#include "fuzz/targets.h"
#include "tune/marks.h"
#include "value_list.h"

enum { MOST_VARIABLES = 8, MOST_ARGUMENTS = 8 };

/* Each value is valid, and a failure has set none. `description` may be NULL. */
static void describe_options(const spw_options *options, int status, FILE *description)
{
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        if (!options->values[i])
            continue;
        assert_int_equal(status, 0);
        assert_true(
            spw_option_values_agree(&spw_option_table[i], options->values[i], options->values[i]));
        if (description)
            fprintf(description, "%s <%s>\n", spw_option_table[i].key, options->values[i]);
    }
}

static int describe(const char *path, FILE *description)
{
    spw_options options = {0};
    int status = spw_options_read_file(&options, path);

    describe_options(&options, status, description);
    spw_options_clear(&options);
    return status;
}

/* Sets each value in a new file. One with every kind of quote in it cannot be written. */
static bool copy(const char *path, const char *copy_path)
{
    spw_options options = {0};
    struct editor editor;
    FILE *stream = fopen(copy_path, "we");
    int status = 0;

    assert_non_null(stream);
    assert_ok(spw_options_read_file(&options, path));
    assert_ok(editor_start(&editor, copy_path));
    for (size_t i = 0; i < SPW_OPTION_COUNT && !status; i++)
        if (options.values[i])
            status = editor_set(&editor, &spw_option_table[i], options.values[i], NULL);
    if (status)
        assert_contains(spw_last_error(), "every kind of quote");
    assert_ok(editor_write(stream, &editor));
    assert_int_equal(fclose(stream), 0);
    editor_close(&editor);
    spw_options_clear(&options);
    return !status;
}

static void expect_bytes(const struct editor *editor, const char *bytes, size_t size_bytes)
{
    char *written = NULL;
    size_t written_bytes;
    FILE *stream = open_memstream(&written, &written_bytes);

    assert_ok(editor_write(stream, editor));
    assert_int_equal(fclose(stream), 0);
    assert_int_equal(written_bytes, size_bytes);
    assert_int_equal(memcmp(written, bytes, size_bytes), 0);
    free(written);
}

/* Setting the file's first option and one other to their defaults changes nothing else. */
static void check_editing(const char *bytes, size_t size_bytes)
{
    struct text_file file = text_file_from_bytes(bytes, size_bytes);
    const struct spw_option *other = &spw_option_table[size_bytes % SPW_OPTION_COUNT];
    const struct spw_option *first = NULL;
    spw_options expected = {0};
    struct editor editor;

    assert_ok(spw_options_read_file(&expected, file.path));
    assert_ok(editor_open(&editor, file.path, false));
    expect_bytes(&editor, bytes, size_bytes);
    for (size_t i = 0; i < editor.outline.count && !first; i++)
        first = editor.outline.items[i].option;
    if (first) {
        assert_ok(marks_set_for_user(&editor, first, first->default_value));
        assert_ok(spw_options_assign(&expected, first, first->default_value));
    }
    assert_ok(marks_explain(&editor));
    assert_ok(marks_set(&editor, other, other->default_value, "its meaning"));
    assert_ok(spw_options_assign(&expected, other, other->default_value));
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        assert_int_equal(!editor.options.values[i], !expected.values[i]);
        if (expected.values[i])
            assert_string_equal(editor.options.values[i], expected.values[i]);
    }
    editor_close(&editor);
    spw_options_clear(&expected);
    text_file_close(&file);
}

static int read_environment(char *text)
{
    char *variables[MOST_VARIABLES + 1] = {0}, **real = environ;
    spw_options options = {0};

    for (size_t i = 0; i < MOST_VARIABLES; i++)
        variables[i] = strsep(&text, "\n");
    environ = variables;
    int status = spw_options_read_environment(&options);
    environ = real;
    describe_options(&options, status, NULL);
    spw_options_clear(&options);
    return status;
}

/* In place of the command's, which prints. */
void command_notice(void *context, const char *message)
{
    assert_true(*message);
}

/* The file that --config names is not opened. */
static int read_command_line(char *text)
{
    struct flag flags[] = {{.name = "size", .values = "SIZE,...", .alias = "s"}, {.name = "json"}};
    struct command_line line = {.flags = flags, .flag_count = SPW_COUNT(flags)};
    char *arguments[MOST_ARGUMENTS];
    struct option_flags given = {0};
    struct value_list sizes = {0};
    spw_options options = {0};
    int count = 0;

    while (text && count < MOST_ARGUMENTS)
        arguments[count++] = strsep(&text, "\n");
    int status = flags_collect(count, arguments, &line, &given);
    if (!status)
        status = value_list_read(&flags[0], &size_syntax, &sizes);
    assert_in_range(sizes.count, !status && flags[0].value, MOST_LISTED_VALUES);
    if (!status)
        status = flags_set_options(&given, &options);
    if (!status)
        describe_options(&options, status, NULL);
    spw_options_clear(&options);
    return status;
}

static bool starts_with(const char *bytes, size_t size_bytes, const char *start)
{
    return size_bytes >= strlen(start) && !memcmp(bytes, start, strlen(start));
}

static bool check_string(int (*parse)(char *text), const char *bytes, size_t size_bytes)
{
    char *text = strndup(bytes, size_bytes);

    assert_non_null(text);
    int status = parse(text);
    free(text);
    if (status)
        check_message();
    return !status;
}

bool fuzz_config(const char *bytes, size_t size_bytes)
{
    static const struct text_format ini = {.describe = describe, .copy = copy};

    if (starts_with(bytes, size_bytes, "SPILLWAY_"))
        return check_string(read_environment, bytes, size_bytes);
    if (starts_with(bytes, size_bytes, "-"))
        return check_string(read_command_line, bytes, size_bytes);
    if (!check_reading(&ini, bytes, size_bytes))
        return false;
    check_editing(bytes, size_bytes);
    return true;
}
