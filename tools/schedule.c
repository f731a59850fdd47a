/* spillway schedule: plans a trace for a machine that the options describe, and simulates it. */
#include <stdlib.h>
#include <string.h>

#include "base/choices.h"
#include "base/error.h"
#include "command.h"
#include "config/settings.h"
#include "flags.h"
#include "progress.h"
#include "residences.h"
#include "schedule/sweep.h"
#include "timeline/exports.h"

enum { MAX_ITERATIONS = 1000000, USUAL_ITERATIONS = 4 };
enum {
    FLAG_ITERATIONS,
    FLAG_KEEP,
    FLAG_EVICT,
    FLAG_JSON,
    FLAG_TIMELINE,
    FLAG_PERFETTO,
    FLAG_SVG,
    FLAG_SWEEP_DEVICE,
    FLAG_SWEEP_HOST,
    FLAG_COUNT
};

struct job {
    spw_options *options;
    spw_program *program;
    const char *trace_path;
    bool wants_json;
    struct residences residences;
    struct exports exports;
    struct sweep sweep;
    struct forecast forecast;
};

static int read_sweep(struct job *job, const struct flag *flags,
                      const struct spw_settings *settings)
{
    int status = value_list_read(&flags[FLAG_SWEEP_DEVICE], &size_syntax,
                                 &job->sweep.sizes_bytes[SPW_TIER_DEVICE]);

    if (!status)
        status = value_list_read(&flags[FLAG_SWEEP_HOST], &size_syntax,
                                 &job->sweep.sizes_bytes[SPW_TIER_HOST]);
    if (status || !sweep_is_wanted(&job->sweep))
        return status;
    if (exports_are_wanted(&job->exports))
        return spw_fail(-EINVAL, "a sweep writes no timeline or picture; give one size instead");
    if (settings->device_kind == SPW_DEVICE_NONE &&
        (flags[FLAG_SWEEP_DEVICE].value ||
         (settings->device_size && settings->device_size != SPW_AUTO)))
        return spw_fail(-EINVAL,
                        "the device has a size, but device.kind is none; drop one of them");
    return 0;
}

static int read_flags(struct job *job, const struct command_line *line)
{
    const struct flag *flags = line->flags;
    struct spw_settings settings;

    if (!line->operand)
        return spw_fail(-EINVAL, "no trace is named; write 'spillway schedule TRACE --device-size "
                                 "40G', or see 'spillway schedule --help'");
    spw_settings_from(job->options, &settings);
    job->trace_path = strcmp(line->operand, "-") ? line->operand : "/dev/stdin";
    job->residences = (struct residences){flags[FLAG_KEEP].value, flags[FLAG_EVICT].value};
    job->wants_json = flags[FLAG_JSON].value;
    for (int i = 0; i < RECORDED_EXPORTS; i++)
        job->exports.paths[i] = flags[FLAG_TIMELINE + i].value;
    job->forecast.recording =
        (struct recording){.program_name = line->operand,
                           .is_simulated = true,
                           .keeps_bindings = exports_are_wanted(&job->exports)};
    job->forecast.policy = spw_policy_names[settings.program_policy];
    int status =
        flag_read_whole(&flags[FLAG_ITERATIONS], 1, MAX_ITERATIONS, &job->forecast.iterations);
    return status ? status : read_sweep(job, flags, &settings);
}

static int simulate(struct job *job)
{
    struct forecast *forecast = &job->forecast;
    struct spw_simulation simulation = {sizeof simulation, forecast->iterations, recording_observe,
                                        &forecast->recording};
    struct progress progress = progress_start(0);

    progress_show(&progress, 0, "planning", 0, 0);
    int status = spw_program_simulate(job->program, job->options, &simulation, &forecast->stats);
    progress_clear(&progress);
    if (status == -EOVERFLOW && forecast->iterations <= USUAL_ITERATIONS &&
        !exports_are_wanted(&job->exports)) {
        command_notice(NULL, "stalls are not listed, because there are too many events to keep");
        status = spw_program_simulate(job->program, job->options, NULL, &forecast->stats);
    } else if (status == -EOVERFLOW && forecast->iterations <= USUAL_ITERATIONS) {
        return spw_fail(status, "the simulation has too many events for a file; for the figures "
                                "alone, drop --timeline, --perfetto and --svg");
    }
    if (!status)
        status = recording_finish(&forecast->recording, forecast->stats, forecast->iterations > 1,
                                  forecast->iterations);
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
    if (!status)
        status = residences_apply(job->residences, job->program);
    if (status)
        return command_fail(status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT);

    bool is_sweep = sweep_is_wanted(&job->sweep);
    job->forecast.recording.program = job->program;
    status = is_sweep ? sweep_run(&job->sweep, &job->forecast, job->options, job->wants_json)
                      : simulate(job);
    if (status)
        return command_fail(status == -E2BIG || status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT);
    return !is_sweep && deliver(job) ? command_fail(EXIT_FAILED) : EXIT_OK;
}

static int print_help(const struct command_line *line)
{
    puts("Usage: spillway schedule TRACE [FLAGS]\n\n"
         "Plans a trace for the machine that the options describe, and simulates it there.\n"
         "It opens and reserves nothing. Here a size left on auto has no limit, and a\n"
         "bandwidth is a typical one. A TRACE of - is standard input.\n");
    flags_print_help(line);
    flags_print_options_help(line);
    return EXIT_OK;
}

int command_schedule(int argc, char **argv)
{
    struct flag flags[FLAG_COUNT] = {
        [FLAG_ITERATIONS] = {"iterations", "N",
                             "How many to simulate. The time is that of the slowest but for the "
                             "first and the last, out of at least 4.",
                             "4", NULL},
        [FLAG_KEEP] = keep_flag,
        [FLAG_EVICT] = evict_flag,
        [FLAG_JSON] = {"json", NULL, "Print the report as one JSON object.", NULL, NULL},
        [FLAG_TIMELINE] = export_flags[EXPORT_TIMELINE],
        [FLAG_PERFETTO] = export_flags[EXPORT_PERFETTO],
        [FLAG_SVG] = export_flags[EXPORT_SVG],
        [FLAG_SWEEP_DEVICE] = {"sweep-device", "SIZE,...",
                               .help = "Print a row for each device size: a list such as 24G,40G, "
                                       "or a range such as 8G:40G:8G. 8G:64G doubles."},
        [FLAG_SWEEP_HOST] = {"sweep-host", "SIZE,...", .help = "The same for the host."},
    };
    struct command_line line = {
        .flags = flags, .flag_count = FLAG_COUNT, .opens_no_pool = true, .opens_no_cache = true};
    struct job job = {0};
    int status = spw_options_create(&job.options);

    if (!status)
        status = flags_parse(argc, argv, &line, job.options);
    job.exports.config_path = line.config_path;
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
