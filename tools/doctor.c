/* spillway doctor: what the machine gives, what it lacks, and whether a config would open. */
#include <stdio.h>

#include "base/text.h"
#include "command.h"
#include "config/options.h"
#include "doctor/report.h"
#include "flags.h"
#include "json.h"
#include "watchdog.h"

enum { FLAG_JSON, FLAG_STALL_TIMEOUT, FLAG_COUNT };

/* A file counts even if it sets nothing. */
static bool has_config(const struct option_flags *given, const spw_options *options)
{
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++)
        if (options->values[i])
            return true;
    return given->config_path;
}

static int read_flags(const struct command_line *line, const struct option_flags *given,
                      spw_options *options, struct checkup *checkup)
{
    if (line->operand)
        return spw_fail(-EINVAL, "unexpected argument %s; a config goes after --config",
                        SPW_QUOTE(line->operand));

    int status = flags_read_options(given, options);
    if (status)
        return status;
    checkup->has_config = has_config(given, options);
    return watchdog_read_limit(&line->flags[FLAG_STALL_TIMEOUT], &checkup->stall_limit_ns);
}

static int examine_and_report(struct checkup *checkup, spw_options *options, bool wants_json)
{
    int status = checkup_run(checkup, options);

    if (!status && wants_json)
        status = report_print_object(checkup_json(checkup));
    else if (!status)
        checkup_print(checkup);
    if (status)
        return command_fail(EXIT_FAILED);
    if (!checkup->refusal[0])
        return EXIT_OK;
    fflush(stdout); /* so that a log of both streams has them in order */
    spw_set_error("%s", checkup->refusal);
    return command_fail(checkup->verdict == VERDICT_BAD_CONFIG ? EXIT_BAD_INPUT : EXIT_FAILED);
}

static int print_help(const struct command_line *line)
{
    puts("Usage: spillway doctor [FLAGS]\n\n"
         "Tries the machine's GPUs, memory, limits and drives, and gives the command that\n"
         "would fix each problem. It changes nothing. Given any option, by file, variable\n"
         "or flag, it also opens a manager with them in strict mode, and exits with 0 if\n"
         "that works, 1 if not, and 2 if the config is not valid.\n");
    flags_print_help(line);
    flags_print_options_help(line);
    return EXIT_OK;
}

int command_doctor(int argc, char **argv)
{
    struct flag flags[FLAG_COUNT] = {
        [FLAG_JSON] = {"json", NULL, "Print the report as one JSON object.", NULL, NULL},
        [FLAG_STALL_TIMEOUT] = stall_timeout_flag,
    };
    struct command_line line = {.flags = flags, .flag_count = FLAG_COUNT};
    struct option_flags given = {0};
    struct checkup checkup = {0};
    spw_options *options = NULL;
    int status = spw_options_create(&options);

    if (!status)
        status = flags_collect(argc, argv, &line, &given);
    if (!status && !line.wants_help)
        status = read_flags(&line, &given, options, &checkup);

    int exit_status = status ? command_fail(status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT)
                      : line.wants_help
                          ? print_help(&line)
                          : examine_and_report(&checkup, options, flags[FLAG_JSON].value);
    checkup_free(&checkup);
    spw_options_destroy(options);
    return exit_status;
}
