#include "fuzz/reading.h"

void check_message(void)
{
    const char *message = spw_last_error();

    assert_true(*message);
    for (const char *c = message; *c; c++)
        if ((unsigned char)*c < ' ')
            fail_now("the message \"%s\" has a control character", message);
}

/* Gives the description of the file, or else why it was refused, without the path. */
static char *outcome_of(const struct text_format *format, const char *path, int *status)
{
    char *text = NULL;
    size_t size_bytes;
    FILE *stream = open_memstream(&text, &size_bytes);

    assert_non_null(stream);
    *status = format->describe(path, stream);
    if (*status) {
        assert_int_equal(*status, -EINVAL);
        check_message();
        assert_int_equal(strncmp(spw_last_error(), path, strlen(path)), 0);
        if (!format->blames_no_line)
            blamed_line(path);
        fputs(spw_last_error() + strlen(path), stream);
    }
    assert_int_equal(fclose(stream), 0);
    return text;
}

static void expect_outcome(const struct text_format *format, struct text_file file,
                           const char *expected)
{
    int status;
    char *outcome = outcome_of(format, file.path, &status);

    assert_string_equal(outcome, expected);
    free(outcome);
    text_file_close(&file);
}

static bool is_plain_text(const char *bytes, size_t size_bytes)
{
    for (size_t i = 0; i < size_bytes; i++)
        if (!bytes[i] || bytes[i] == '\r' || bytes[i] & 0x80)
            return false;
    return size_bytes;
}

/* UTF-16 with a byte order mark and CRLF. */
static struct text_file save_as_windows_does(const char *bytes, size_t size_bytes)
{
    char *saved = malloc(2 + 4 * size_bytes);

    assert_non_null(saved);
    char *end = mempcpy(saved, "\xff\xfe", 2);
    for (size_t i = 0; i < size_bytes; i++) {
        if (bytes[i] == '\n')
            end = mempcpy(end, "\r", 2);
        *end++ = bytes[i];
        *end++ = '\0';
    }
    struct text_file file = text_file_from_bytes(saved, end - saved);
    free(saved);
    return file;
}

bool check_reading(const struct text_format *format, const char *bytes, size_t size_bytes)
{
    struct text_file file = text_file_from_bytes(bytes, size_bytes);
    int status;
    char *outcome = outcome_of(format, file.path, &status);

    if (is_plain_text(bytes, size_bytes))
        expect_outcome(format, save_as_windows_does(bytes, size_bytes), outcome);
    if (!status && format->copy) {
        struct text_file copy = text_file_from("");

        if (format->copy(file.path, copy.path))
            expect_outcome(format, copy, outcome);
        else
            text_file_close(&copy);
    }
    free(outcome);
    text_file_close(&file);
    return !status;
}
