/* Flags, reports and exit statuses of spillway schedule. */
#include "command/workplace.h"

/* With room for one weight, each step waits for its own: 1 ms for the first, and 2 ms next. */
#define TRACE                                                                  \
    "spillway-trace 1\ntensor small 1024000 const\ntensor big 2048000 const\n" \
    "step first 500 r=small\nstep second 1500 r=big\n"
#define SERIAL "schedule two.trace --policy serial --device-bandwidth 1024MB "
#define TIGHT SERIAL "--device-size 2048000 "

static int enter(void **state)
{
    int status = workplace_enter(state);

    put_file("two.trace", TRACE);
    return status;
}

#define SCHEDULE_TEST(test) cmocka_unit_test_setup_teardown(test, enter, workplace_leave)

static void the_json_report_has_what_scripts_rely_on(void **state)
{
    json_t *report = json_report(spillway(TIGHT "--json --host-size 1G --disk-size 0"), 0);
    json_t *stalls = json_object_get(report, "stalls");

    assert_float_equal(report_real(report, "iteration_s"), 0.005, 1e-9);
    assert_float_equal(report_real(report, "ideal_s"), 0.002, 1e-9);
    assert_float_equal(report_real(report, "efficiency"), 0.4, 1e-6);
    assert_float_equal(report_real(report, "bound_efficiency"), 0.5, 1e-6);
    assert_string_equal(report_text(report, "limiting_link"), "to_device");
    assert_string_equal(report_text(report, "policy"), "serial");
    assert_int_equal(report_number(report, "bytes_per_iteration", "to_device"), 3072000);
    assert_int_equal(report_number(report, "bytes_per_iteration", "disk_write"), 0);
    assert_int_equal(report_number(report, "peak_bytes", "device"), 2048000);
    assert_int_equal(report_number(report, "size_bytes", "host"), SPW_GIB);
    assert_int_equal(json_array_size(stalls), 2);
    assert_string_equal(report_text(json_array_get(stalls, 0), "name"), "second");
    assert_string_equal(report_text(json_array_get(stalls, 0), "link"), "to_device");
    assert_float_equal(report_real(json_array_get(stalls, 0), "stall_s"), 0.002, 1e-9);
}

static void the_text_report_says_that_it_is_simulated_and_what_stalls(void **state)
{
    const char *text = spillway(TIGHT "--host-size 128K --disk-read-bandwidth 1024kB")->output;

    assert_contains(text, "simulated with the serial policy");
    assert_contains(text, "the limiting link is disk read");
    assert_contains(text, "disk read     1 second\n");
    assert_contains(text, "no limit");
}

static void what_fits_has_no_limiting_link_and_no_stalls(void **state)
{
    json_t *report = json_report(spillway("schedule two.trace --json"), 0);

    assert_float_equal(report_real(report, "efficiency"), 1, 0);
    assert_true(json_is_null(json_object_get(report, "limiting_link")));
    assert_true(json_is_null(json_object_get(json_object_get(report, "size_bytes"), "device")));
    assert_int_equal(json_array_size(json_object_get(report, "stalls")), 0);
}

static void one_iteration_gives_a_short_timeline_and_the_steady_time(void **state)
{
    const struct process *process = spillway(TIGHT "--iterations 1 --timeline -");
    const char *last_step = strstr(process->output, ",1,,,,,,\n");

    assert_contains(process->output,
                    "op,start_ns,end_ns,name,offset,bytes,from,from_offset,to,to_offset\nplace,");
    assert_contains(process->errors, "Efficiency   0.4000");
    assert_non_null(last_step);
    assert_contains(last_step, ",big,0,2048000,,,device,0\n");
    assert_null(strstr(last_step, "step"));
}

static void a_sweep_has_a_row_for_each_size_even_if_it_does_not_fit(void **state)
{
    json_t *rows = json_object_get(
        json_report(spillway(SERIAL "--json --sweep-device 1M:5M,6M:7M:768K"), 0), "sweep");
    static const uint64_t sizes_kib[] = {1024, 2048, 4096, 5120, 6144, 6912, 7168};

    assert_int_equal(json_array_size(rows), SPW_COUNT(sizes_kib));
    for (size_t i = 0; i < SPW_COUNT(sizes_kib); i++) {
        json_t *row = json_array_get(rows, i);

        assert_int_equal(report_number(row, "size_bytes", "device"), sizes_kib[i] * SPW_KIB);
        assert_int_equal(json_is_true(json_object_get(row, "fits")), i > 0);
        if (i)
            assert_float_equal(report_real(row, "efficiency"), i > 1 ? 1 : 0.4, 1e-6);
        else
            assert_contains(report_text(row, "error"), "would do is 2048000 bytes");
    }
    const struct process *process = spillway(SERIAL "--sweep-device 2M,4M --sweep-host 4K,1G");
    assert_int_equal(process->exit_status, 0);
    assert_contains(process->output, "4 MiB       4 KiB  does not fit: host.size is 4 KiB");
    assert_contains(process->output, "2 MiB       1 GiB   5.000 ms      0.4000");
}

static void a_listed_size_that_seems_to_lack_its_unit_gets_a_notice(void **state)
{
    assert_contains(spillway(SERIAL "--sweep-device 1,5G")->errors, "has '1', which counts bytes");
    assert_contains(spillway(SERIAL "--sweep-device 2:8M")->errors, "has '2', which counts bytes");
    assert_string_equal(spillway(SERIAL "--sweep-host 0,1K,4096,0.5G")->errors, "");
}

static void patterns_choose_what_stays_and_what_leaves(void **state)
{
    static const char *const commands[] = {"schedule", "run --device-kind emulated"};
    static const struct {
        const char *flags;
        uint64_t loaded_bytes;
    } cases[] = {{"", 0},
                 {"--evict s?all", 1024000},
                 {"--evict big,[rs]*", 3072000},
                 {"--keep small --evict *", 2048000}};

    for (size_t i = 0; i < SPW_COUNT(commands) * SPW_COUNT(cases); i++) {
        const struct process *process =
            spillway("%s two.trace --json --device-size 8M --host-size 8M --program-plan-time 0 %s",
                     commands[i % 2], cases[i / 2].flags);

        assert_int_equal(report_number(json_report(process, 0), "bytes_per_iteration", "to_device"),
                         cases[i / 2].loaded_bytes);
    }
    assert_refused(spillway(TIGHT "--keep small"), 1, "must always reside there");
}

static void wrong_usage_is_status_2(void **state)
{
    static const char *const cases[][2] = {
        {"--policy eager", "overlap or serial"},
        {"--program-plan-tim 1s", "did you mean --program-plan-time?"},
        {"--iterations 0", "from 1 to 1000000"},
        {"--device-kind none --device-size 1G", "drop one"},
        {"--device-kind none --sweep-device 1G", "drop one"},
        {"--sweep-host 1G,,2G", "'' is no size"},
        {"--sweep-host 1,024M", "without separators"},
        {"--sweep-host 2G:1G", "a range rises"},
        {"--sweep-host 0:1G", "a range rises"},
        {"--sweep-host 1G:2G:0", "a range rises"},
        {"--sweep-host 1:2:3:4", "a range rises"},
        {"--sweep-host 1:1T:1", "more than 100 sizes"},
        {"--sweep-host 1G --svg out.svg", "a sweep writes no"},
        {"--keep big,bi", "--keep has 'bi', which matches no tensor"},
        {"--evict big --evict small", "given twice"},
        {"--timeline=", "needs the name of a file"},
        {"--timeline out --perfetto ./out", "--timeline and --perfetto name the same file"},
        {"--svg two.trace", "--svg names the trace"},
        {"--json --timeline -", "needs standard output to itself"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++)
        assert_refused(spillway("schedule two.trace %s", cases[i][0]), 2, cases[i][1]);
    assert_refused(spillway("schedule"), 2, "no trace is named");
    assert_refused(spillway("schedule small.csv"), 2, "small.csv");
    assert_contains(spillway("schedule --help")->output, "--program-policy, --policy");
    assert_int_equal(new_file_count(), 1);
}

static void a_failure_leaves_files_as_they_were(void **state)
{
    put_file("old.csv", "old");
    assert_refused(spillway(SERIAL "--device-size 1M --timeline old.csv"), 1,
                   "the smallest device.size that would do is 2048000 bytes");
    assert_refused(spillway(TIGHT "--host-size 128K --iterations 1000000 --timeline old.csv"), 2,
                   "ask for no more than");
    /* The path is refused before the size could be. */
    assert_refused(spillway(SERIAL "--device-size 1M --timeline old.csv --svg no/such.svg"), 1,
                   "cannot write 'no/such.svg'");
    assert_refused(spillway("run two.trace --device-size 1M --perfetto no/such.json"), 1,
                   "cannot write 'no/such.json'");
    assert_string_equal(file_text("old.csv"), "old");
    assert_int_equal(new_file_count(), 2);
}

static void with_too_many_events_to_keep_there_is_still_a_figure(void **state)
{
    put_file("vast.trace", "spillway-trace 1\ntensor a 1e11 const\ntensor b 1e11 const\n"
                           "step one 1 r=a\nstep two 1 r=b\n");
    const struct process *process = spillway(
        "schedule vast.trace --json --device-size 100GB --host-size 128K --program-plan-time 0 "
        "--disk-read-bandwidth 1GB");

    assert_float_equal(report_real(json_report(process, 0), "iteration_s"), 200, 1);
    assert_contains(process->errors, "stalls are not listed");
    assert_refused(spillway("schedule vast.trace --device-size 100GB --host-size 128K "
                            "--program-plan-time 0 --timeline vast.csv"),
                   2, "drop --timeline");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCHEDULE_TEST(the_json_report_has_what_scripts_rely_on),
        SCHEDULE_TEST(the_text_report_says_that_it_is_simulated_and_what_stalls),
        SCHEDULE_TEST(what_fits_has_no_limiting_link_and_no_stalls),
        SCHEDULE_TEST(one_iteration_gives_a_short_timeline_and_the_steady_time),
        SCHEDULE_TEST(a_sweep_has_a_row_for_each_size_even_if_it_does_not_fit),
        SCHEDULE_TEST(a_listed_size_that_seems_to_lack_its_unit_gets_a_notice),
        SCHEDULE_TEST(patterns_choose_what_stays_and_what_leaves),
        SCHEDULE_TEST(wrong_usage_is_status_2),
        SCHEDULE_TEST(a_failure_leaves_files_as_they_were),
        SCHEDULE_TEST(with_too_many_events_to_keep_there_is_still_a_figure),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
