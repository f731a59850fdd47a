#include <unistd.h>

#include "config/options_fixture.h"

static int read_only(char **variables)
{
    char **real = environ;

    environ = variables;
    int status = spw_options_read_environment(options);
    environ = real;
    return status;
}

#define READ(...) read_only((char *[]){__VA_ARGS__, NULL})

static void variables_override_what_was_set(void **state)
{
    assert_ok(spw_options_set(options, "host.size", "1G"));
    assert_ok(spw_options_set(options, "device.size", "3G"));
    assert_ok(READ("SPILLWAY_HOST_SIZE=2G", "SPILLWAY_DISK_PATH=/a=b", "SPILLWAY_STRICT=1",
                   "SPILLWAY_PROGRAM_MAX_FRAMES=2"));
    assert_string_equal(value_of("host.size"), "2G");
    assert_string_equal(value_of("device.size"), "3G");
    assert_string_equal(value_of("disk.path"), "/a=b");
    assert_string_equal(value_of("strict"), "1");
    assert_string_equal(value_of("program.max_frames"), "2");
}

static void an_empty_variable_is_unset(void **state)
{
    assert_ok(spw_options_set(options, "disk.path", "/mnt"));
    assert_ok(READ("SPILLWAY_DISK_PATH=", "SPILLWAY_HOST_SIZE=", "SPILLWAY_HOST_TYPO="));
    assert_string_equal(value_of("disk.path"), "/mnt");
}

static void variables_of_others_are_ignored(void **state)
{
    assert_ok(READ("SPILLWAY_DATA=/data", "SPILLWAY_REQUIRE_GPU=1", "SPILLWAY_SCRIPT=run.sh",
                   "SPILLWAY_HOST=name", "SPILLWAY_=1", "HOST_SIZE=1G", "=1", "NO_EQUALS_SIGN"));
    assert_string_equal(value_of("host.size"), "auto");
    assert_ok(read_only(NULL));
}

static void a_mistyped_variable_suggests_the_real_one(void **state)
{
    static char *const cases[][2] = {
        {"SPILLWAY_HOST_NUMA=0", "'SPILLWAY_HOST_NUMA'; did you mean SPILLWAY_HOST_NUMA_NODE?"},
        {"SPILLWAY_PROGRAM_FRAMES=2", "SPILLWAY_PROGRAM_MAX_FRAMES?"},
        {"SPILLWAY_DISK_NOTHING_LIKE_IT=1", "did you mean SPILLWAY_DISK_"},
        {"SPILLWAY_DEVCIE_SIZE=1G", "SPILLWAY_DEVICE_SIZE?"},
        {"SPILLWAY_HOSTSIZE=1G", "SPILLWAY_HOST_SIZE?"},
        {"SPILWAY_HOST_SIZE=1G", "SPILLWAY_HOST_SIZE?"},
        {"spillway_host_size=1G", "SPILLWAY_HOST_SIZE?"},
        {"SPILLWAY_STRIKT=1", "SPILLWAY_STRICT?"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++)
        assert_fails(READ(cases[i][0]), -EINVAL, cases[i][1]);
}

static void a_bad_value_names_its_variable_and_sets_nothing(void **state)
{
    assert_fails(READ("SPILLWAY_DEVICE_SIZE=1G", "SPILLWAY_HOST_SIZE=big"), -EINVAL,
                 "SPILLWAY_HOST_SIZE: host.size cannot be 'big'");
    assert_string_equal(value_of("device.size"), "auto");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(variables_override_what_was_set, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_empty_variable_is_unset, set_up, tear_down),
        cmocka_unit_test_setup_teardown(variables_of_others_are_ignored, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_mistyped_variable_suggests_the_real_one, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_bad_value_names_its_variable_and_sets_nothing, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
