/* The log of requests that spillway bench cache replays. */
#include <stdio.h>
#include <unistd.h>

#include "cache_bench/request_log.h"
#include "support/test.h"
#include "support/text_file.h"

#define GOOD "{\"hash_ids\": [1]}\n"

static struct request_log found;
static struct text_file file;

static int read_bytes(const void *bytes, size_t size_bytes)
{
    request_log_free(&found);
    file = text_file_from_bytes(bytes, size_bytes);
    int status = request_log_read(file.path, &found);
    text_file_close(&file);
    return status;
}

static int read_text(const char *text)
{
    return read_bytes(text, strlen(text));
}

/* The log with a letter for each distinct id, in the order of their first use, such as "ab|ac|". */
static const char *outline(void)
{
    static char text[4096];
    struct block_key seen[26];
    size_t seen_count = 0, length = 0;

    for (size_t i = 0; i < found.requests.count; i++) {
        for (size_t j = 0; j < found.requests.items[i].count; j++) {
            size_t letter = 0;

            seen[seen_count] = found.keys.items[found.requests.items[i].first + j];
            while (memcmp(&seen[letter], &seen[seen_count], sizeof *seen) != 0)
                letter++;
            seen_count += letter == seen_count;
            text[length++] = (char)('a' + letter);
        }
        text[length++] = '|';
    }
    text[length] = '\0';
    assert_int_equal(found.distinct_count, seen_count);
    return text;
}

static void assert_outline(const char *text, const char *expected)
{
    assert_ok(read_text(text));
    assert_string_equal(outline(), expected);
}

static void assert_blames(const char *text, unsigned long line, const char *part)
{
    assert_fails(read_text(text), -EINVAL, part);
    assert_int_equal(blamed_line(file.path), line);
}

static void requests_keep_their_order_and_lines(void **state)
{
    assert_outline("{\"hash_ids\":[5,6,5]}\n\n \t\n{\"hash_ids\":[]}\n{\"hash_ids\":[5,7]}",
                   "aba||ac|");
    assert_int_equal(found.requests.items[2].line_number, 5);
    assert_int_equal(found.longest_count, 3);
}

static void other_keys_are_ignored_whatever_they_hold(void **state)
{
    assert_outline("{\"a\": 123456789012345678901234567890, \"b\": \"\\\" 1234567890123456789012 "
                   "\\u0000 [[\\\\\", \"c\": {\"hash_ids\": [9]}, \"d\": 0.12345678901234567890123,"
                   " \"hash_ids\": [1, 2], \"e\": [true, false, NaN, -Infinity]}",
                   "ab|");
}

static void ids_of_any_size_stay_apart(void **state)
{
    assert_outline("{\"hash_ids\": [9007199254740992, 9007199254740993, 9223372036854775807, "
                   "9223372036854775808, -9223372036854775808, 18446744073709551615, -1, 0, "
                   "18446744073709551616, 340282366920938463463374607431768211456, \"0x0\", "
                   "18446744073709551615]}",
                   "abcdefghijkf|");
    assert_outline("{\"hash_ids\": [70, 70.0, 7e1, \"70\", 0, -0, -0.0]}", "aaaabbb|");
}

static void an_id_has_the_same_key_in_every_log(void **state)
{
    assert_ok(read_text("{\"hash_ids\": [8, 9]}"));
    struct block_key nine = found.keys.items[1];

    assert_ok(read_text("{\"hash_ids\": [9]}"));
    assert_memory_equal(found.keys.items, &nine, sizeof nine);
}

static void it_reads_files_as_they_are_saved(void **state)
{
    static const uint16_t wide[] = u"\ufeff{\"hash_ids\":[1,2]}\r\n{\"é\":0,\"hash_ids\":[1]}";
    static const char piped[] = GOOD GOOD;
    char path[32];
    int ends[2];

    assert_outline("\xef\xbb\xbf{\"hash_ids\":[1,2]}\r\n\r\n{\"hash_ids\":[1]}\xc2\xa0\r", "ab|a|");
    assert_outline("{\"hash_ids\":\u00a0[1\u00a0,\u202f1, \"a b\", \"a\u00a0b\"]}", "aabc|");
    assert_ok(read_bytes(wide, sizeof wide - sizeof *wide));
    assert_string_equal(outline(), "ab|a|");

    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], piped, strlen(piped)), strlen(piped));
    close(ends[1]);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    request_log_free(&found);
    assert_ok(request_log_read(path, &found));
    assert_string_equal(outline(), "a|a|");
    close(ends[0]);
}

static void bad_input_is_refused_with_its_line_and_cause(void **state)
{
    assert_blames("", 1, "there is no request");
    assert_blames("\n \n", 2, "there is no request");
    assert_blames(GOOD "{\"ids\": [1]}", 2, "there is no hash_ids");
    assert_blames(GOOD "\n{\"hash_ids\": \"1,2\"}", 3, "hash_ids is no list");
    assert_blames("[{\"hash_ids\": [1]}]", 1, "jq -c");
    assert_blames("{\n\"hash_ids\": [1]\n}", 1, "each line is one whole request");
    assert_blames(GOOD "{\"hash_ids\": [1, 2", 2, "end of file");
    assert_blames("{\"hash_ids\": [1]} {\"hash_ids\": [2]}", 1, "end of file expected near '{'");
    assert_blames("{\"hash_ids\": [1], \"hash_ids\": [2]}", 1, "duplicate");
    assert_blames("{\"hash_ids\": [1, \"\xff\"]}", 1, "0xff");
    assert_blames("{\"hash_ids\": [1, \x1b]}", 1, "near '\\x1b'");

    static const char *const no_ids[] = {"1.5", "NaN", "true", "[2]", "{}", "\"\"", "1.8e19"};
    for (size_t i = 0; i < SPW_COUNT(no_ids); i++) {
        char line[64];

        snprintf(line, sizeof line, "{\"hash_ids\": [1, %s]}", no_ids[i]);
        assert_blames(line, 1, "item 2 of hash_ids is no id");
    }
}

static int read_nested(size_t depth)
{
    char line[256] = "{\"hash_ids\": [1], \"deep\": ", *end = line + strlen(line);

    memset(end, '[', depth - 1);
    memset(end + depth - 1, ']', depth - 1);
    end[2 * (depth - 1)] = '}';
    return read_text(line);
}

static void nesting_may_reach_its_limit(void **state)
{
    assert_ok(read_nested(64));
    assert_fails(read_nested(65), -EINVAL, "deeper than the limit of 64");
}

static void damaged_text_is_read_or_blamed_on_a_line(void **state)
{
    static const char whole[] =
        "{\"t\": \"a\\\"b\", \"hash_ids\": [1, 18446744073709551615, 2.0]}\n"
        "{\"hash_ids\": [\"x\"], \"more\": {\"n\": [-1e3]}}\n";
    uint64_t seed = 1, refused_count = 0;

    for (int round = 0; round < 3000; round++) {
        char text[2 * sizeof whole];

        memcpy(text, whole, sizeof whole);
        int status = read_bytes(text, damage_text(&seed, text, strlen(whole), sizeof text));
        if (!status) {
            assert_non_null(strchr(outline(), '|'));
            continue;
        }
        assert_int_equal(status, -EINVAL);
        assert_true(blamed_line(file.path) >= 1);
        refused_count++;
    }
    assert_in_range(refused_count, 1, 2999);
}

static int free_log(void **state)
{
    request_log_free(&found);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_keep_their_order_and_lines),
        cmocka_unit_test(other_keys_are_ignored_whatever_they_hold),
        cmocka_unit_test(ids_of_any_size_stay_apart),
        cmocka_unit_test(an_id_has_the_same_key_in_every_log),
        cmocka_unit_test(it_reads_files_as_they_are_saved),
        cmocka_unit_test(bad_input_is_refused_with_its_line_and_cause),
        cmocka_unit_test(nesting_may_reach_its_limit),
        cmocka_unit_test(damaged_text_is_read_or_blamed_on_a_line),
    };

    return cmocka_run_group_tests(tests, NULL, free_log);
}
