#include "base/lines.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <uchar.h>
#include <unistd.h>

#include "support/test.h"
#include "support/text_file.h"

enum { MAX_LINE_BYTES = 16, MAX_FILE_BYTES = 1 << 20 };

/* What the latest read gave, with '|' after each line. */
static char joined[MAX_FILE_BYTES];

static int read_path(const char *path)
{
    struct spw_lines *lines;
    char *line, *end = joined;

    *end = '\0';
    int status = spw_lines_open(path, MAX_LINE_BYTES, MAX_FILE_BYTES, &lines);
    if (status)
        return status;
    while ((status = spw_lines_next(lines, &line)) == 0 && line)
        end = stpcpy(stpcpy(end, line), "|");
    spw_lines_close(lines);
    return status;
}

static int read_bytes(const void *bytes, size_t size_bytes)
{
    struct text_file file = text_file_from_bytes(bytes, size_bytes);
    int status = read_path(file.path);

    text_file_close(&file);
    return status;
}

#define READ(literal) read_bytes(literal, sizeof(literal) - 1)

static void every_line_ending_ends_one_line(void **state)
{
    assert_ok(READ("a\nb\r\nc\rd\n\n\r\n\re"));
    assert_string_equal(joined, "a|b|c|d||||e|");
    assert_ok(READ("a\r\n"));
    assert_string_equal(joined, "a|");
    assert_ok(READ("a"));
    assert_string_equal(joined, "a|");
    assert_ok(READ(""));
    assert_string_equal(joined, "");
}

static void byte_order_marks_are_dropped(void **state)
{
    assert_ok(READ("\ufeffa\n\ufeffb\n"));
    assert_string_equal(joined, "a|b|");
}

static void utf16_becomes_utf8(void **state)
{
    static const char16_t text[] = u"\ufeffa\u00e9\r\n\u0a0d\U0001f600";
    char swapped[sizeof text - 2];
    const char *const byte_orders[] = {(const char *)text, swapped};

    swab(text, swapped, sizeof swapped);
    for (size_t i = 0; i < 4; i++) {
        size_t skipped_mark = i & 2;

        assert_ok(read_bytes(byte_orders[i & 1] + skipped_mark, sizeof swapped - skipped_mark));
        assert_string_equal(joined, "a\u00e9|\u0a0d\U0001f600|");
    }
}

static void what_is_not_text_is_refused_at_its_line(void **state)
{
    assert_fails(READ("ab\r\ncd\0ef"), -EINVAL, ":2: a NUL byte");
    assert_fails(READ("\xff\xfe\0\0a\0\0\0"), -EINVAL, "UTF-32");
    assert_fails(READ("\xff\xfe\n\0x"), -EINVAL, ":2: the file starts as UTF-16");
    assert_fails(READ("\xff\xfe\x00\xd8x\0"), -EINVAL, "UTF-16");
    assert_fails(READ("\xff\xfe\x00\xdc\x00\xdc"), -EINVAL, "UTF-16");
    assert_fails(read_path("/dev/zero"), -EINVAL, "/dev/zero:1: a NUL byte");
}

static void limits_are_exact(void **state)
{
    static char blank_lines[MAX_FILE_BYTES + 1];

    assert_ok(READ("0123456789abcdef\r\n"));
    assert_fails(READ("\n0123456789abcdefg"), -EINVAL, ":2: the line is longer than the limit");
    for (size_t i = 0; i < sizeof blank_lines; i++)
        blank_lines[i] = "\r\n"[i % 2];
    assert_ok(read_bytes(blank_lines, MAX_FILE_BYTES));
    assert_fails(read_bytes(blank_lines, MAX_FILE_BYTES + 1), -EINVAL, "limit of 1 MiB");
}

static void lines_may_straddle_reads(void **state)
{
    static char text[MAX_FILE_BYTES], expected[MAX_FILE_BYTES];
    char *end = text, *expected_end = expected;

    for (int i = 0; i < 100000; i++) {
        end += snprintf(end, 16, "%d\r\n", i);
        expected_end += snprintf(expected_end, 16, "%d|", i);
    }
    assert_ok(read_bytes(text, end - text));
    assert_int_equal(strcmp(joined, expected), 0);
}

/* Writes a byte only once the one before has been read, so each read gives just one. */
static void *trickle(void *argument)
{
    static const char text[] = "\xff\xfex\0\r\0\n\0y";
    int fd = *(int *)argument, unread;

    for (size_t i = 0; i < sizeof text && write(fd, &text[i], 1) == 1; i++)
        while (ioctl(fd, FIONREAD, &unread) == 0 && unread)
            sched_yield();
    close(fd);
    return NULL;
}

static void a_pipe_may_give_one_byte_at_a_time(void **state)
{
    pthread_t writer;
    char path[32];
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    assert_int_equal(pthread_create(&writer, NULL, trickle, &ends[1]), 0);
    assert_ok(read_path(path));
    assert_string_equal(joined, "x|y|");
    pthread_join(writer, NULL);
    close(ends[0]);
}

static void a_file_that_cannot_be_read_gives_its_errno(void **state)
{
    char long_path[3000] = "";

    assert_fails(read_path("/no/such/file"), -ENOENT, "/no/such/file: No such file");
    assert_fails(read_path("/"), -EISDIR, "/: Is a directory");
    assert_fails(read_path(""), -EINVAL, "empty");
    assert_fails(read_path(NULL), -EINVAL, "NULL");
    memset(long_path, 'x', sizeof long_path - 1);
    assert_fails(read_path(long_path), -ENAMETOOLONG, "x: File name too long");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_line_ending_ends_one_line),
        cmocka_unit_test(byte_order_marks_are_dropped),
        cmocka_unit_test(utf16_becomes_utf8),
        cmocka_unit_test(what_is_not_text_is_refused_at_its_line),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(lines_may_straddle_reads),
        cmocka_unit_test(a_pipe_may_give_one_byte_at_a_time),
        cmocka_unit_test(a_file_that_cannot_be_read_gives_its_errno),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
