#include <stdio.h>

#include "config/options_fixture.h"
#include "support/text_file.h"

/* Gives the line that an error blames, or 0. */
static unsigned long read_bytes(const char *bytes, size_t size_bytes)
{
    struct text_file file = text_file_from_bytes(bytes, size_bytes);
    int status = spw_options_read_file(options, file.path);

    text_file_close(&file);
    if (!status)
        return 0;
    assert_int_equal(status, -EINVAL);
    return blamed_line(file.path);
}

static void read_text(const char *text)
{
    if (read_bytes(text, strlen(text)))
        fail_now("%s", spw_last_error());
}

static const char sample[] = "version = 1\n"
                             "strict = yes\n"
                             "device.kind = emulated\n"
                             "\n"
                             "; the arena\n"
                             "[host]\n"
                             "size = 1.5 GiB # half of it\n"
                             "numa_node: 1\n"
                             "[disk]\n"
                             "path = \"/mnt/fast one\"\n";

static void a_file_sets_its_keys_and_no_others(void **state)
{
    assert_ok(spw_options_set(options, "host.size", "1G"));
    assert_ok(spw_options_set(options, "disk.size", "9G"));
    read_text("");
    read_text(sample);
    assert_string_equal(value_of("strict"), "yes");
    assert_string_equal(value_of("device.kind"), "emulated");
    assert_string_equal(value_of("host.size"), "1.5 GiB");
    assert_string_equal(value_of("host.numa_node"), "1");
    assert_string_equal(value_of("disk.path"), "/mnt/fast one");
    assert_string_equal(value_of("disk.size"), "9G");
}

static void an_indented_key_does_not_continue_the_one_before(void **state)
{
    read_text("[host]\nsize = 1G\n    pages = thp\n  [disk]\n\tsize = 2G\n");
    assert_string_equal(value_of("host.size"), "1G");
    assert_string_equal(value_of("host.pages"), "thp");
    assert_string_equal(value_of("disk.size"), "2G");
}

static void the_end_of_a_long_comment_is_not_a_setting(void **state)
{
    for (int width = 190; width < 410; width++) {
        char text[1024];

        snprintf(text, sizeof text, "#%*sstrict = 1\nhost.lock = no ;%*sstrict = 1\n", width, "",
                 width, "");
        read_text(text);
        assert_string_equal(value_of("strict"), "false");
    }
}

static void a_long_path_stays_whole(void **state)
{
    char text[4096];

    snprintf(text, sizeof text, "disk.path=/%04000d", 7);
    read_text(text);
    assert_string_equal(value_of("disk.path"), strchr(text, '/'));
}

static void quotes_and_comments_leave_the_path(void **state)
{
    static const char *const cases[][2] = {
        {"/a#1;2 # three", "/a#1;2"},
        {"/a b\t; c", "/a b"},
        {"/a=b:c", "/a=b:c"},
        {"/it's", "/it's"},
        {"\" /a # b \"; c", " /a # b "},
        {"'/a\"b'", "/a\"b"},
        {"\u201c/a\u201d", "/a"},
        {"# none", ""},
        {"\"\"", ""},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        char text[64];

        snprintf(text, sizeof text, "[disk]\npath = %s\n", cases[i][0]);
        read_text(text);
        assert_string_equal(value_of("disk.path"), cases[i][1]);
    }
}

static void a_key_may_be_repeated_with_the_same_meaning(void **state)
{
    read_text("host.size = 1G\n[host]\nsize = 1024M;\n[Spillway]\nversion=1\nstrict=on#yes\n");
    assert_string_equal(value_of("host.size"), "1G");
    assert_string_equal(value_of("strict"), "on");
}

static void a_mistake_is_blamed_on_its_line_and_sets_nothing(void **state)
{
    static const char *const cases[][2] = {
        {"size = 2G", "host.size is '1G' on line 3 but '2G' on line 4"},
        {"pagse = 4k", "'host.pagse'; did you mean 'host.pages'?"},
        {"pages = 8k", "host.pages cannot be '8k'"},
        {"pages =", "empty"},
        {"pages 4k", "expected 'key = value'"},
        {"pages # = 4k", "expected 'key = value'"},
        {"= 4k", "expected 'key = value'"},
        {"pages = \"4k", "no closing quote"},
        {"pages = '4k' 2m", "'2m' follows the closing quote"},
        {"[disk", "expected '[section]'"},
        {"[disk] size = 1G", "alone on its line"},
        {"strict = true", "'strict' does not belong in the section 'host'"},
        {"disk.size = 1G", "above the first section"},
        {"version = 1", "above the first section"},
        {"a_key_that_goes_on_and_on_and_on_and_on_and_on_and_on = 1", "too long"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        char text[128];
        int length = snprintf(text, sizeof text, "#\n[host]\nsize = 1G\n%s\n?\n", cases[i][0]);

        assert_int_equal(read_bytes(text, length), 4);
        assert_contains(spw_last_error(), cases[i][1]);
        assert_string_equal(value_of("host.size"), "auto");
    }
}

static void a_variable_in_the_file_suggests_its_own_key(void **state)
{
    static const char text[] = "SPILLWAY_HOST_SIZE=1G";

    assert_int_equal(read_bytes(text, strlen(text)), 1);
    assert_contains(spw_last_error(), "did you mean 'host.size'?");
}

static void only_a_known_version_is_read(void **state)
{
    static const char newer[] = "version = 2\nnew_key = 1\n", wrong[] = "version = one";

    assert_int_equal(read_bytes(newer, strlen(newer)), 1);
    assert_contains(spw_last_error(), "format version 2");
    assert_int_equal(read_bytes(wrong, strlen(wrong)), 1);
    assert_contains(spw_last_error(), "'one' is not a format version");
}

static void what_is_not_a_file_of_text_is_refused(void **state)
{
    assert_fails(spw_options_read_file(options, "/no/such.ini"), -ENOENT, "/no/such.ini: ");
    assert_fails(spw_options_read_file(options, "/dev/zero"), -EINVAL, "/dev/zero:1: ");
}

#define PICK(seed, list) ((list)[random_below(seed, SPW_COUNT(list))])

static void any_style_of_writing_reads_back(void **state)
{
    static const char *const blanks[] = {"", " ", "\t", "\u00a0", "    "};
    static const char *const endings[] = {"\n", "\r\n", "\r", " # a=b\n", "\t; [c]\r\n\r\n"};
    static const char *const sections[] = {"program", "PROGRAM", "Program"};
    static const char *const names[] = {"host_size", "Host-Size", "HOST.SIZE"};
    static const char *const quotes[] = {"", "\"", "'"};
    uint64_t seed = 3;

    for (int round = 0; round < 2000; round++) {
        const char *quote = PICK(&seed, quotes);
        char text[256], value[16];

        snprintf(value, sizeof value, "%d MiB", round);
        snprintf(text, sizeof text, "%s%s[%s%s]%s%s%s%s=%s%s%s%s%s", round % 2 ? "\ufeff" : "",
                 PICK(&seed, blanks), PICK(&seed, blanks), PICK(&seed, sections),
                 PICK(&seed, endings), PICK(&seed, blanks), PICK(&seed, names), PICK(&seed, blanks),
                 PICK(&seed, blanks), quote, value, quote, round % 3 ? PICK(&seed, endings) : "");
        read_text(text);
        assert_string_equal(value_of("program.host_size"), value);
    }
}

static void a_damaged_file_is_read_or_refused_whole(void **state)
{
    uint64_t seed = 4;
    int refusals = 0;

    for (int round = 0; round < 10000; round++) {
        char text[2 * sizeof sample];

        memcpy(text, sample, sizeof sample);
        assert_ok(spw_options_set(options, "strict", "off"));
        if (read_bytes(text, damage_text(&seed, text, strlen(sample), sizeof text))) {
            assert_string_equal(value_of("strict"), "off");
            refusals++;
        }
    }
    assert_in_range(refusals, 1000, 9900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_file_sets_its_keys_and_no_others, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_indented_key_does_not_continue_the_one_before, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_end_of_a_long_comment_is_not_a_setting, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_long_path_stays_whole, set_up, tear_down),
        cmocka_unit_test_setup_teardown(quotes_and_comments_leave_the_path, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_key_may_be_repeated_with_the_same_meaning, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_mistake_is_blamed_on_its_line_and_sets_nothing, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_variable_in_the_file_suggests_its_own_key, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(only_a_known_version_is_read, set_up, tear_down),
        cmocka_unit_test_setup_teardown(what_is_not_a_file_of_text_is_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(any_style_of_writing_reads_back, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_damaged_file_is_read_or_refused_whole, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
