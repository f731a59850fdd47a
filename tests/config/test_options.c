#include "config/settings.h"

#include <stdio.h>

#include "base/choices.h"
#include "base/text.h"
#include "config/options_fixture.h"
#include "config/table.h"

static struct spw_settings settings_after(const char *key, const char *value)
{
    struct spw_settings settings;

    assert_ok(spw_options_set(options, key, value));
    spw_settings_from(options, &settings);
    return settings;
}

static void no_options_give_the_defaults(void **state)
{
    struct spw_settings settings;

    spw_settings_from(NULL, &settings);
    const uint64_t automatic[] = {
        settings.device_size,          settings.device_bandwidth,    settings.host_size,
        settings.host_numa_node,       settings.disk_size,           settings.disk_read_bandwidth,
        settings.disk_write_bandwidth, settings.program_device_size, settings.program_host_size,
        settings.program_disk_size,
    };
    for (size_t i = 0; i < SPW_COUNT(automatic); i++)
        assert_int_equal(automatic[i], SPW_AUTO);
    assert_int_equal(settings.device_kind, SPW_DEVICE_AUTO);
    assert_int_equal(settings.host_pages, SPW_PAGES_AUTO);
    assert_int_equal(settings.disk_engine, SPW_ENGINE_AUTO);
    assert_int_equal(settings.device_index | settings.device_headroom | settings.host_headroom, 0);
    assert_true(settings.host_lock && settings.disk_checksums && !settings.strict);
    assert_string_equal(settings.disk_path, "");
    assert_int_equal(settings.disk_chunk_size, SPW_MIB);
    assert_int_equal(settings.disk_queue_depth, 32);
    assert_int_equal(settings.program_max_frames, 1);
    assert_null(settings.log);
}

static void lists_are_read_as_people_type_them(void **state)
{
    struct spw_number_list shares = settings_after("disk.shares", " 3 ,1, 12,").disk_shares;
    char many[200] = "";

    assert_true(shares.count == 3 && shares.items[0] == 3 && shares.items[2] == 12);
    assert_int_equal(settings_after("disk.shares", "Auto").disk_shares.count, 0);
    assert_fails(spw_options_set(options, "disk.shares", "2,0"), -EINVAL, "too small");
    assert_fails(spw_options_set(options, "disk.shares", "2,auto"), -EINVAL, "stand alone");
    assert_fails(spw_options_set(options, "disk.shares", "2:1"), -EINVAL, "such as 2,1");
    assert_fails(spw_options_set(options, "disk.shares", ","), -EINVAL, "empty");
    for (size_t i = 0; i <= SPW_MAX_LIST_ITEMS; i++)
        memcpy(many + 2 * i, "a,", 3);
    assert_fails(spw_options_set(options, "disk.path", many), -EINVAL, "over 32 items");
}

/* A field's name is one of the spellings of its key, so a row that points elsewhere shows. */
#define assert_sets(field, value, expected) \
    assert_int_equal(settings_after(#field, value).field, expected)

static void each_key_sets_its_own_field(void **state)
{
    assert_sets(device_kind, "Emulated", SPW_DEVICE_EMULATED);
    assert_sets(device_index, "3", 3);
    assert_sets(device_size, "1.5G", 3 * SPW_GIB / 2);
    assert_sets(device_headroom, "2M", 2 * SPW_MIB);
    assert_sets(device_bandwidth, "15.754e9", 15754000000);
    assert_sets(host_size, "0", 0);
    assert_sets(host_size, " AUTO ", SPW_AUTO);
    assert_sets(host_headroom, "3kB", 3000);
    assert_sets(host_pages, "2M", SPW_PAGES_2M);
    assert_sets(host_numa_node, "1", 1);
    assert_sets(host_lock, "no", false);
    assert_sets(disk_size, "1024T", 1024 * SPW_TIB);
    assert_sets(disk_engine, "IO-uring", SPW_ENGINE_IO_URING);
    assert_sets(disk_threads, "3", 3);
    assert_sets(disk_sqpoll, "on", true);
    assert_sets(disk_iopoll, "on", true);
    assert_sets(disk_checksums, "off", false);
    assert_sets(disk_chunk_size, "64K", 64 * SPW_KIB);
    assert_sets(disk_chunk_size, "64M", 64 * SPW_MIB);
    assert_sets(disk_queue_depth, "1024", 1024);
    assert_sets(disk_read_bandwidth, "3 GB/s", 3000000000);
    assert_sets(disk_write_bandwidth, "1G", SPW_GIB);
    assert_sets(program_max_frames, "4", 4);
    assert_sets(program_device_size, "5", 5);
    assert_sets(program_host_size, "6", 6);
    assert_sets(program_disk_size, "7", 7);
    assert_sets(strict, "1", true);
    assert_string_equal(settings_after("disk.path", "/Mnt/a-b_c").disk_path, "/Mnt/a-b_c");
}

static void booleans_take_their_usual_spellings(void **state)
{
    static const char *const pairs[][2] = {
        {"TRUE", "False"}, {"yes", "No"}, {"On", "off"},
        {"1", "0"},        {"Y", "n"},    {"enabled", "disabled"},
    };

    for (size_t i = 0; i < SPW_COUNT(pairs); i++) {
        assert_sets(strict, pairs[i][0], true);
        assert_sets(strict, pairs[i][1], false);
    }
}

static void a_value_reads_back_as_it_was_set(void **state)
{
    assert_string_equal(value_of("disk.read_bandwidth"), "auto");
    assert_ok(spw_options_set(options, "disk-read-bandwidth", "3.2 GB/s"));
    assert_string_equal(value_of("DISK.READ_BANDWIDTH"), "3.2 GB/s");
    assert_ok(spw_options_set(options, "disk.read_bandwidth", value_of("disk.read_bandwidth")));
    assert_string_equal(value_of("disk.read_bandwidth"), "3.2 GB/s");
}

static void a_bad_value_is_explained_and_changes_nothing(void **state)
{
    static const char *const cases[][3] = {
        {"host.size", "1,5G", "write 1.5G"},
        {"cache.write_period", "0", "above 0"},
        {"host.size", "lots", "it takes auto, or a size"},
        {"host.size", "", "empty"},
        {"host.headroom", "auto", "it takes a size"},
        {"host.numa_node", "-1", "auto, or a whole number from 0 to 1023"},
        {"device.kind", "cdua", "nearest choice is 'cuda'; it takes auto, cuda, emulated or none"},
        {"device.bandwidth", "0", "bytes per second"},
        {"disk.chunk_size", "32K",
         "too small; it takes a multiple of 64 KiB from 64 KiB to 64 MiB"},
        {"disk.chunk_size", "1MB", "960K"},
        {"disk.chunk_size", "65M", "too large"},
        {"disk.queue_depth", "0", "from 1 to 1024"},
        {"disk.queue_depth", "1025", "from 1 to 1024"},
        {"program.max_frames", "18446744073709551615", "too large"},
        {"strict", "ture", "'true'; it takes true or false"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        const char *key = cases[i][0], *before = value_of(key);

        assert_fails(spw_options_set(options, key, cases[i][1]), -EINVAL, cases[i][2]);
        assert_contains(spw_last_error(), key);
        assert_contains(spw_last_error(), SPW_QUOTE(cases[i][1]));
        assert_ptr_equal(value_of(key), before);
    }
}

static void a_path_may_be_as_long_as_the_system_allows(void **state)
{
    char path[PATH_MAX + 1] = "";

    memset(path, 'p', PATH_MAX);
    assert_fails(spw_options_set(options, "disk.path", path), -EINVAL, "up to 4095 bytes");
    assert_string_equal(settings_after("disk.path", path + 1).disk_path, path + 1);
}

static void an_unknown_key_suggests_the_nearest(void **state)
{
    const char *value;

    assert_fails(spw_options_set(options, "host.szie", "1G"), -EINVAL,
                 "'host.szie'; did you mean 'host.size'?");
    assert_fails(spw_options_set(options, "queue-depth", "1"), -EINVAL, "'disk.queue_depth'");
    assert_fails(spw_options_set(options, "", "1"), -EINVAL, "unknown option ''");
    assert_fails(spw_options_get(options, "disk.checksum", &value), -EINVAL, "'disk.checksums'");
}

static void every_option_is_described_and_takes_its_default(void **state)
{
    struct spw_option_info info = {.struct_size = sizeof info};

    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        assert_ok(spw_options_describe(i, &info));
        assert_ptr_equal(spw_option_find(info.key), &spw_option_table[i]);
        assert_string_equal(value_of(info.key), info.default_value);
        assert_ok(spw_options_set(options, info.key, info.default_value));
        assert_in_range(strlen(info.values), 1, 24);
        assert_int_equal(info.help[strlen(info.help) - 1], '.');
    }
    assert_int_equal(spw_options_describe(SPW_OPTION_COUNT, &info), -ENOENT);
}

static void help_lists_exactly_the_choices(void **state)
{
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        const struct spw_option *option = &spw_option_table[i];
        char listed[64];
        int length = 0;

        if (!option->choices)
            continue;
        for (const char *const *choice = option->choices; *choice; choice++)
            length += snprintf(listed + length, sizeof listed - length, "|%s", *choice);
        assert_string_equal(option->values, listed + 1);
    }
}

static void ignore_message(void *context, const char *message)
{
}

static void the_log_reaches_the_settings(void **state)
{
    spw_options_set_log(options, ignore_message, state);
    struct spw_settings settings = settings_after("strict", "no");
    assert_true(settings.log == ignore_message);
    assert_ptr_equal(settings.log_context, state);
}

static void null_arguments_are_errors(void **state)
{
    const char *text;

    assert_fails(spw_options_create(NULL), -EINVAL, "NULL");
    assert_fails(spw_options_set(NULL, "strict", "1"), -EINVAL, "NULL");
    assert_fails(spw_options_set(options, NULL, "1"), -EINVAL, "NULL");
    assert_fails(spw_options_set(options, "strict", NULL), -EINVAL, "NULL");
    assert_fails(spw_options_get(NULL, "strict", &text), -EINVAL, "NULL");
    assert_fails(spw_options_get(options, NULL, &text), -EINVAL, "NULL");
    assert_fails(spw_options_get(options, "strict", NULL), -EINVAL, "NULL");
    assert_fails(spw_options_describe(0, NULL), -EINVAL, "NULL");
    assert_fails(spw_options_read_file(NULL, "/dev/null"), -EINVAL, "NULL");
    assert_fails(spw_options_read_file(options, NULL), -EINVAL, "NULL");
    assert_fails(spw_options_read_environment(NULL), -EINVAL, "NULL");
    spw_options_set_log(NULL, ignore_message, NULL);
    spw_options_destroy(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(no_options_give_the_defaults, set_up, tear_down),
        cmocka_unit_test_setup_teardown(each_key_sets_its_own_field, set_up, tear_down),
        cmocka_unit_test_setup_teardown(lists_are_read_as_people_type_them, set_up, tear_down),
        cmocka_unit_test_setup_teardown(booleans_take_their_usual_spellings, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_value_reads_back_as_it_was_set, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_bad_value_is_explained_and_changes_nothing, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_path_may_be_as_long_as_the_system_allows, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(an_unknown_key_suggests_the_nearest, set_up, tear_down),
        cmocka_unit_test_setup_teardown(every_option_is_described_and_takes_its_default, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(help_lists_exactly_the_choices, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_log_reaches_the_settings, set_up, tear_down),
        cmocka_unit_test_setup_teardown(null_arguments_are_errors, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
