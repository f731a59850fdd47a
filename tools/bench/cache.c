/* spillway bench cache: a cache's speed, its hit ratio on a log, or the cost of many blocks. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/choices.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "bench/quantity.h"
#include "cache_bench/census.h"
#include "cache_bench/replay.h"
#include "cache_bench/throughput.h"
#include "command.h"

#define SMALL_BLOCK_BYTES SPW_SECTOR_BYTES
#define MOST_BLOCK_BYTES SPW_TIB

enum { MOST_BLOCKS = 1000000000, MOST_IN_FLIGHT = 65536 };

enum {
    FLAG_REPLAY,
    FLAG_FILL,
    FLAG_BLOCK_SIZE,
    FLAG_BLOCKS,
    FLAG_POLICY,
    FLAG_IN_FLIGHT, /* this and the next two are only for speed */
    FLAG_BATCH,
    FLAG_TIME,
    FLAG_JSON,
    FLAG_STALL_TIMEOUT,
    FLAG_COUNT
};

static const struct flag own_flags[FLAG_COUNT] = {
    [FLAG_REPLAY] = {"replay", "FILE",
                     .help = "A request on each line, such as {\"hash_ids\": [1, 2, 3]}; - is "
                             "standard input."},
    [FLAG_FILL] = {"fill", "N", .help = "How many blocks to put, such as 1000000."},
    [FLAG_BLOCK_SIZE] = {"block-size", "SIZE,...",
                         .help = "The default is 256K,2M. --replay and --fill take one size, and "
                                 "their default is 4K."},
    [FLAG_BLOCKS] = {"blocks", "N",
                     .help = "The capacity over all tiers, however large they are: "
                             "--cache-max-blocks. For --replay, the "
                             "default is a tenth of the log's distinct blocks."},
    [FLAG_POLICY] = {"policy", "auto|lru", .help = "In this command, short for --cache-policy."},
    [FLAG_IN_FLIGHT] = {"in-flight", "N",
                        .help = "Blocks under way in each direction. The default is 64M of them."},
    [FLAG_BATCH] = {"batch", "N",
                    .help = "Blocks in a request. The default is a quarter of those in flight."},
    [FLAG_TIME] = {"time", "TIME", .help = "How long each workload runs. The default is 1s."},
    [FLAG_JSON] = {"json", .help = "Print the report as one JSON object."},
};

struct job {
    struct flag flags[FLAG_COUNT];
    struct option_flags given;
    struct testbed testbed;
    struct throughput throughput;
    uint64_t fill_count;
};

static int read_count(const struct flag *flag, uint64_t most, uint64_t *count)
{
    return flag->value ? flag_read_whole(flag, 1, most, count) : 0;
}

static int read_block_sizes(const struct flag *flag, bool is_for_speed, struct value_list *sizes)
{
    uint64_t least_bytes = is_for_speed ? LEAST_STAMPED_BYTES : 1;
    int status = value_list_read(flag, &size_syntax, sizes);
    if (status)
        return status;

    for (size_t i = 0; i < sizes->count; i++)
        if (sizes->items[i] < least_bytes || sizes->items[i] > MOST_BLOCK_BYTES)
            return spw_fail(-EINVAL, "--%s is %s, but a block takes from %s to %s", flag->name,
                            SPW_QUOTE(flag->value), SPW_SIZE(least_bytes),
                            SPW_SIZE(MOST_BLOCK_BYTES));
    if (sizes->count > 1 && !is_for_speed)
        return spw_fail(-EINVAL, "--%s is %s, but --replay and --fill take one size", flag->name,
                        SPW_QUOTE(flag->value));
    if (!sizes->count)
        *sizes = is_for_speed ? (struct value_list){{256 * SPW_KIB, 2 * SPW_MIB}, 2}
                              : (struct value_list){{SMALL_BLOCK_BYTES}, 1};
    return 0;
}

static int refuse_both(const struct job *job, const struct flag *flag, const char *key)
{
    if (flag->value && job->given.values[spw_option_find(key) - spw_option_table])
        return spw_fail(-EINVAL, "--%s and --%s are the same option; give one of them", flag->name,
                        flag_name_of(key).text);
    return 0;
}

/* These two flags stand for options, and so win over the environment and the file. */
static int set_options(struct job *job)
{
    const struct flag *policy = &job->flags[FLAG_POLICY];
    uint64_t block_count = 0;
    int choice;

    if (refuse_both(job, &job->flags[FLAG_BLOCKS], "cache.max_blocks") ||
        refuse_both(job, policy, "cache.policy"))
        return -EINVAL;
    int status = read_count(&job->flags[FLAG_BLOCKS], MOST_BLOCKS, &block_count);
    if (!status && block_count)
        status = testbed_set(&job->testbed, "cache.max_blocks", block_count);
    if (status || !policy->value)
        return status;
    status = flag_choose(policy, spw_eviction_names, &choice);
    return status ? status : spw_options_set(job->testbed.options, "cache.policy", policy->value);
}

static int read_arguments(struct job *job, const char *operand)
{
    const struct flag *flags = job->flags;
    struct throughput *throughput = &job->throughput;
    bool is_for_speed = !flags[FLAG_REPLAY].value && !flags[FLAG_FILL].value;

    if (operand)
        return spw_fail(-EINVAL, "unexpected argument %s; a log of requests follows --replay",
                        SPW_QUOTE(operand));
    if (flags[FLAG_REPLAY].value && flags[FLAG_FILL].value)
        return spw_fail(-EINVAL, "--replay and --fill are different benchmarks; give one of them");
    if (flags[FLAG_REPLAY].value && !flags[FLAG_REPLAY].value[0])
        return spw_fail(-EINVAL, "--replay needs the name of a file");
    for (int i = FLAG_IN_FLIGHT; i <= FLAG_TIME; i++)
        if (flags[i].value && !is_for_speed)
            return spw_fail(-EINVAL, "--%s has no bearing on --replay or --fill", flags[i].name);

    throughput->time_ns = SPW_NS_PER_S;
    if (read_block_sizes(&flags[FLAG_BLOCK_SIZE], is_for_speed, &throughput->block_sizes) ||
        read_count(&flags[FLAG_FILL], MOST_BLOCKS, &job->fill_count) ||
        read_count(&flags[FLAG_IN_FLIGHT], MOST_IN_FLIGHT, &throughput->in_flight_blocks) ||
        read_count(&flags[FLAG_BATCH],
                   throughput->in_flight_blocks ? throughput->in_flight_blocks : MOST_IN_FLIGHT,
                   &throughput->batch_blocks) ||
        read_quantity(&flags[FLAG_TIME], spw_parse_duration, false, &throughput->time_ns) ||
        watchdog_read_limit(&flags[FLAG_STALL_TIMEOUT], &job->testbed.stall_timeout_ns))
        return -EINVAL;
    return set_options(job);
}

static int exit_status_of(int status)
{
    return status ? command_fail(status == -EINVAL ? EXIT_BAD_INPUT : EXIT_FAILED) : EXIT_OK;
}

static int replay_log(struct job *job)
{
    const char *path = job->flags[FLAG_REPLAY].value;
    struct request_log log;
    struct log_replay replay = {.log = &log, .block_bytes = job->throughput.block_sizes.items[0]};

    progress_show(&job->testbed.progress, 0, "reading the log", 0, 0);
    int status = request_log_read(strcmp(path, "-") ? path : "/dev/stdin", &log);
    progress_clear(&job->testbed.progress);
    if (status && status != -ENOMEM)
        status = -EINVAL;
    if (!status)
        status = log_replay_run(&replay, &job->testbed);
    if (!status && job->flags[FLAG_JSON].value)
        status = log_replay_print_json(&replay);
    else if (!status)
        log_replay_print_text(&replay);
    if (!status && replay.mismatch_count)
        status = spw_fail(-EBADMSG,
                          "the cache served wrong bytes, first for the request on line %" PRIu64,
                          replay.first_mismatch_line);
    spw_stats_destroy(replay.stats);
    request_log_free(&log);
    return exit_status_of(status);
}

static int fill_cache(struct job *job)
{
    struct block_census census = {.block_count = job->fill_count,
                                  .block_bytes = job->throughput.block_sizes.items[0]};
    int status = block_census_run(&census, &job->testbed);

    if (!status && job->flags[FLAG_JSON].value)
        status = block_census_print_json(&census);
    else if (!status)
        block_census_print_text(&census);
    return exit_status_of(status);
}

static int measure_speed(struct job *job)
{
    int status = throughput_run(&job->throughput, &job->testbed);

    if (!status && job->flags[FLAG_JSON].value)
        status = throughput_print_json(&job->throughput);
    else if (!status)
        throughput_print_text(&job->throughput);
    spw_stats_destroy(job->throughput.machine);
    return exit_status_of(status);
}

static int print_help(const struct command_line *line)
{
    puts("Usage: spillway bench cache [FLAGS]\n"
         "       spillway bench cache --replay REQUESTS.jsonl [FLAGS]\n"
         "       spillway bench cache --fill N [FLAGS]\n\n"
         "The first measures puts, random gets and both at once, in a cache of 1G on disk\n"
         "alone that is full and evicting. The second gives the hit ratio of a log: each\n"
         "request gets and checks its leading blocks that are present, and puts the rest.\n"
         "The third gives the memory that a block takes, and the cost of reopening.\n\n"
         "Sizes that are not set are made to fit, and disk.path is /var/tmp. --cache-path\n"
         "makes the cache persistent. Only --replay takes a store that exists, and it may\n"
         "evict any block there.\n");
    flags_print_help(line);
    flags_print_options_help(line);
    return EXIT_OK;
}

int command_bench_cache(int argc, char **argv)
{
    struct job *job = spw_allocate(1, sizeof *job);
    if (!job)
        return command_fail(EXIT_FAILED);

    struct command_line line = {
        .flags = job->flags, .flag_count = FLAG_COUNT, .runs_no_program = true};
    memcpy(job->flags, own_flags, sizeof own_flags);
    job->flags[FLAG_STALL_TIMEOUT] = stall_timeout_flag;
    job->testbed.progress = progress_start(0);
    int status = spw_options_create(&job->testbed.options);
    if (!status)
        status = flags_collect(argc, argv, &line, &job->given);
    if (!status && !line.wants_help)
        status = flags_read_options(&job->given, job->testbed.options);
    if (!status && !line.wants_help)
        status = read_arguments(job, line.operand);

    int exit_status = status ? command_fail(status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT)
                      : line.wants_help               ? print_help(&line)
                      : job->flags[FLAG_REPLAY].value ? replay_log(job)
                      : job->fill_count               ? fill_cache(job)
                                                      : measure_speed(job);
    spw_options_destroy(job->testbed.options);
    free(job);
    return exit_status;
}
