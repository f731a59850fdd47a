/* Flags, reports and exit statuses of spillway layout. */
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command/workplace.h"

#define WITH_CAPACITY "layout --json -o out.csv --capacity %" PRIu64 " %s"

static bool is_true(json_t *report, const char *key)
{
    assert_true(json_is_boolean(json_object_get(report, key)));
    return json_is_true(json_object_get(report, key));
}

static void the_json_report_has_what_scripts_rely_on(void **state)
{
    json_t *report = json_report(spillway("layout small.csv --json"), 0);

    assert_string_equal(report_text(report, "status"), "ok");
    assert_string_equal(report_text(report, "algorithm"), "auto");
    assert_int_equal(report_number(report, NULL, "height"), 12);
    assert_int_equal(report_number(report, NULL, "lower_bound"), 12);
    assert_int_equal(report_number(report, NULL, "proved_bound"), 12);
    assert_int_equal(report_number(report, NULL, "buffers"), 3);
    assert_true(is_true(report, "optimal") && !is_true(report, "interrupted"));
    assert_true(json_is_null(json_object_get(report, "capacity")));
    assert_true(json_is_integer(json_object_get(report, "work")));
    assert_true(json_is_real(json_object_get(report, "solve_s")));
    assert_true(json_is_real(json_object_get(report, "solve_cpu_s")));
    assert_int_equal(new_file_count(), 0);
}

static void the_text_report_says_how_good_the_layout_is(void **state)
{
    const struct process *process = spillway("layout small.csv --algorithm BUMP --capacity 1K");

    assert_contains(process->output, "16 bytes: 1.3333 times the lower bound, not proved optimal");
    assert_contains(process->output, "1024 bytes (1 KiB): it fits");
    assert_string_equal(process->errors, "");
    assert_contains(spillway("layout small.csv")->output, "at the lower bound, proved optimal");
}

static void minimallocs_flags_work(void **state)
{
    const struct process *process =
        spillway("layout --input=small.csv --output=out.csv --capacity=9223372036854775807 "
                 "--timeout=1h --validate --validate=true --algorithm=bump");

    assert_int_equal(process->exit_status, 0);
    assert_string_equal(file_text("out.csv"), SMALL_LAYOUT);
}

static void feed_trace(void)
{
    int ends[2];

    if (pipe(ends))
        abort();
    dprintf(ends[1], "# piped\nspillway-trace 1\ntensor a 1 const\ntensor b 1 const\nstep s 1\n");
    close(ends[1]);
    dup2(ends[0], STDIN_FILENO);
}

static void a_trace_can_come_through_a_pipe(void **state)
{
    const struct launch piped = {.prepare = feed_trace};
    const struct process *process = run_command(piped, "layout - -o - --algorithm bump");

    assert_string_equal(process->output, "id,lower,upper,size,offset\na,0,1,1,0\nb,0,1,1,256\n");
    assert_contains(process->errors, "2, aligned to 256 bytes");
    assert_contains(run_command(piped, "layout - -o - --algorithm bump --alignment 1K")->output,
                    "b,0,1,1,1024\n");
}

static void assert_misses_capacity(const struct process *process, const char *status,
                                   const char *part)
{
    json_t *report = json_report(process, 1);

    assert_string_equal(report_text(report, "status"), status);
    assert_true(report_number(report, NULL, "height") > report_number(report, NULL, "capacity"));
    assert_contains(process->errors, part);
    assert_null(file_text("out.csv"));
}

static void a_capacity_that_is_not_met_is_status_1_and_writes_no_layout(void **state)
{
    assert_misses_capacity(spillway(WITH_CAPACITY, UINT64_C(11), "small.csv --svg out.svg"),
                           "impossible",
                           "proved impossible, as every layout needs at least 12 bytes");
    assert_contains(file_text("out.svg"), "exceeds the capacity of 11 B");
    assert_misses_capacity(spillway(WITH_CAPACITY, UINT64_C(12), "small.csv --algorithm bump"),
                           "not_found", "--algorithm auto, or give --capacity 16");
    assert_misses_capacity(spillway(WITH_CAPACITY, hard_capacity(), "hard.csv --time-limit 0"),
                           "not_found",
                           "not found in time, though one may exist; raise --time-limit");
    assert_misses_capacity(spillway(WITH_CAPACITY, hard_capacity(), "hard.csv --work-limit 5"),
                           "not_found", "raise --work-limit");
}

static void a_capacity_of_zero_is_a_real_one(void **state)
{
    put_file("one.csv", "id,lower,upper,size\na,0,1,1\n");
    assert_misses_capacity(spillway(WITH_CAPACITY, UINT64_C(0), "one.csv"), "impossible",
                           "of 0 bytes");
    assert_misses_capacity(spillway(WITH_CAPACITY, UINT64_C(0), "hard.csv"), "impossible",
                           "of 0 bytes");

    put_file("none.csv", "id,lower,upper,size\na,0,1,0\nb,1,1,8\n");
    assert_true(
        is_true(json_report(spillway(WITH_CAPACITY, UINT64_C(0), "none.csv"), 0), "optimal"));
    put_file("none.csv", "id,lower,upper,size\n");
    assert_true(
        is_true(json_report(spillway(WITH_CAPACITY, UINT64_C(0), "none.csv"), 0), "optimal"));
    assert_string_equal(file_text("out.csv"), "id,lower,upper,size,offset\n");
}

static void a_work_limit_repeats_whatever_the_machine(void **state)
{
    cpu_set_t mask;
    json_t *report = json_report(spillway("layout hard.csv --json --work-limit 20 -o a.csv"), 0);

    assert_int_equal(report_number(report, NULL, "threads"), 1);
    assert_int_equal(spillway("layout hard.csv --work-limit 20 -o b.csv")->exit_status, 0);
    char *first = strdup(file_text("a.csv"));
    assert_string_equal(file_text("b.csv"), first);
    free(first);

    assert_int_equal(sched_getaffinity(0, sizeof mask, &mask), 0);
    report = json_report(spillway("layout small.csv --json"), 0);
    assert_int_equal(report_number(report, NULL, "threads"), spw_min(CPU_COUNT(&mask), 256));
}

/* The line of progress shows that the search has begun, and so that signals are caught. */
static const struct process *interrupt_search(int number, const char *flags)
{
    static struct process process;
    char arguments[256];

    snprintf(arguments, sizeof arguments,
             "layout hard.csv --json -o out.csv --threads 1 --time-limit inf %s", flags);
    process_start_on_terminal(&process, arguments, "searching: 1 s; Ctrl-C");
    kill(process.pid, number);
    process_finish(&process);
    return &process;
}

static void an_interrupt_keeps_the_best_layout_so_far(void **state)
{
    char flags[64];

    snprintf(flags, sizeof flags, "--capacity %" PRIu64, hard_capacity());
    assert_misses_capacity(interrupt_search(SIGTERM, flags), "cancelled", "");

    json_t *report = json_report(interrupt_search(SIGINT, ""), 0);
    assert_true(is_true(report, "interrupted"));
    assert_contains(file_text("out.csv"), "\nt399,399,400,");
}

static bool has_ended(const struct process *process)
{
    siginfo_t ending = {0};

    return waitid(P_PID, process->pid, &ending, WEXITED | WNOHANG | WNOWAIT) || ending.si_pid;
}

static void a_second_interrupt_ends_the_process(void **state)
{
    struct process process;

    /* ThreadSanitizer holds a signal back for as long as open() blocks. */
    if (SANITIZED)
        skip();
    /* With no reader, the command would wait for ever to write its best layout. */
    assert_int_equal(mkfifo("unread", 0600), 0);
    process_start_on_terminal(&process, "layout hard.csv --threads 1 -o unread",
                              "searching: 1 of 10 s");
    for (int tries = 0; !has_ended(&process); tries++) {
        kill(process.pid, tries < 200 ? SIGINT : SIGKILL);
        usleep(150000);
    }
    process_finish(&process);
    assert_int_equal(process.exit_status, 128 + SIGINT);
}

static void wrong_usage_is_status_2_and_says_what_was_meant(void **state)
{
    static const char *const cases[][2] = {
        {"", "no input is named"},
        {"small.csv --input hard.csv", "two inputs"},
        {"small.csv --capcity 4", "did you mean --capacity?"},
        {"small.csv --host-size 1G", "does not take --host-size"},
        {"small.csv --algorithm best", "auto, bump, groups or greedy"},
        {"small.csv --capacity -1", "--capacity is '-1', but it is negative"},
        {"small.csv --capacity 9223372036854775808", "overflows"},
        {"small.csv --alignment 0", "for none, write 1"},
        {"small.csv --time-limit 5x", "'x' is not a unit"},
        {"small.csv --work-limit 0", "from 1 to"},
        {"small.csv --threads 257", "from 1 to 256"},
        {"small.csv --seed some", "--seed is 'some'"},
        {"small.csv --json=maybe", "takes no value"},
        {"small.csv -o", "--output needs a value"},
        {"small.csv --svg=", "--svg needs the name of a file"},
        {"absent.csv -o out.csv", "absent.csv: No such file"},
        {"twice.csv -o out.csv --json", "twice.csv:3: duplicate id 'a'"},
    };

    put_file("twice.csv", "id,lower,upper,size\na,0,1,1\na,0,1,1\n");
    for (size_t i = 0; i < SPW_COUNT(cases); i++)
        assert_refused(spillway("layout %s", cases[i][0]), 2, cases[i][1]);
    assert_int_equal(new_file_count(), 1);

    const char *help = spillway("layout --help")->output;
    assert_contains(help, "--output, -o FILE");
    assert_null(strstr(help, "--host-size"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKPLACE_TEST(the_json_report_has_what_scripts_rely_on),
        WORKPLACE_TEST(the_text_report_says_how_good_the_layout_is),
        WORKPLACE_TEST(minimallocs_flags_work),
        WORKPLACE_TEST(a_trace_can_come_through_a_pipe),
        WORKPLACE_TEST(a_capacity_that_is_not_met_is_status_1_and_writes_no_layout),
        WORKPLACE_TEST(a_capacity_of_zero_is_a_real_one),
        WORKPLACE_TEST(a_work_limit_repeats_whatever_the_machine),
        WORKPLACE_TEST(an_interrupt_keeps_the_best_layout_so_far),
        WORKPLACE_TEST(a_second_interrupt_ends_the_process),
        WORKPLACE_TEST(wrong_usage_is_status_2_and_says_what_was_meant),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
