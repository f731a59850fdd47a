/* spillway bench swap: measures the paths between the tiers. */
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "bench/quantity.h"
#include "command.h"
#include "output.h"
#include "swap/report.h"

enum { MOST_REPEATS = 1000 };

#define USUAL_TIME_NS (100 * SPW_NS_PER_MS)

/* The axes' flags follow these. */
enum {
    FLAG_PATHS,
    FLAG_WAYS,
    FLAG_TOTAL,
    FLAG_TIME,
    FLAG_REPEATS,
    FLAG_MEMORY_SPAN,
    FLAG_DISK_SPAN,
    FLAG_ARENA_SIZE,
    FLAG_NO_BASELINES,
    FLAG_JSON,
    FLAG_CSV,
    FLAG_SVG,
    FLAG_STALL_TIMEOUT,
    FLAG_AXES,
    FLAG_COUNT = FLAG_AXES + AXES
};

static const struct flag own_flags[FLAG_AXES] = {
    [FLAG_PATHS] = {"paths", "FROM_to_TO,...",
                    .help = "Such as disk_to_host. The default is all six."},
    [FLAG_WAYS] = {"ways", "one|both,...",
                   .help = "Each path alone, or while its opposite runs. The default is one,both."},
    [FLAG_TOTAL] = {"total", "SIZE", .help = "End a trial once it has moved this much."},
    [FLAG_TIME] = {"time", "TIME",
                   .help = "End a trial after this long. Without --total, it is 100ms."},
    [FLAG_REPEATS] = {"repeats", "N", "Trials for each row.", "3", NULL},
    [FLAG_MEMORY_SPAN] = {"memory-span", "SIZE",
                          .help = "How much of host and device a path cycles through. The default "
                                  "is 128M, or what is in flight."},
    [FLAG_DISK_SPAN] = {"disk-span", "SIZE",
                        .help = "The same for the disk, with a default of 512M."},
    [FLAG_ARENA_SIZE] = {"arena-size", "SIZE", "Time opening an arena of this size; 0 does not.",
                         "256M", NULL},
    [FLAG_NO_BASELINES] = {"no-baselines", .help = "Leave out pread and cudaMemcpy."},
    [FLAG_JSON] = {"json", .help = "Print the report as one JSON object."},
    [FLAG_CSV] = {"csv", "FILE", .help = "Write the rows as CSV; - is standard output."},
    [FLAG_SVG] = {"svg", "FILE", .help = "Plot the speed of each path."},
};

struct job {
    struct flag flags[FLAG_COUNT];
    spw_options *options;
    struct survey survey;
    struct output csv, svg;
};

static int parse_word(const void *words, const char *text, uint64_t *value)
{
    int index = spw_find_word(text, words);

    *value = (uint64_t)index;
    return index < 0 ? spw_fail(-EINVAL, "it takes %s", SPW_LIST(words)) : 0;
}

/* Without a value, all are chosen. */
static int read_words(const struct flag *flag, const char *const *words, bool *is_chosen)
{
    struct value_list list = {.count = 0};
    int status =
        value_list_read(flag, &(struct value_syntax){parse_word, words, .plural = "words"}, &list);

    for (size_t i = 0; words[i]; i++)
        is_chosen[i] = !flag->value;
    for (size_t i = 0; i < list.count; i++)
        is_chosen[list.items[i]] = true;
    return status;
}

static int read_request(struct job *job)
{
    static const char *const way_names[] = {"one", "both", NULL};
    struct survey_request *request = &job->survey.request;
    const struct flag *flags = job->flags;
    bool has_way[2];

    if (read_words(&flags[FLAG_PATHS], path_names, request->has_path) ||
        read_words(&flags[FLAG_WAYS], way_names, has_way) ||
        read_quantity(&flags[FLAG_TOTAL], spw_parse_size, false, &request->total_bytes) ||
        read_quantity(&flags[FLAG_TIME], spw_parse_duration, false, &request->time_ns) ||
        read_quantity(&flags[FLAG_MEMORY_SPAN], spw_parse_size, false,
                      &request->rig.memory_bytes) ||
        read_quantity(&flags[FLAG_DISK_SPAN], spw_parse_size, false, &request->rig.disk_bytes) ||
        read_quantity(&flags[FLAG_ARENA_SIZE], spw_parse_size, true, &request->arena_bytes) ||
        flag_read_whole(&flags[FLAG_REPEATS], 1, MOST_REPEATS, &request->repeats) ||
        watchdog_read_limit(&flags[FLAG_STALL_TIMEOUT], &request->rig.stall_timeout_ns))
        return -EINVAL;
    for (enum axis axis = 0; axis < AXES; axis++)
        if (axis_read(axis, &flags[FLAG_AXES + axis], job->options, &request->lists[axis]))
            return -EINVAL;

    if (!request->lists[AXIS_BLOCK].count)
        request->lists[AXIS_BLOCK] = (struct value_list){{64 * SPW_KIB, SPW_MIB, 16 * SPW_MIB}, 3};
    if (!request->total_bytes && !request->time_ns)
        request->time_ns = USUAL_TIME_NS;
    request->rig.memory_bytes = rig_slot_bytes(request->rig.memory_bytes);
    request->rig.disk_bytes = rig_slot_bytes(request->rig.disk_bytes);
    request->rig.insists_on_disk_bytes = request->rig.disk_bytes;
    request->one_way = has_way[0];
    request->both_ways = has_way[1];
    request->has_baselines = !flags[FLAG_NO_BASELINES].value;
    return 0;
}

/* A span that the user gave must hold a block. Its tier's own size only makes rows unavailable. */
static int check_span(const struct job *job, const struct flag *flag, uint64_t span_bytes)
{
    const struct value_list *blocks = &job->survey.request.lists[AXIS_BLOCK];

    for (size_t i = 0; flag->value && i < blocks->count; i++)
        if (blocks->items[i] > span_bytes)
            return spw_fail(-EINVAL, "--%s is %s, which is less than a block of %s", flag->name,
                            SPW_QUOTE(flag->value), axis_text(AXIS_BLOCK, blocks->items[i]).text);
    return 0;
}

static int plan(struct job *job, const char *operand)
{
    const struct survey_request *request = &job->survey.request;
    struct spw_settings given;
    bool uses_disk = false;

    if (operand)
        return spw_fail(-EINVAL,
                        "unexpected argument %s; a directory to measure follows --disk-path",
                        SPW_QUOTE(operand));
    for (int i = FLAG_CSV; i <= FLAG_SVG; i++)
        if (job->flags[i].value && !job->flags[i].value[0])
            return spw_fail(-EINVAL, "--%s needs the name of a file", job->flags[i].name);
    if (read_request(job) ||
        check_span(job, &job->flags[FLAG_MEMORY_SPAN], request->rig.memory_bytes) ||
        check_span(job, &job->flags[FLAG_DISK_SPAN], request->rig.disk_bytes))
        return -EINVAL;

    for (enum swap_path path = 0; path < SWAP_PATHS; path++)
        uses_disk |= request->has_path[path] && path_touches(path, SPW_TIER_DISK);
    int status = uses_disk ? 0 : spw_options_set(job->options, "disk.size", "0");
    /* So that one flag can turn off the device of a config file. */
    spw_settings_from(job->options, &given);
    if (!status && given.device_kind == SPW_DEVICE_NONE)
        status = spw_options_set(job->options, "device.size", "0");
    return status ? status : survey_plan(&job->survey, job->options);
}

static int run_and_report(struct job *job, const char *config_path)
{
    bool wants_json = job->flags[FLAG_JSON].value;

    if (output_prepare(&job->csv, job->flags[FLAG_CSV].value) ||
        output_prepare(&job->svg, job->flags[FLAG_SVG].value))
        return command_fail(EXIT_FAILED);
    if (output_spare(&job->csv, "csv", "config", config_path) ||
        output_spare(&job->svg, "svg", "config", config_path))
        return command_fail(EXIT_BAD_INPUT);
    bool is_taken = job->csv.kind == OUTPUT_STANDARD || job->svg.kind == OUTPUT_STANDARD;
    if (outputs_collide(&job->csv, &job->svg) || (wants_json && is_taken)) {
        spw_set_error(wants_json && is_taken
                          ? "--json needs standard output to itself; give --csv and --svg files"
                          : "--csv and --svg name the same file");
        return command_fail(EXIT_BAD_INPUT);
    }

    int status = survey_run(&job->survey, job->options);
    if (status)
        return command_fail(status == -EINVAL ? EXIT_BAD_INPUT : EXIT_FAILED);
    /* The report comes first, so that a file that cannot be written does not cost the figures. */
    if (wants_json)
        status = survey_print_json(&job->survey);
    else
        survey_print_table(is_taken ? stderr : stdout, &job->survey);
    if (!status)
        status = output_write(&job->csv, survey_write_csv, &job->survey);
    if (!status)
        status = output_write(&job->svg, survey_write_svg, &job->survey);
    return status ? command_fail(EXIT_FAILED) : EXIT_OK;
}

static int print_help(const struct command_line *line)
{
    puts("Usage: spillway bench swap [FLAGS]\n\n"
         "Moves blocks along each path between device, host and disk, with the library's\n"
         "own transfer code, and checks what arrives. A flag that takes a list is swept,\n"
         "in every combination with the others. Numbers may be ranges: 1M:4M:1M in steps,\n"
         "or 64K:4M by doubling. Here the device is emulated if there is no GPU, and\n"
         "disk.path is /var/tmp unless set.\n");
    flags_print_help(line);
    flags_print_options_help(line);
    return EXIT_OK;
}

int command_bench_swap(int argc, char **argv)
{
    struct job *job = spw_allocate(1, sizeof *job);
    if (!job)
        return command_fail(EXIT_FAILED);

    struct command_line line = {.flags = job->flags,
                                .flag_count = FLAG_COUNT,
                                .opens_no_pool = true,
                                .runs_no_program = true,
                                .opens_no_cache = true};
    for (int i = 0; i < FLAG_COUNT; i++)
        job->flags[i] = i < FLAG_AXES ? own_flags[i] : axes[i - FLAG_AXES].flag;
    job->flags[FLAG_STALL_TIMEOUT] = stall_timeout_flag;
    int status = spw_options_create(&job->options);
    if (!status)
        status = flags_parse(argc, argv, &line, job->options);
    if (!status && !line.wants_help)
        status = plan(job, line.operand);

    int exit_status = status ? command_fail(status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT)
                      : line.wants_help ? print_help(&line)
                                        : run_and_report(job, line.config_path);
    survey_free(&job->survey);
    spw_options_destroy(job->options);
    free(job);
    return exit_status;
}
