/* spillway schedule: plans a trace for a machine that the options describe, and simulates it. */
#include <stdlib.h>
#include <string.h>

#include "base/choices.h"
#include "base/error.h"
#include "command.h"
#include "config/settings.h"
#include "flags.h"
#include "schedule/forecast.h"
#include "timeline/exports.h"

enum { MAX_ITERATIONS = 1000000 };
enum { FLAG_ITERATIONS, FLAG_JSON, FLAG_TIMELINE, FLAG_COUNT };

struct job {
    spw_options *options;
    spw_program *program;
    const char *trace_path;
    bool wants_json;
    struct exports exports;
    struct forecast forecast;
};

static int read_flags(struct job *job, const struct command_line *line)
{
    const struct flag *flags = line->flags;
    struct spw_settings settings;

    if (!line->operand)
        return spw_fail(-EINVAL, "no trace is named; write 'spillway schedule TRACE --device-size "
                                 "40G', or see 'spillway schedule --help'");
    spw_settings_from(job->options, &settings);
    job->trace_path = strcmp(line->operand, "-") ? line->operand : "/dev/stdin";
    job->wants_json = flags[FLAG_JSON].value;
    job->exports.paths[EXPORT_TIMELINE] = flags[FLAG_TIMELINE].value;
    job->forecast.program_name = line->operand;
    job->forecast.policy = spw_policy_names[settings.program_policy];
    return flag_read_whole(&flags[FLAG_ITERATIONS], 1, MAX_ITERATIONS, &job->forecast.iterations);
}

static int simulate(struct job *job)
{
    struct forecast *forecast = &job->forecast;
    struct spw_simulation simulation = {sizeof simulation, forecast->iterations, recording_observe,
                                        &forecast->recording};

    forecast->recording.program = job->program;
    forecast->recording.keeps_bindings = exports_are_wanted(&job->exports);
    int status = spw_program_simulate(job->program, job->options, &simulation, &forecast->stats);
    if (!status)
        status = recording_check(&forecast->recording);
    if (!status)
        status = stalls_find(&forecast->recording, &forecast->stalls);
    if (!status)
        stalls_rank(&forecast->stalls, forecast->iterations);
    return status;
}

/* The report comes last, so that there is none if a file could not be written. */
static int deliver(const struct job *job)
{
    int status = exports_write(&job->exports, &job->forecast.recording);

    if (status || job->wants_json)
        return status ? status : forecast_print_json(&job->forecast);
    forecast_print_text(exports_report_stream(&job->exports), &job->forecast);
    return 0;
}

static int run_job(struct job *job)
{
    if (exports_prepare(&job->exports))
        return command_fail(EXIT_FAILED);

    int status = exports_check(&job->exports, job->trace_path, job->wants_json);
    if (!status)
        status = spw_program_read_trace(job->trace_path, &job->program);
    if (status)
        return command_fail(status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT);

    status = simulate(job);
    if (status)
        return command_fail(status == -E2BIG || status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT);
    return deliver(job) ? command_fail(EXIT_FAILED) : EXIT_OK;
}

static int print_help(const struct command_line *line)
{
    puts("Usage: spillway schedule TRACE [FLAGS]\n\n"
         "Plans a trace for the machine that the options describe, and simulates it there.\n"
         "It opens and reserves nothing. Here a size left on auto has no limit, and a\n"
         "bandwidth is a typical one. A TRACE of - is standard input.\n");
    flags_print_help(line);
    flags_print_options_help();
    return EXIT_OK;
}

int command_schedule(int argc, char **argv)
{
    struct flag flags[FLAG_COUNT] = {
        [FLAG_ITERATIONS] = {"iterations", "N",
                             "How many to simulate. The time is that of the slowest but for the "
                             "first and the last, out of at least 4.",
                             "4", NULL},
        [FLAG_JSON] = {"json", NULL, "Print the report as one JSON object.", NULL, NULL},
        [FLAG_TIMELINE] = {"timeline", "FILE", "Write every step and copy as CSV.", NULL, NULL},
    };
    struct command_line line = {.flags = flags, .flag_count = FLAG_COUNT};
    struct job job = {0};
    int status = spw_options_create(&job.options);

    if (!status)
        status = flags_parse(argc, argv, &line, job.options);
    if (!status && !line.wants_help)
        status = read_flags(&job, &line);

    int exit_status = status ? command_fail(status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT)
                      : line.wants_help ? print_help(&line)
                                        : run_job(&job);
    free(job.forecast.stalls.list.items);
    recording_free(&job.forecast.recording);
    spw_stats_destroy(job.forecast.stats);
    spw_program_destroy(job.program);
    spw_options_destroy(job.options);
    return exit_status;
}
