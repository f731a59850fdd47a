#include "base/text.h"

#include "base/suggest.h"
#include "support/test.h"

static void trimming_knows_unicode_spaces(void **state)
{
    char padded[] = "\t\u00a0 voil\u00e0 b\u00e0\u202f\u3000\r", blank[] = " \u2003";

    assert_string_equal(spw_trim(padded), "voil\u00e0 b\u00e0");
    assert_string_equal(spw_trim(blank), "");
    assert_int_equal(spw_blank_bytes("\xe2\x80"), 0);
}

static void words_match_in_any_case_and_with_any_joint(void **state)
{
    static const char *const words[] = {"auto", "io_uring", "threads", NULL};

    assert_true(spw_same_word("Disk-Read_Bandwidth", "disk.read_bandwidth"));
    assert_false(spw_same_word("disk", "disks"));
    assert_false(spw_same_word("disks", "disk"));
    assert_int_equal(spw_find_word("IO-URING", words), 1);
    assert_int_equal(spw_find_word("", words), -1);
    assert_string_equal(SPW_LIST(words), "auto, io_uring or threads");
}

static void quotes_are_short_and_printable(void **state)
{
    char text[400] = "";

    assert_string_equal(SPW_QUOTE("a\x1b[0m"), "'a\\x1b[0m'");
    for (size_t at = 0; at + 4 < sizeof text; at += 3)
        memcpy(text + at, "\u20ac", 4);
    assert_contains(SPW_QUOTE(text), "\u20ac...'");
    memset(text, '\n', sizeof text - 1);
    assert_contains(SPW_QUOTE(text), "\\x0a...'");
}

static void each_slip_is_one_edit(void **state)
{
    assert_int_equal(spw_edit_distance("HOST_SIZE", "host.size", 9), 0);
    assert_int_equal(spw_edit_distance("hots", "host", 9), 1);
    assert_int_equal(spw_edit_distance("hst", "host", 9), 1);
    assert_int_equal(spw_edit_distance("xhosty", "host", 9), 2);
    assert_int_equal(spw_edit_distance("", "host", 9), 4);
    assert_int_equal(spw_edit_distance("abcdef", "uvwxyz", 3), 3);
}

static void a_slip_deep_in_a_long_word_is_one_edit(void **state)
{
    char a[300] = "", b[300] = "";

    memset(a, 'a', sizeof a - 1);
    memset(b, 'a', sizeof b - 1);
    b[150] = 'b';
    assert_int_equal(spw_edit_distance(a, b, SIZE_MAX), 1);
    memset(b, 'b', sizeof b - 1);
    assert_int_equal(spw_edit_distance(a, b, SIZE_MAX), sizeof a - 1);
}

static void the_nearest_word_may_be_one_that_was_cut_short(void **state)
{
    static const char *const words[] = {"host.lock", "host.numa_node", "host.size", NULL};

    assert_string_equal(spw_likely_word("host.sise", words), "host.size");
    assert_string_equal(spw_likely_word("host.numa", words), "host.numa_node");
    assert_null(spw_likely_word("host", words + 3));
}

static void a_word_that_is_like_none_gets_no_guess(void **state)
{
    static const char *const words[] = {"run", "schedule", NULL};

    assert_string_equal(spw_guess("rnu", words).text, "; did you mean 'run'?");
    assert_string_equal(spw_guess("sched", words).text, "; did you mean 'schedule'?");
    assert_string_equal(spw_guess("version", words).text, "");
    assert_string_equal(spw_guess("", words).text, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trimming_knows_unicode_spaces),
        cmocka_unit_test(words_match_in_any_case_and_with_any_joint),
        cmocka_unit_test(quotes_are_short_and_printable),
        cmocka_unit_test(each_slip_is_one_edit),
        cmocka_unit_test(a_slip_deep_in_a_long_word_is_one_edit),
        cmocka_unit_test(the_nearest_word_may_be_one_that_was_cut_short),
        cmocka_unit_test(a_word_that_is_like_none_gets_no_guess),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
