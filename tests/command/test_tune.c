/* spillway tune, on the real drive. What it chooses there is up to the drive. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/choices.h"
#include "command/workplace.h"
#include "config/settings.h"
#include "support/sandbox.h"

#define BRIEFLY "tune --time-limit 1s --host-size 16M "

static struct spw_settings settings_in(const char *path)
{
    struct spw_settings settings;
    spw_options *options;

    assert_ok(spw_options_create(&options));
    assert_ok(spw_options_read_file(options, path));
    spw_settings_from(options, &settings);
    spw_options_destroy(options);
    return settings;
}

/* As far as three digits go. */
static void assert_written(uint64_t written, uint64_t measured)
{
    assert_in_range(written, measured / 100 * 94, measured / 100 * 106);
}

static void it_writes_a_config_that_runs(void **state)
{
    assert_int_equal(mkdir("a", 0700) | mkdir("b#", 0700), 0);
    json_t *report =
        json_report(spillway(BRIEFLY "--disk-path a,b# --device-kind emulated --json"), 0);
    struct spw_settings settings = settings_in("spillway.ini");

    assert_string_equal(report_text(report, "file"), "spillway.ini");
    assert_int_equal(settings.disk_path[0], '/');
    assert_contains(settings.disk_path, "/a,/");
    assert_int_equal(settings.device_kind, SPW_DEVICE_EMULATED);
    assert_int_equal(settings.host_size, SPW_AUTO);
    assert_int_not_equal(settings.disk_duplex, SPW_DUPLEX_AUTO);
    assert_written(settings.disk_read_bandwidth, report_number(report, "disk", "read_bytes_per_s"));
    assert_written(settings.disk_write_bandwidth,
                   report_number(report, "disk", "write_bytes_per_s"));
    assert_written(settings.device_bandwidth,
                   spw_min(report_number(report, "device", "to_bytes_per_s"),
                           report_number(report, "device", "from_bytes_per_s")));
    for (size_t i = 0; i < settings.disk_shares.count; i++)
        assert_int_equal(settings.disk_shares.items[i], 1);
    assert_int_equal(new_file_count(), 3);

    spw_options *options;
    spw_manager *manager;
    assert_ok(spw_options_create(&options));
    assert_ok(spw_options_read_file(options, "spillway.ini"));
    assert_ok(spw_options_set(options, "host.size", "16M"));
    assert_ok(spw_manager_open(options, &manager));
    spw_manager_close(manager);
    spw_options_destroy(options);
}

static void enter_folder_b(void)
{
    unsetenv("SPILLWAY_DISK_PATH");
    if (chdir("b"))
        _exit(99);
}

static void relative_paths_are_made_absolute_or_pointed_out(void **state)
{
    const struct launch in_b = {.prepare = enter_folder_b};
    char folder[PATH_MAX], expected[3 * PATH_MAX];

    assert_int_equal(mkdir("..a", 0700) | mkdir("b", 0700), 0);
    put_file("a.ini", "[disk]\npath = .//../..a,.\n");
    const struct process *process = run_command(in_b, BRIEFLY "--config ../a.ini");
    assert_int_equal(process->exit_status, 0);
    assert_contains(process->errors, "relative path './/../..a'");
    assert_contains(process->errors, "8 MiB in flight, and not the 64 MiB of a full queue");
    assert_string_equal(settings_in("a.ini").disk_path, ".//../..a,.");

    process = run_command(in_b, BRIEFLY "--config ../a.ini --disk-path x --disk-path .//../..a,.");
    assert_contains(process->errors, "only the last --disk-path counts");
    assert_non_null(getcwd(folder, sizeof folder));
    snprintf(expected, sizeof expected, "%s/..a,%s/b", folder, folder);
    assert_string_equal(settings_in("a.ini").disk_path, expected);

    assert_int_equal(rename("b", "b,c") || symlink("b,c", "b"), 0);
    assert_contains(run_command(in_b, BRIEFLY "--disk-path none")->errors, "that has no comma");
}

static void deny_io_uring(void)
{
    deny_system_call(SYS_io_uring_setup, EPERM);
}

static void without_io_uring_it_says_so_once_and_keeps_the_users_lines(void **state)
{
    static const char own[] = "; mine\r\n[DISK]\r\nQueue-Depth: 3 # why\r\n";

    put_file("a.ini", own);
    const struct process *process = run_command((struct launch){.prepare = deny_io_uring},
                                                BRIEFLY "--config a.ini --device-kind none");
    const char *notice = strstr(process->errors, "disk I/O runs on threads");

    assert_int_equal(process->exit_status, 0);
    assert_true(notice && !strstr(notice + 1, "disk I/O runs on threads"));
    assert_contains(process->output, "disk.queue_depth      3  (your own)\n"
                                     "disk.threads          auto\n"
                                     "disk.sqpoll           false\n");
    assert_memory_equal(file_text("a.ini"), own, strlen(own));
    assert_int_equal(settings_in("a.ini").device_bandwidth, SPW_AUTO);
}

#if SPW_WITH_CUDA
static void a_gpu_alone_is_measured(void **state)
{
    const struct process *process = run_command(
        (struct launch){.program = "tests/spillway-on-fake-cuda"}, BRIEFLY "--disk-size 0 -o -");

    assert_int_equal(process->exit_status, 0);
    assert_contains(process->output, "mark.\n\n[device]\nbandwidth = ");
    assert_contains(process->errors, "device.latency ");
    assert_int_equal(new_file_count(), 0);
}
#endif

static void ctrl_c_leaves_the_file_as_it_was(void **state)
{
    struct process process;

    put_file("a.ini", "# mine");
    process_start_on_terminal(&process, "tune --config a.ini --host-size 16M", " s of 60: ");
    kill(process.pid, SIGINT);
    process_finish(&process);
    assert_int_equal(process.exit_status, 128 + SIGINT);
    assert_string_equal(file_text("a.ini"), "# mine");
    assert_int_equal(new_file_count(), 1);
}

static void what_is_bound_to_fail_is_refused_at_once(void **state)
{
    put_file("bad.ini", "[disk]\nthreads = many\n");
    assert_refused(spillway("tune --config bad.ini"), 2, "bad.ini:2: disk.threads cannot be");
    assert_refused(spillway("tune -o bad.ini"), 2, "bad.ini:2: ");
    assert_refused(spillway("tune --config none.ini -o b.ini"), 2, "none.ini: No such file");
    assert_refused(spillway("tune -o no/a.ini"), 1, "cannot write 'no/a.ini': No such file");
    assert_refused(spillway("tune --config /dev/null"), 2, "say with -o where to write");
    assert_refused(spillway("tune --json -o -"), 2, "cannot both go to standard output");
    assert_refused(spillway("tune --time-limit 10ms"), 2, "from 1s to 1h");
    assert_refused(spillway("tune --disk-path /a\nb"), 2, "no line break");
    assert_refused(spillway("tune --host-size 0"), 2, "host.size is 0");
    assert_refused(spillway("tune --disk-size 0 --device-kind none"), 2, "nothing to tune");
    assert_refused(spillway("tune --disk-path nowhere --device-kind none"), 1, "nowhere");
    assert_string_equal(file_text("bad.ini"), "[disk]\nthreads = many\n");
    assert_int_equal(new_file_count(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKPLACE_TEST(it_writes_a_config_that_runs),
        WORKPLACE_TEST(relative_paths_are_made_absolute_or_pointed_out),
        WORKPLACE_TEST(without_io_uring_it_says_so_once_and_keeps_the_users_lines),
#if SPW_WITH_CUDA
        WORKPLACE_TEST(a_gpu_alone_is_measured),
#endif
        WORKPLACE_TEST(ctrl_c_leaves_the_file_as_it_was),
        WORKPLACE_TEST(what_is_bound_to_fail_is_refused_at_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
