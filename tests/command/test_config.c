/* spillway config. */
#include "command/workplace.h"
#include "config/table.h"

static void set_variables(void)
{
    setenv("SPILLWAY_HOST_SIZE", "2G", true);
    setenv("SPILLWAY_STRICT", "yes", true);
}

static const struct process *show(const char *flags)
{
    put_file("a.ini",
             "\xef\xbb\xbf# mine\r\n[HOST]\r\nsize = '1G' ;x\r\n\r\npages: thp\r\npages=thp");
    return run_command((struct launch){.prepare = set_variables},
                       "config --config a.ini --host-size 3G %s", flags);
}

static void the_table_names_each_source_and_what_it_overrides(void **state)
{
    const char *table = show("--disk-path /a\033[2J")->output;

    assert_contains(table, "Key                     Value      From\n"
                           "device.kind             auto       default\n");
    assert_contains(table, "host.size               3G         --host-size, overrides 2G from "
                           "SPILLWAY_HOST_SIZE and 1G from a.ini:3\n");
    assert_contains(table, "host.pages              thp        a.ini:5\n");
    assert_contains(table, "strict                  yes        SPILLWAY_STRICT\n");
    assert_contains(table, "disk.path               /a\\x1b[2J  --disk-path");
}

static void the_json_has_every_option(void **state)
{
    json_t *report = json_report(show("--json"), 0);
    json_t *expected = json_loads(
        "{\"value\": \"3G\", \"source\": \"flag\", \"flag\": \"--host-size\", \"default\": "
        "\"auto\","
        " \"overrides\": ["
        "{\"value\": \"2G\", \"source\": \"environment\", \"variable\": \"SPILLWAY_HOST_SIZE\"},"
        "{\"value\": \"1G\", \"source\": \"file\", \"file\": \"a.ini\", \"line\": 3}]}",
        0, NULL);

    assert_int_equal(json_object_size(report), SPW_OPTION_COUNT);
    assert_true(json_equal(json_object_get(report, "host.size"), expected));
    assert_string_equal(report_text(json_object_get(report, "disk.queue_depth"), "source"),
                        "default");
    json_decref(expected);
}

static void bad_input_is_refused(void **state)
{
    put_file("b.ini", "[disk]\nqueue_dept = 4\n");
    assert_refused(spillway("config --config b.ini"), 2, "b.ini:2: unknown option");
    assert_refused(spillway("config --config c.ini"), 2, "c.ini: No such file");
    assert_refused(spillway("config b.ini"), 2, "name a file with --config");
    assert_refused(spillway("config --host-size lots"), 2, "--host-size: host.size cannot be");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKPLACE_TEST(the_table_names_each_source_and_what_it_overrides),
        WORKPLACE_TEST(the_json_has_every_option),
        WORKPLACE_TEST(bad_input_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
