/* Flags, reports and exit statuses of spillway run, also on machines that deny it things. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "command/process.h"
#include "support/sandbox.h"
#include "support/text_file.h"

#define SMALL_TIERS "--device-kind emulated --device-size 2M --host-size 1M"

static char trace[64];

static void the_json_report_has_what_scripts_rely_on(void **state)
{
    json_t *report = clean_report(spillway(
        "run %s " SMALL_TIERS " --json --policy overlap --verify sample --device-bandwidth 1e15 "
        "--disk-read-bandwidth 100MB --disk-write-bandwidth 1GB/s --program-drift 0",
        trace));
    uint64_t read_bytes = report_number(report, "bytes_per_iteration", "disk_read");

    assert_float_equal(report_real(report, "ideal_s"), 0.003, 1e-9);
    /* The disk's time, and as much of the steps' as it does not hide. */
    assert_in_range(1e9 * report_real(report, "predicted_s"), 10 * read_bytes - 1000,
                    10 * read_bytes + 3001000);
    assert_true(report_real(report, "iteration_s") >= 0.003);
    assert_in_range(report_number(report, "bytes_per_iteration", "to_device"), read_bytes, 4000000);
    assert_int_equal(report_number(report, "bytes_per_iteration", "from_device"), 0);
    assert_in_range(read_bytes, 4000000 - SPW_MIB - 200000, 4000000);
    assert_int_equal(report_number(report, "bytes_per_iteration", "disk_write"), 0);
    assert_in_range(report_number(report, "peak_bytes", "disk"), read_bytes, 2 * 2002944);
    assert_string_equal(report_text(report, "host_pages"), "4k");
}

static void unset_sizes_get_defaults_that_the_report_shows(void **state)
{
    const struct process *process = spillway("run %s --device-kind=EMULATED", trace);

    assert_int_equal(process->exit_status, 0);
    assert_contains(process->output, "Mismatches  0 (every byte checked)");
    assert_contains(process->output, "iB  emulated");
    assert_contains(process->output, test_directory());
    assert_null(strchr(process->errors, '\r'));
}

static void one_flag_turns_the_device_off(void **state)
{
    const struct process *process =
        spillway("run %s --json " SMALL_TIERS " --host-size 2M --device-kind none", trace);

    assert_int_equal(report_number(clean_report(process), "size_bytes", "device"), 0);
    assert_contains(process->errors, "device.size is not used");
}

static void set_environment(void)
{
    setenv("SPILLWAY_HOST_SIZE", "5M", true);
    setenv("SPILLWAY_DISK_SIZE", "6M", true);
}

static void flags_win_over_the_environment_and_that_over_the_file(void **state)
{
    struct text_file config = text_file_from("[device]\nkind = emulated\nsize = 4M\n"
                                             "[host]\nsize = 4M\n[disk]\nsize = 4M\n");
    json_t *report = clean_report(run_command(
        (struct launch){.prepare = set_environment},
        "run --disk-size 7M --json --config /proc/%d/fd/%d %s", getpid(), config.fd, trace));

    assert_int_equal(report_number(report, "size_bytes", "device"), 4 * SPW_MIB);
    assert_int_equal(report_number(report, "size_bytes", "host"), 5 * SPW_MIB);
    assert_int_equal(report_number(report, "size_bytes", "disk"), 7 * SPW_MIB);
    text_file_close(&config);
}

static void wrong_usage_is_status_2_and_says_what_was_meant(void **state)
{
    assert_refused(spillway("rnu"), 2, "did you mean 'run'?");
    assert_refused(spillway("run --host-szie 1G"), 2, "did you mean --host-size?");
    assert_refused(spillway("run --iteration 3"), 2, "did you mean --iterations?");
    assert_refused(spillway("run --host-size"), 2, "--host-size needs a value");
    assert_refused(spillway("run --host-size lots"), 2, "--host-size: ");
    assert_refused(spillway("run --iterations 0"), 2, "from 1 to");
    assert_refused(spillway("run --verify some"), 2, "full or sample");
    assert_refused(spillway("run a b"), 2, "unexpected argument 'b'");
    assert_refused(spillway("run --strict /no/such.trace"), 2, "/no/such.trace");
    assert_refused(spillway("run /dev/null"), 2, "/dev/null");
    assert_refused(spillway("--json run"), 2, "the command comes first, and is run, schedule,");
    assert_refused(spillway("run --timeline x"), 2, "'--timeline'; --help lists");
    assert_refused(spillway("run --policy lru"), 2, "no such choice; it takes overlap or serial");
    assert_refused(spillway("run --host-size 1 GiB"), 2, "write 1GiB without the space");
    assert_refused(spillway("run --stall-timeout=5 ms"), 2, "write 5ms without the space");
    assert_refused(spillway("run \u2014json"), 2, "starts with a long dash");
}

static void help_has_the_defaults_and_only_what_bears_on_the_command(void **state)
{
    const char *help = spillway("run --iterations 7 --nonsense --help")->output;

    assert_contains(help, "--iterations N  (default: 4)");
    assert_contains(help, "--disk-queue-depth N  (default: 32)");
    assert_null(strstr(help, "--cache-path"));
    help = spillway("help bench cache")->output;
    assert_contains(help, "--cache-path PATH");
    assert_null(strstr(help, "--program-policy"));
}

static void a_flag_that_cannot_do_what_was_meant_gets_a_notice(void **state)
{
    const struct process *process = spillway("schedule %s --cache-path x --device-bandwidth 25000 "
                                             "--disk-latency 5 --host-headroom 8",
                                             trace);

    assert_int_equal(process->exit_status, 0);
    assert_contains(process->errors, "--cache-path has no bearing on this command");
    assert_contains(process->errors, "device.bandwidth is '25000', which counts bytes per second");
    assert_contains(process->errors, "disk.latency is '5', which counts seconds");
    assert_contains(process->errors, "host.headroom is '8', which counts bytes");
    process =
        spillway("schedule %s --device-bandwidth 25e9 --disk-latency 5s --host-headroom 8B", trace);
    assert_string_equal(process->errors, "");
}

static void what_cannot_run_is_status_1(void **state)
{
    assert_refused(spillway("run %s " SMALL_TIERS " --device-size 1M", trace), 1,
                   "the smallest device.size that would do is 2000128 bytes");
    assert_refused(spillway("run %s " SMALL_TIERS " --disk-path /no/such", trace), 1, "'/no/such'");
}

static void inputs_beyond_memory_are_refused_untouched(void **state)
{
    enum { INPUTS = 65536 }; /* of 256 MiB: 16 TiB in all */
    struct text_file file = text_file_from("");
    FILE *lines = fopen(file.path, "w");

    fputs("spillway-trace 1\n", lines);
    for (int i = 0; i < INPUTS; i++)
        fprintf(lines, "tensor x%d 268435456 input\n", i);
    for (int i = 0; i < INPUTS; i++)
        fprintf(lines, "step s 0 r=x%d\n", i);
    fclose(lines);
    assert_refused(
        spillway("run /proc/%d/fd/%d " SMALL_TIERS " --device-size 256M", getpid(), file.fd), 1,
        "the sum of the inputs");
    text_file_close(&file);
}

static int denied_call;

static void deny_io_uring(void)
{
    deny_system_call(denied_call, EPERM);
}

static void threads_take_over_where_io_uring_is_denied(void **state)
{
    static const int calls[] = {SYS_io_uring_setup, SYS_io_uring_enter};
    const struct launch denied = {.prepare = deny_io_uring};

    for (size_t i = 0; i < SPW_COUNT(calls); i++) {
        denied_call = calls[i];
        const struct process *process = run_command(denied, "run %s --json " SMALL_TIERS, trace);
        assert_string_equal(report_text(clean_report(process), "disk_engine"), "threads");
        assert_contains(process->errors, "io_uring is unavailable (Operation not permitted)");
        assert_refused(run_command(denied, "run %s " SMALL_TIERS " --disk-engine io_uring", trace),
                       1, "seccomp");
        assert_refused(run_command(denied, "run %s " SMALL_TIERS " --strict", trace), 1, "strict");
    }
}

static void limit_locking(void)
{
    limit_resource(RLIMIT_MEMLOCK, 64 * SPW_KIB);
}

static void a_low_memlock_limit_is_reported_with_its_remedy(void **state)
{
    json_t *report = clean_report(run_command((struct launch){.prepare = limit_locking},
                                              "run %s --json " SMALL_TIERS, trace));
    json_t *fallbacks = json_object_get(report, "fallbacks");

    assert_contains(report_text(fallbacks, "host.lock"), "64 KiB");
    if (!strcmp(report_text(report, "disk_engine"), "io_uring"))
        assert_contains(report_text(fallbacks, "disk.buffers"), "ulimit -l");
}

static void limit_file_size(void)
{
    limit_resource(RLIMIT_FSIZE, SPW_MIB);
}

static void a_file_size_limit_is_an_error_and_not_a_signal(void **state)
{
    assert_refused(
        run_command((struct launch){.prepare = limit_file_size}, "run %s " SMALL_TIERS, trace), 1,
        "the file size limit is 1 MiB");
}

static void it_shows_progress_and_a_kill_leaves_nothing(void **state)
{
    char directory[512], arguments[1024];
    struct process process;

    snprintf(directory, sizeof directory, "%s/spillway-test-XXXXXX", test_directory());
    assert_non_null(mkdtemp(directory));
    snprintf(arguments, sizeof arguments, "run %s " SMALL_TIERS " --iterations 5000 --disk-path %s",
             trace, directory);
    process_start_on_terminal(&process, arguments, ", step ");
    kill(process.pid, SIGKILL);
    process_finish(&process);
    assert_int_equal(process.exit_status, 128 + SIGKILL);
    assert_int_equal(rmdir(directory), 0);
}

static void any_path_stays_text_in_json(void **state)
{
    char directory[512];

    snprintf(directory, sizeof directory, "%s/spillway-\"\\\xff-XXXXXX", test_directory());
    assert_non_null(mkdtemp(directory));
    const struct process *process =
        spillway("run %s --json " SMALL_TIERS " --disk-path %s", trace, directory);
    rmdir(directory);
    assert_contains(report_text(clean_report(process), "disk_path"), "/spillway-\"\\?-");
}

static void the_page_of_options_is_current(void **state)
{
    char page[16384] = "";
    int fd = open("docs/options.md", O_RDONLY);

    assert_true(read(fd, page, sizeof page - 1) > 0);
    close(fd);
    assert_string_equal(spillway("options")->output, page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_json_report_has_what_scripts_rely_on),
        cmocka_unit_test(unset_sizes_get_defaults_that_the_report_shows),
        cmocka_unit_test(one_flag_turns_the_device_off),
        cmocka_unit_test(flags_win_over_the_environment_and_that_over_the_file),
        cmocka_unit_test(wrong_usage_is_status_2_and_says_what_was_meant),
        cmocka_unit_test(help_has_the_defaults_and_only_what_bears_on_the_command),
        cmocka_unit_test(a_flag_that_cannot_do_what_was_meant_gets_a_notice),
        cmocka_unit_test(what_cannot_run_is_status_1),
        cmocka_unit_test(inputs_beyond_memory_are_refused_untouched),
        cmocka_unit_test(threads_take_over_where_io_uring_is_denied),
        cmocka_unit_test(a_low_memlock_limit_is_reported_with_its_remedy),
        cmocka_unit_test(a_file_size_limit_is_an_error_and_not_a_signal),
        cmocka_unit_test(it_shows_progress_and_a_kill_leaves_nothing),
        cmocka_unit_test(any_path_stays_text_in_json),
        cmocka_unit_test(the_page_of_options_is_current),
    };
    struct text_file file =
        text_file_from("spillway-trace 1\ntensor a 2000000 const\ntensor b 2000000 const\n"
                       "step one 1000 r=a\nstep two 2000 r=b\n");

    snprintf(trace, sizeof trace, "/proc/%d/fd/%d", getpid(), file.fd);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
