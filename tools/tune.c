/* spillway tune: finds the disk settings that suit this machine, and writes them to a config. */
#include <string.h>

#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"
#include "command.h"
#include "tune/report.h"
#include "tune/stages.h"
#include "watchdog.h"

#define LEAST_LIMIT_NS SPW_NS_PER_S
#define MOST_LIMIT_NS (3600 * SPW_NS_PER_S)

enum { FLAG_TIME_LIMIT, FLAG_OUTPUT, FLAG_JSON, FLAG_STALL_TIMEOUT, FLAG_COUNT };

static void print_help(const struct command_line *line)
{
    puts("Usage: spillway tune [--disk-path PATH,...] [--config FILE] [FLAGS]\n\n"
         "Searches chunk size, queue depth, threads and polling, keeps the defaults unless\n"
         "the winner proves better, and measures the speeds that plans assume. It writes\n"
         "all that into the file of --config, or else ./" RECORD_DEFAULT_PATH ", which need not\n"
         "exist yet. Your own settings and comments there stay, and the search leaves\n"
         "alone whatever you have set.\n");
    flags_print_help(line);
    flags_print_options_help(line);
}

static int read_request(const struct command_line *line, struct tune_request *request)
{
    const struct flag *limit = &line->flags[FLAG_TIME_LIMIT];

    if (line->operand)
        return spw_fail(-EINVAL, "unexpected argument %s; use --config FILE or --disk-path PATH",
                        SPW_QUOTE(line->operand));
    if (spw_parse_duration(limit->value, &request->limit_ns) ||
        request->limit_ns < LEAST_LIMIT_NS || request->limit_ns > MOST_LIMIT_NS)
        return spw_fail(-EINVAL, "--%s is %s, but it takes a time from 1s to 1h", limit->name,
                        SPW_QUOTE(limit->value));
    return watchdog_read_limit(&line->flags[FLAG_STALL_TIMEOUT], &request->stall_timeout_ns);
}

static int tune(const struct tune_request *request, bool wants_json, struct record *record)
{
    bool prints_config = record->output.kind == OUTPUT_STANDARD;
    struct findings findings;

    if (wants_json && prints_config) {
        spw_set_error("--json and the config cannot both go to standard output");
        return command_fail(EXIT_BAD_INPUT);
    }
    int status = stages_run(request, &findings);
    if (status)
        return command_fail(status == -EINVAL ? EXIT_BAD_INPUT : EXIT_FAILED);

    /* What took so long to measure is shown even if it cannot be saved. */
    int exit_status = record_write(record, &findings) ? command_fail(EXIT_FAILED) : EXIT_OK;
    const struct record *written = exit_status ? NULL : record;
    if (!wants_json)
        tune_print_text(prints_config ? stderr : stdout, &findings, written);
    else if (tune_print_json(&findings, written))
        return command_fail(EXIT_FAILED);
    return exit_status;
}

int command_tune(int argc, char **argv)
{
    struct flag flags[FLAG_COUNT] = {
        [FLAG_TIME_LIMIT] = {"time-limit", "TIME", "How long all of it may take, from 1s to 1h.",
                             "60s", NULL},
        [FLAG_OUTPUT] = {"output", "FILE",
                         "The file to update. With --config, it is replaced by a tuned copy of "
                         "that file. - is standard output.",
                         NULL, "o"},
        [FLAG_JSON] = {"json", NULL, "Print the report as one JSON object.", NULL, NULL},
        [FLAG_STALL_TIMEOUT] = stall_timeout_flag,
    };
    struct command_line line = {.flags = flags, .flag_count = FLAG_COUNT};
    struct option_flags given = {0};
    struct record record = {0};
    struct tune_request request = {.options = &record.options, .start_ns = spw_now_ns()};
    int exit_status;

    if (flags_collect(argc, argv, &line, &given))
        return command_fail(EXIT_BAD_INPUT);
    if (line.wants_help) {
        print_help(&line);
        return EXIT_OK;
    }
    int status = read_request(&line, &request);
    if (!status)
        status = record_open(&record, &given, flags[FLAG_OUTPUT].value);
    if (status)
        exit_status = command_fail(status == -EINVAL ? EXIT_BAD_INPUT : EXIT_FAILED);
    else
        exit_status = tune(&request, flags[FLAG_JSON].value, &record);
    record_close(&record);
    return exit_status;
}
