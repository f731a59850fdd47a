/* What tuning reads from a config file and writes into it, with made-up findings. */
#include <stdio.h>
#include <unistd.h>

#include "command/workplace.h"
#include "tune/record.h"

static struct record record;
static struct findings findings;
static struct option_flags flags;

static void give_flag(const char *key, const char *value)
{
    flags.values[spw_option_find(key) - spw_option_table] = value;
}

static int set_up(void **state)
{
    flags = (struct option_flags){.config_path = "a.ini"};
    findings = (struct findings){
        .device = {true, SPW_DEVICE_NONE},
        .drives.count = 2,
        .shares = {{2, 1}, 2},
        .outcome.chosen = {512 * SPW_KIB, 64, 2},
        .disk = {6500000000, 900000000, 80001, 6000000000, 800000000},
    };
    unsetenv("SPILLWAY_DISK_PATH");
    return workplace_enter(state);
}

static int tear_down(void **state)
{
    record_close(&record);
    return workplace_leave(state);
}

static void start(const char *output_path)
{
    record_close(&record);
    assert_ok(record_open(&record, &flags, output_path));
}

static const char *finish(void)
{
    assert_ok(record_write(&record, &findings));
    return file_text(record.output_path);
}

/* NULL for an option that the search is free to choose. */
static const char *held(const char *key)
{
    return record.options.values[spw_option_find(key) - spw_option_table];
}

static void replace_in_file(const char *old, const char *new)
{
    const char *text = file_text("a.ini"), *place = strstr(text, old);
    char edited[4096];

    assert_non_null(place);
    snprintf(edited, sizeof edited, "%.*s%s%s", (int)(place - text), text, new,
             place + strlen(old));
    put_file("a.ini", edited);
}

static void a_new_file_is_commented_and_a_second_run_only_updates_it(void **state)
{
    static const char expected[] =
        "# 'spillway tune' measured the values marked \"tuned\", and updates them when it runs "
        "again.\n# To make one your own, change it or remove its mark.\n\n[disk]\npath = /a,/b\n"
        "shares = 2,1                # tuned (2,1): each drive's part of the stripes\n"
        "chunk_size = 512K           # tuned (512K): the most that one request moves\n"
        "queue_depth = 64            # tuned (64): requests in flight for each drive and "
        "direction\n"
        "threads = 2                 # tuned (2): I/O threads for each drive\n"
        "sqpoll = false              # tuned (false): a kernel thread polls for requests\n"
        "iopoll = false              # tuned (false): the drives are polled for completions\n"
        "read_bandwidth = 6.50GB/s   # tuned (6.50GB/s): from all drives to the host\n"
        "write_bandwidth = 900MB/s   # tuned (900MB/s): from the host to all drives\n"
        "latency = 81us              # tuned (81us): what a lone read takes beyond that\n"
        "duplex = full               # tuned (full): half, if reads and writes slow each other\n";

    give_flag("disk.path", "/a,/b");
    give_flag("host.size", "64M");
    start(NULL);
    assert_int_equal(new_file_count(), 0);
    assert_string_equal(finish(), expected);

    give_flag("disk.path", NULL);
    findings.outcome.chosen.depth = 128;
    start(NULL);
    assert_string_equal(held("disk.path"), "/a,/b");
    assert_null(held("disk.queue_depth"));
    assert_contains(finish(), "queue_depth = 128            # tuned (128): requests");

    findings.outcome.chosen.depth = 64;
    start(NULL);
    assert_string_equal(finish(), expected);
    assert_int_equal(new_file_count(), 1);
}

static void the_users_values_are_held_and_kept(void **state)
{
    put_file("a.ini", "[Disk]\npath=here ;mine\nThreads : auto\nduplex = half # tuned (full)\n");
    start(NULL);
    assert_string_equal(held("disk.threads"), "auto");
    assert_contains(finish(),
                    "[Disk]\npath=here ;mine\nThreads : auto\nduplex = half # tuned (full)\n");

    replace_in_file("queue_depth = 64", "queue_depth = 48");
    replace_in_file("request moves", "request moves. Ask Kim");
    findings.outcome.chosen.chunk_bytes = SPW_MIB;
    start(NULL);
    assert_string_equal(held("disk.queue_depth"), "48");
    const char *text = finish();
    assert_contains(text, "queue_depth = 48 ");
    assert_contains(text, "= 1M           # tuned (1M): the most that one request moves. Ask Kim");
}

static void a_flag_makes_a_value_the_users(void **state)
{
    put_file("a.ini", "disk.path = /old # fast\ndisk.threads = 2 # tuned (2): why\n");
    give_flag("disk.path", "/a,/b");
    give_flag("disk.threads", "2");
    start(NULL);
    assert_contains(finish(), "disk.path = /a,/b # fast\ndisk.threads = 2 # given: why\n");
    assert_string_equal(record_users_value(&record, "disk.threads"), "2");
}

static void the_environment_replaces_nothing_of_the_users(void **state)
{
    put_file("a.ini", "disk.path = /old\n");
    setenv("SPILLWAY_DISK_PATH", "/a,/b", true);
    start(NULL);
    assert_string_equal(held("disk.path"), "/a,/b");
    assert_contains(finish(), "disk.path = /old\n");
    assert_null(strstr(file_text("a.ini"), "shares"));
}

static void edits_made_meanwhile_survive(void **state)
{
    struct stat about;

    put_file("a.ini", "disk.path = /old\n");
    give_flag("disk.path", "/a,/b");
    start(NULL);
    put_file("a.ini", "# new\ndisk.path = /c\ndisk.queue_depth = 5\n");
    assert_int_equal(chmod("a.ini", 0604), 0);
    const char *text = finish();
    assert_contains(text, "# new\ndisk.path = /c\ndisk.queue_depth = 5\n");
    assert_contains(text, "chunk_size = 512K");
    assert_null(strstr(text, "shares"));
    assert_int_equal(stat("a.ini", &about), 0);
    assert_int_equal(about.st_mode & 0777, 0604);

    start(NULL);
    put_file("a.ini", "[disk\n");
    assert_fails(record_write(&record, &findings), -EINVAL, "a.ini:1: expected '[section]'");
    assert_string_equal(file_text("a.ini"), "[disk\n");
}

static void what_no_longer_applies_goes_back_to_auto(void **state)
{
    findings.device =
        (struct device_findings){true, SPW_DEVICE_CUDA, "", 0, 25000000000, 24000000000, 9000};
    give_flag("disk.path", "/a,/b");
    start(NULL);
    assert_contains(finish(), "\n[device]\nbandwidth = 24.00GB/s ");

    findings.device.kind = SPW_DEVICE_NONE;
    findings.shares.count = 0;
    start(NULL);
    assert_contains(finish(), "\nbandwidth = auto ");
    assert_contains(file_text("a.ini"), "\nshares = auto ");
}

static void a_link_stays_and_a_copy_leaves_its_original(void **state)
{
    char target[16] = "";

    put_file("real.ini", "disk.path = /a\n");
    assert_int_equal(symlink("real.ini", "a.ini"), 0);
    start("copy.ini");
    assert_contains(finish(), "disk.path = /a\n");
    assert_string_equal(file_text("real.ini"), "disk.path = /a\n");

    start(NULL);
    finish();
    assert_int_equal(readlink("a.ini", target, sizeof target), 8);
    assert_contains(file_text("real.ini"), "queue_depth = 64");
}

int main(void)
{
#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_new_file_is_commented_and_a_second_run_only_updates_it),
        TEST(the_users_values_are_held_and_kept),
        TEST(a_flag_makes_a_value_the_users),
        TEST(the_environment_replaces_nothing_of_the_users),
        TEST(edits_made_meanwhile_survive),
        TEST(what_no_longer_applies_goes_back_to_auto),
        TEST(a_link_stays_and_a_copy_leaves_its_original),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
