/* Simulated timelines, as judged by check_timeline.py, which shares no code with the library. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "command/process.h"
#include "support/random_program.h"
#include "support/text_file.h"

struct machine {
    uint64_t sizes_bytes[3], bytes_per_s[3];
    char more[160]; /* flags that the checker does not take */
};

/* Files that other processes can open. */
struct files {
    struct text_file trace, timeline;
    char trace_path[PATH_MAX], timeline_path[64], checker[PATH_MAX];
};

static void open_files(struct files *files, const char *trace)
{
    shared_data_path("../tools/check_timeline.py", files->checker);
    files->trace = text_file_from(trace);
    files->timeline = text_file_from("");
    sprintf(files->trace_path, "/proc/%d/fd/%d", getpid(), files->trace.fd);
    sprintf(files->timeline_path, "/proc/%d/fd/%d", getpid(), files->timeline.fd);
}

static void close_files(struct files *files)
{
    text_file_close(&files->trace);
    text_file_close(&files->timeline);
}

static const char *flags_of(const struct machine *machine)
{
    static char flags[256];

    sprintf(flags,
            "--device-size %" PRIu64 " --host-size %" PRIu64 " --disk-size %" PRIu64
            " --device-bandwidth %" PRIu64 " --disk-read-bandwidth %" PRIu64
            " --disk-write-bandwidth %" PRIu64,
            machine->sizes_bytes[0], machine->sizes_bytes[1], machine->sizes_bytes[2],
            machine->bytes_per_s[0], machine->bytes_per_s[1], machine->bytes_per_s[2]);
    return flags;
}

static const struct process *schedule(const struct files *files, const struct machine *machine)
{
    return spillway("schedule %s --json --program-plan-time 10ms --timeline %s %s %s",
                    files->trace_path, files->timeline_path, flags_of(machine), machine->more);
}

static void assert_checker_agrees(const struct files *files, const struct machine *machine,
                                  json_t *report)
{
    char command[3 * PATH_MAX];

    sprintf(command, "python3 -S '%s' '%s' %s %s", files->checker, files->trace_path,
            files->timeline_path, flags_of(machine));
    FILE *output = popen(command, "r");
    json_t *score = json_loadf(output, 0, NULL);

    if (pclose(output) || !score)
        fail_now("the timeline for %s %s was rejected", flags_of(machine), machine->more);
    assert_float_equal(report_real(report, "efficiency"), report_real(score, "efficiency"), 1e-6);
    assert_true(report_real(report, "efficiency") <= report_real(report, "bound_efficiency"));
    json_decref(score);
}

static struct machine random_machine(uint64_t *seed, uint64_t tensor_bytes)
{
    struct machine machine = {
        .sizes_bytes = {1 + random_below(seed, 6 * tensor_bytes),
                        128 * SPW_KIB +
                            random_below(seed, 1 + random_below(seed, 6 * tensor_bytes)),
                        random_below(seed, 6) ? SPW_GIB : 0}};

    for (int i = 0; i < 3; i++)
        machine.bytes_per_s[i] = 100000000 + random_below(seed, 1 + 2000 * tensor_bytes);
    int length =
        sprintf(machine.more, "--iterations %d --policy %s --disk-duplex %s",
                4 + (int)random_below(seed, 3), random_below(seed, 4) ? "overlap" : "serial",
                random_below(seed, 2) ? "full" : "half");
    if (random_below(seed, 2))
        sprintf(machine.more + length, " --device-latency %dus --disk-latency %dus",
                (int)random_below(seed, 20), (int)random_below(seed, 200));
    return machine;
}

static void random_programs_on_random_machines_keep_the_rules(void **state)
{
    const uint64_t count = SANITIZED ? 8 : 20;
    uint64_t spilling_count = 0;

    for (uint64_t number = 0; number < count; number++) {
        uint64_t seed = ~number, tensor_bytes = number % 3 ? 400000 : 12 * SPW_MIB;
        struct machine machine = random_machine(&seed, tensor_bytes);
        const struct process *process;
        struct files files;

        open_files(&files, "");
        spw_program *program = random_program(number, tensor_bytes);
        assert_ok(spw_program_write_trace(program, files.trace.path));
        spw_program_destroy(program);
        while ((process = schedule(&files, &machine))->exit_status == 1) {
            uint64_t *size_bytes =
                &machine.sizes_bytes[strstr(process->errors, "smallest host.size") != NULL];

            assert_true(smallest_size_in(process->errors) > *size_bytes);
            *size_bytes = smallest_size_in(process->errors);
        }
        json_t *report = json_report(process, 0);
        assert_checker_agrees(&files, &machine, report);
        spilling_count += report_number(report, "bytes_per_iteration", "disk_write") > 0;
        close_files(&files);
    }
    assert_true(spilling_count > count / 5);
}

static void names_with_quotes_or_signs_still_match_the_trace(void **state)
{
    struct machine machine = {{8192, SPW_MIB, 0}, {1000000, 1, 1}, ""};
    struct files files;

    open_files(&files, "spillway-trace 1\ntensor \"a\"b 8192 const\ntensor @main.x 8192 state\n"
                       "tensor -1\u00e9\\ 8192 input\ntensor 7 8192 output\ntensor none 0 const\n"
                       "step \" 1 r=\"a\"b,none\nstep + 0 w=@main.x\nstep s 2 r=-1\u00e9\\\n"
                       "step s 0.0004 w=7\n");
    assert_checker_agrees(&files, &machine, json_report(schedule(&files, &machine), 0));
    close_files(&files);
}

static void a_name_that_a_spreadsheet_would_run_is_guarded(void **state)
{
    struct text_file trace =
        text_file_from("spillway-trace 1\ntensor @SUM(1;2) 8 const\nstep s 1 r=@SUM(1;2)\n");
    const struct process *process =
        spillway("schedule /proc/%d/fd/%d --device-size 1M --host-size 1M --timeline /dev/stderr",
                 getpid(), trace.fd);

    assert_int_equal(process->exit_status, 0);
    assert_contains(process->errors, "place,0,0,'@SUM(1;2),0,8,");
    text_file_close(&trace);
}

static void a_training_trace_keeps_the_rules_on_a_large_machine(void **state)
{
    struct machine machine = {
        {40 * SPW_GIB, 64 * SPW_GIB, SPW_TIB}, {15754000000, 3200000000, 3200000000}, ""};
    char path[PATH_MAX];
    struct files files;

    shared_data_path("traces/g10_bert_b512.trace", path);
    open_files(&files, "");
    memcpy(files.trace_path, path, sizeof path);
    assert_checker_agrees(&files, &machine, json_report(schedule(&files, &machine), 0));
    close_files(&files);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_on_random_machines_keep_the_rules),
        cmocka_unit_test(names_with_quotes_or_signs_still_match_the_trace),
        cmocka_unit_test(a_name_that_a_spreadsheet_would_run_is_guarded),
        cmocka_unit_test(a_training_trace_keeps_the_rules_on_a_large_machine),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
