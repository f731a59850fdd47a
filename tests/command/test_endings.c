/* doubles: support/faulty_disk */
/* How commands end when they are signalled, cannot write, or have a drive go bad. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "command.h"
#include "command/workplace.h"
#include "interrupt.h"
#include "output.h"
#include "support/faulty_disk.h"
#include "support/sandbox.h"

#define TIERS "--device-kind emulated --device-size 256K --host-size 128K"

static const int endings[] = {SIGINT, SIGTERM, SIGHUP};

#define SWAP                                                                        \
    "bench swap --paths host_to_disk --ways one --block-size 64K --memory-span 2M " \
    "--disk-span 2M --disk-queue-depth 1 --arena-size 0 --no-baselines"

/* Each prints a result at once. */
static const char *const quick_commands[] = {("run model.trace " TIERS),
                                             "schedule model.trace",
                                             "layout small.csv --algorithm greedy",
                                             "bench pool --replay small.csv",
                                             (SWAP " --total 1M --repeats 1"),
                                             "doctor --host-size 1M --device-kind none",
                                             "tune --help",
                                             "config",
                                             "disk --help",
                                             "options",
                                             "--version"};

static int enter(void **state)
{
    int status = workplace_enter(state);

    put_file("model.trace", "spillway-trace 1\ntensor a 262144 state\ntensor b 262144 state\n"
                            "step one 1000 r=a w=a\nstep two 1000 r=b w=b\n");
    put_file("kept", "# as it was");
    for (size_t i = 0; i < SPW_COUNT(endings); i++)
        signal(endings[i], SIG_DFL);
    fflush(NULL);
    return status;
}

static void assert_stopped_by(const struct process *process, int number)
{
    char notice[64];

    snprintf(notice, sizeof notice, "spillway: notice: stopped by SIG%s\n", sigabbrev_np(number));
    assert_contains(process->errors, notice);
    assert_int_equal(process->exit_status, 128 + number);
    assert_string_equal(file_text("kept"), "# as it was");
    assert_int_equal(new_file_count(), 2);
}

/* A command starts no thread before it has taken over the signals. */
static void await_listener(const struct process *process)
{
    char pattern[64], name[32] = "";
    uint64_t deadline_ns = spw_deadline(PATIENCE_NS);

    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/comm", process->pid);
    while (strcmp(name, "spw-interrupt\n") != 0) {
        glob_t found;

        usleep(500);
        assert_true(spw_time_left(deadline_ns));
        assert_int_equal(glob(pattern, 0, NULL, &found), 0);
        for (size_t i = 0; i < found.gl_pathc && strcmp(name, "spw-interrupt\n") != 0; i++) {
            int fd = open(found.gl_pathv[i], O_RDONLY);

            (void)!read(fd, memset(name, 0, sizeof name), sizeof name - 1);
            close(fd);
        }
        globfree(&found);
    }
}

/* The command then cannot end by itself. */
static void write_to_full_pipe(void)
{
    int ends[2];

    (void)!pipe2(ends, O_NONBLOCK);
    while (write(ends[1], (char[4096]){0}, 4096) > 0)
        continue;
    fcntl(ends[1], F_SETFL, 0);
    dup2(ends[1], STDOUT_FILENO);
}

static void a_signal_ends_every_command(void **state)
{
    struct process process;

    for (size_t i = 0; i < SPW_COUNT(quick_commands); i++) {
        int number = endings[i % SPW_COUNT(endings)];

        process_start(&process, (struct launch){.prepare = write_to_full_pipe}, quick_commands[i]);
        await_listener(&process);
        kill(process.pid, number);
        process_finish(&process);
        assert_stopped_by(&process, number);
    }
}

static void the_notice_takes_the_place_of_progress_and_no_file_is_touched(void **state)
{
    static const char *const cases[][2] = {
        {"run model.trace " TIERS " --iterations 1000000 --svg kept --perfetto new --disk-path .",
         "step "},
        {SWAP " --time 100s --csv kept --svg new --disk-path .", "repeat 1 of"},
        {"tune --device-kind none --config kept --disk-path .", " s of 60: "},
    };
    struct process process;

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        char shown[sizeof process.errors] = "";
        ssize_t added;

        process_start_on_terminal(&process, cases[i][0], cases[i][1]);
        kill(process.pid, SIGINT);
        for (size_t length = 0;
             (added = read(process.screen_fd, shown + length, sizeof shown - 1 - length)) > 0;)
            length += added;
        process_finish(&process);
        assert_non_null(strrchr(shown, '\033'));
        assert_string_equal(strrchr(shown, '\033'),
                            "\033[Kspillway: notice: stopped by SIGINT\r\n");
        strcpy(process.errors, "spillway: notice: stopped by SIGINT\n");
        assert_stopped_by(&process, SIGINT);
    }
}

static int write_until_signalled(FILE *stream, const void *context)
{
    fputs("half", stream);
    fflush(stream);
    kill(getpid(), SIGTERM);
    while (!interrupt_is_ending())
        usleep(100);
    return 0;
}

static void replace_kept_file(void)
{
    struct output output;

    interrupt_set_up();
    _exit(output_prepare(&output, "kept") || output_write(&output, write_until_signalled, NULL));
}

static void a_file_that_was_being_replaced_stays_as_it_was(void **state)
{
    assert_stopped_by(run_command((struct launch){.prepare = replace_kept_file}, "-"), SIGTERM);
}

static void act_as_nohup(void)
{
    signal(SIGHUP, SIG_IGN);
    write_to_full_pipe();
}

static void a_signal_that_was_ignored_stays_so(void **state)
{
    struct process process;

    process_start(&process, (struct launch){.prepare = act_as_nohup}, "options");
    await_listener(&process);
    kill(process.pid, SIGHUP);
    kill(process.pid, SIGTERM);
    process_finish(&process);
    assert_stopped_by(&process, SIGTERM);
}

static void write_to_closed_pipe(void)
{
    int ends[2];

    (void)!pipe(ends);
    close(ends[0]);
    dup2(ends[1], STDOUT_FILENO);
}

static void close_standard_output(void)
{
    close(STDOUT_FILENO);
}

static void write_past_the_limit(void)
{
    limit_resource(RLIMIT_FSIZE, SPW_GIB);
    lseek(STDOUT_FILENO, SPW_GIB, SEEK_SET);
}

static void a_result_that_cannot_be_written_is_an_error_and_no_signal(void **state)
{
    static void (*const obstacles[])(void) = {write_to_closed_pipe, close_standard_output,
                                              write_past_the_limit};

    for (size_t i = 0; i < SPW_COUNT(quick_commands); i++)
        for (size_t j = 0; j < SPW_COUNT(obstacles); j++)
            assert_refused(
                run_command((struct launch){.prepare = obstacles[j]}, "%s", quick_commands[i]), 1,
                "cannot write to standard output");
}

/* The rest run the command within the test's own program, where drives can misbehave. */
static enum { STALLS_AT_ONCE, STALLS_AT_CLOSE, FAILS_WRITES } mishap;
static const char *flags;
static spw_program *planned;

__typeof__(spw_program_plan) __real_spw_program_plan;
__typeof__(spw_frame_close) __real_spw_frame_close;

int __wrap_spw_program_plan(spw_program *program, spw_manager *manager, const spw_options *options)
{
    disk_faults.spared = 1;
    disk_faults.write_error = mishap == FAILS_WRITES ? EIO : 0;
    disk_stall(mishap == STALLS_AT_ONCE);
    return __real_spw_program_plan(planned = program, manager, options);
}

void __wrap_spw_frame_close(spw_frame *frame)
{
    char bytes[262144];

    disk_stall(mishap == STALLS_AT_CLOSE);
    if (mishap == STALLS_AT_CLOSE)
        spw_frame_read(frame, tensor_named(planned, "a"), 0, bytes, sizeof bytes, 0);
    __real_spw_frame_close(frame);
}

static void run_here(void)
{
    char line[256], *argv[32];
    int argc = 0;

    snprintf(line, sizeof line,
             "model.trace " TIERS
             " --program-drift 0 --disk-path good,bad --disk-size 1M --disk-shares 1,3 %s",
             flags);
    for (char *word = strtok(line, " "); word; word = strtok(NULL, " "))
        argv[argc++] = word;
    interrupt_set_up();
    int exit_status = command_run(argc, argv);
    fflush(stdout);
    _exit(exit_status);
}

static const struct process *run_with(int chosen_mishap, const char *more_flags)
{
    mkdir("good", 0700);
    mkdir("bad", 0700);
    mishap = chosen_mishap;
    flags = more_flags;
    return run_command((struct launch){.prepare = run_here}, "-");
}

static void a_stalled_drive_ends_a_run_even_while_it_closes(void **state)
{
    assert_refused(run_with(STALLS_AT_ONCE, "--stall-timeout 300ms"), 1,
                   "the drive of 'bad' has left a write unanswered for more than 300 ms");
    assert_refused(spillway("run --stall-timeout soon"), 2, "--stall-timeout is 'soon'");

    const struct process *process = run_with(STALLS_AT_CLOSE, "--stall-timeout 300ms");
    assert_contains(process->errors, "the drive of 'bad' has left a read unanswered");
    assert_int_equal(process->exit_status, 1);
}

static void a_run_reports_the_drive_that_it_retired(void **state)
{
    const struct process *process = run_with(FAILS_WRITES, "--json");
    json_t *drives = json_object_get(clean_report(process), "drives");
    json_t *good = json_array_get(drives, 0), *bad = json_array_get(drives, 1);

    assert_contains(process->errors, "a drive is retired");
    assert_int_equal(json_array_size(drives), 2);
    assert_string_equal(report_text(good, "state"), "ok");
    assert_true(report_number(good, NULL, "read_bytes") >= 4 * UINT64_C(524288));
    assert_string_equal(report_text(bad, "path"), "bad");
    assert_string_equal(report_text(bad, "state"), "retired");
    assert_true(report_real(bad, "share") == 0.75 && report_number(bad, NULL, "errors"));
    assert_int_equal(report_number(bad, NULL, "written_bytes"), 0);

    assert_contains(run_with(FAILS_WRITES, "")->output, "\nretired ");
    assert_null(strstr(spillway("run model.trace " TIERS)->output, "\nDrive "));
}

#define ENDING_TEST(test) cmocka_unit_test_setup_teardown(test, enter, workplace_leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENDING_TEST(a_signal_ends_every_command),
        ENDING_TEST(the_notice_takes_the_place_of_progress_and_no_file_is_touched),
        ENDING_TEST(a_file_that_was_being_replaced_stays_as_it_was),
        ENDING_TEST(a_signal_that_was_ignored_stays_so),
        ENDING_TEST(a_result_that_cannot_be_written_is_an_error_and_no_signal),
        ENDING_TEST(a_stalled_drive_ends_a_run_even_while_it_closes),
        ENDING_TEST(a_run_reports_the_drive_that_it_retired),
    };

    alarm(5 * PATIENCE_NS / SPW_NS_PER_S);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
