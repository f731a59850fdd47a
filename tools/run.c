/* spillway run: executes a trace, or the built-in model, and reports on it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/thread.h"
#include "command.h"
#include "flags.h"
#include "residences.h"
#include "run/demo.h"
#include "run/tiers.h"
#include "run/timing.h"
#include "timeline/exports.h"
#include "watchdog.h"

enum { MAX_ITERATIONS = 1000000 };
enum {
    FLAG_ITERATIONS,
    FLAG_VERIFY,
    FLAG_KEEP,
    FLAG_EVICT,
    FLAG_JSON,
    FLAG_PERFETTO,
    FLAG_SVG,
    FLAG_METRICS,
    FLAG_STALL_TIMEOUT,
    FLAG_COUNT
};

static const char *const verify_names[] = {"full", "sample", NULL};

struct run {
    spw_options *options;
    spw_manager *manager;
    const char *trace_path; /* NULL for the built-in model */
    bool wants_json;
    uint64_t stall_limit_ns;
    struct watchdog watchdog;
    struct residences residences;
    struct progress progress;
    struct replay replay;
    struct report report;
    struct exports exports;
    struct recording recording;
};

static int read_flags(struct run *run, const struct flag *flags)
{
    int verify;

    if (flag_read_whole(&flags[FLAG_ITERATIONS], 1, MAX_ITERATIONS, &run->report.iterations) ||
        flag_choose(&flags[FLAG_VERIFY], verify_names, &verify) ||
        watchdog_read_limit(&flags[FLAG_STALL_TIMEOUT], &run->stall_limit_ns))
        return -EINVAL;
    run->replay.verify = (enum verify)verify;
    run->report.verify = verify_names[verify];
    run->residences = (struct residences){flags[FLAG_KEEP].value, flags[FLAG_EVICT].value};
    run->wants_json = flags[FLAG_JSON].value;
    run->exports.paths[EXPORT_PERFETTO] = flags[FLAG_PERFETTO].value;
    run->exports.paths[EXPORT_SVG] = flags[FLAG_SVG].value;
    run->exports.paths[EXPORT_METRICS] = flags[FLAG_METRICS].value;
    return 0;
}

static int read_program(struct run *run)
{
    spw_program **program = &run->replay.program;
    const char *path =
        run->trace_path && !strcmp(run->trace_path, "-") ? "/dev/stdin" : run->trace_path;
    int status = exports_check(&run->exports, path, run->wants_json);

    run->report.program_name = path ? run->trace_path : DEMO_NAME;
    if (status || path)
        return status ? status : spw_program_read_trace(path, program);
    status = spw_program_create(program);
    return status ? status : demo_declare(*program);
}

static int start_recording(struct run *run)
{
    run->recording = (struct recording){run->replay.program, run->report.program_name,
                                        .keeps_bindings = true, .origin_ns = spw_now_ns()};
    return spw_frame_observe(run->replay.frame, recording_observe, &run->recording);
}

static int stop_recording(struct run *run)
{
    int status = spw_frame_observe(run->replay.frame, NULL, NULL);

    if (status)
        return status;
    return recording_finish(&run->recording, run->report.after, run->report.untimed_iterations,
                            run->replay.iterations);
}

static int execute(struct run *run)
{
    struct report *report = &run->report;
    bool records = exports_are_wanted(&run->exports);

    run->progress = progress_start(report->iterations);
    run->replay.progress = &run->progress;
    progress_show(&run->progress, 0, "planning", 0, 0);
    int status = spw_program_plan(run->replay.program, run->manager, NULL);
    if (!status)
        status = replay_open(&run->replay);
    if (!status && records)
        status = start_recording(run);
    if (!status)
        status = time_iterations(&run->replay, run->manager, report);
    if (!status && records)
        status = stop_recording(run);
    if (!status)
        status = spw_program_stats(run->replay.program, &report->program);
    if (!status)
        status = replay_check_results(&run->replay);
    report->mismatches = run->replay.mismatches;
    progress_clear(&run->progress);
    return status;
}

static int write_metrics(FILE *stream, const void *context)
{
    const struct report *report = context;
    char *text;
    int status = spw_stats_prometheus((spw_stats *[]){report->after, report->program}, 2, &text);

    if (status)
        return status;
    fputs(text, stream);
    free(text);
    return 0;
}

static int run_and_report(struct run *run)
{
    if (exports_prepare(&run->exports))
        return command_fail(EXIT_FAILED);
    int status = read_program(run);
    if (!status)
        status = residences_apply(run->residences, run->replay.program);
    if (status)
        return command_fail(status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT);

    status = limit_plan_time(run->options, run->replay.program, run->report.iterations);
    if (!status)
        status = tiers_open(run->options, run->replay.program, !run->trace_path, &run->manager,
                            &run->replay.compute);
    if (!status)
        status = watchdog_start(&run->watchdog, run->manager, run->stall_limit_ns);
    if (status)
        return command_fail(status == -EINVAL ? EXIT_BAD_INPUT : EXIT_FAILED);

    status = execute(run);
    if (!status)
        status = exports_write(&run->exports, &run->recording);
    if (!status)
        status = output_write(&run->exports.outputs[EXPORT_METRICS], write_metrics, &run->report);
    if (!status && run->wants_json)
        status = report_print_json(&run->report);
    else if (!status)
        report_print_text(exports_report_stream(&run->exports), &run->report);
    if (!status && run->replay.mismatches)
        status = spw_fail(-EBADMSG, "%" PRIu64 " reads found wrong bytes; first, %s",
                          run->replay.mismatches, run->replay.first_mismatch);
    return status ? command_fail(EXIT_FAILED) : EXIT_OK;
}

static void close_run(struct run *run)
{
    struct compute *compute = run->replay.compute;

    spw_stats_destroy(run->report.program);
    spw_stats_destroy(run->report.before);
    spw_stats_destroy(run->report.after);
    replay_close(&run->replay);
    recording_free(&run->recording);
    if (compute && compute->close)
        compute->close(compute);
    spw_program_destroy(run->replay.program);
    watchdog_stop(&run->watchdog);
    spw_manager_close(run->manager);
    spw_options_destroy(run->options);
}

static int print_help(const struct command_line *line)
{
    puts("Usage: spillway run [TRACE] [FLAGS]\n\n"
         "Runs a trace across the tiers. Each step checks the bytes that it reads, writes\n"
         "new ones, and lasts at least its duration. Without a trace, runs a transformer\n"
         "decode whose weights exceed device and host together. A TRACE of - is standard\n"
         "input. Here the device is emulated if there is no GPU, and disk.path is\n"
         "/var/tmp unless set.\n");
    flags_print_help(line);
    flags_print_options_help(line);
    return EXIT_OK;
}

int command_run(int argc, char **argv)
{
    struct flag flags[FLAG_COUNT] = {
        [FLAG_ITERATIONS] = {"iterations", "N",
                             "How many to run. The first is left out of the time.", "4", NULL},
        [FLAG_VERIFY] = {"verify", "full|sample",
                         "Write and check every byte or, for timing, 32 in every 64 KiB.", "full",
                         NULL},
        [FLAG_KEEP] = keep_flag,
        [FLAG_EVICT] = evict_flag,
        [FLAG_JSON] = {"json", NULL, "Print the report as one JSON object.", NULL, NULL},
        [FLAG_PERFETTO] = export_flags[EXPORT_PERFETTO],
        [FLAG_SVG] = export_flags[EXPORT_SVG],
        [FLAG_METRICS] = export_flags[EXPORT_METRICS],
        [FLAG_STALL_TIMEOUT] = stall_timeout_flag,
    };
    struct command_line line = {
        .flags = flags, .flag_count = FLAG_COUNT, .opens_no_pool = true, .opens_no_cache = true};
    struct run run = {0};
    int status = spw_options_create(&run.options);

    if (!status)
        status = flags_parse(argc, argv, &line, run.options);
    run.trace_path = line.operand;
    run.exports.config_path = line.config_path;
    if (!status && !line.wants_help)
        status = read_flags(&run, flags);

    int exit_status = status ? command_fail(status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT)
                      : line.wants_help ? print_help(&line)
                                        : run_and_report(&run);
    close_run(&run);
    return exit_status;
}
