/* The files of contrib/deploy: the sample config, and the script against a made-up sysfs. */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/choices.h"
#include "command/workplace.h"
#include "config/settings.h"

#define POOL_2M "sys/devices/system/node/node0/hugepages/hugepages-2048kB"
#define POOL_1G "sys/devices/system/node/node1/hugepages/hugepages-1048576kB"

static char deploy[PATH_MAX];

static int find_deploy(void **state)
{
    return realpath("contrib/deploy", deploy) ? 0 : -1;
}

static const char *deployed(const char *name)
{
    static char path[PATH_MAX + 64];

    snprintf(path, sizeof path, "%s/%s", deploy, name);
    return path;
}

static void make_pools(void)
{
    assert_int_equal(system("mkdir -p bin " POOL_2M " " POOL_1G), 0);
    put_file(POOL_2M "/nr_hugepages", "5\n");
    put_file(POOL_1G "/nr_hugepages", "0\n");
    assert_int_equal(setenv("SCRIPT", deployed("spillway-reserve-hugepages"), true), 0);
}

/* Gives its exit status, and leaves its output in the file "said". */
static int reserve(const char *arguments)
{
    char line[256];

    snprintf(line, sizeof line, "PATH=bin:$PATH \"$SCRIPT\" --sysfs sys %s >said 2>&1", arguments);
    int status = system(line);
    return WEXITSTATUS(status);
}

static void pools_grow_to_whole_pages_and_never_shrink(void **state)
{
    make_pools();
    assert_int_equal(reserve("0:2M:21M 1:1g:1T"), 0);
    assert_string_equal(file_text("said"),
                        "node 0 has 11 pages of 2M\nnode 1 has 1024 pages of 1G\n");
    assert_string_equal(file_text(POOL_1G "/nr_hugepages"), "1024\n");
    assert_int_equal(reserve("0:2M:2M"), 0);
    assert_string_equal(file_text(POOL_2M "/nr_hugepages"), "11\n");
}

static void a_kernel_that_gives_fewer_pages_fails_it(void **state)
{
    make_pools();
    put_file("bin/tee", "#!/bin/sh\nread -r count\necho $((count > 100 ? 100 : count)) >\"$1\"\n");
    assert_int_equal(chmod("bin/tee", 0700), 0);
    assert_int_equal(reserve("0:2M:1G"), 1);
    assert_contains(file_text("said"),
                    "node 0 needs 512 pages of 2M, but the kernel found only 100");
    assert_contains(file_text("said"), "hugepagesz=2M hugepages=0:512");
    assert_string_equal(file_text(POOL_2M "/nr_hugepages"), "5\n");
}

static void a_bad_request_changes_no_pool(void **state)
{
    static const struct {
        const char *arguments, *part;
        int exit_status;
    } cases[] = {
        {"0:2M:1G 2:2M:1G", "there is no node 2", 1},
        {"0:2M:1G 0:1G:1G", "node 0 has no pages of 1G", 1},
        {"0:2M:1G 0:2m:2G", "0:2M is given twice", 2},
        {"0:2M:1G 1:1G", "is not NODE:PAGE:SIZE", 2},
        {"0:4K:1G", "must be 2M or 1G", 2},
        {"0:2M:1.5G", "whole number", 2},
        {"0:2M:512", "whole number", 2},
        {"0:2M:99999999999999999999G", "whole number", 2},
        {"x:2M:1G", "must be a number", 2},
        {"", "Usage:", 2},
    };

    make_pools();
    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        assert_int_equal(reserve(cases[i].arguments), cases[i].exit_status);
        assert_contains(file_text("said"), cases[i].part);
        assert_string_equal(file_text(POOL_2M "/nr_hugepages"), "5\n");
    }
}

static void the_sample_config_parses_and_the_unit_reserves_its_arena(void **state)
{
    struct spw_settings settings;
    spw_options *options;
    char pools[64];

    assert_ok(spw_options_create(&options));
    assert_ok(spw_options_read_file(options, deployed("gpu0.ini")));
    spw_settings_from(options, &settings);
    spw_options_destroy(options);
    assert_true(settings.strict);
    assert_string_equal(settings.disk_path, "/var/lib/spillway");
    assert_int_equal(settings.host_pages, SPW_PAGES_2M);

    snprintf(pools, sizeof pools, "\"POOLS=0:2M:%dG\"", (int)(settings.host_size / SPW_GIB));
    assert_contains(file_text(deployed("spillway-hugepages.service")), pools);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKPLACE_TEST(pools_grow_to_whole_pages_and_never_shrink),
        WORKPLACE_TEST(a_kernel_that_gives_fewer_pages_fails_it),
        WORKPLACE_TEST(a_bad_request_changes_no_pool),
        WORKPLACE_TEST(the_sample_config_parses_and_the_unit_reserves_its_arena),
    };

    return cmocka_run_group_tests(tests, find_deploy, NULL);
}
