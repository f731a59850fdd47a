#include "layout/request.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/choices.h"
#include "base/decimal.h"
#include "base/error.h"
#include "base/relay.h"
#include "base/text.h"
#include "base/units.h"
#include "flags.h"

#define DEFAULT_TIME_LIMIT_NS (10 * SPW_NS_PER_S)

enum {
    FLAG_INPUT,
    FLAG_OUTPUT,
    FLAG_SVG,
    FLAG_JSON,
    FLAG_ALGORITHM,
    FLAG_CAPACITY,
    FLAG_ALIGNMENT,
    FLAG_TIME_LIMIT,
    FLAG_WORK_LIMIT,
    FLAG_SEED,
    FLAG_THREADS,
    FLAG_VALIDATE,
    FLAG_COUNT
};

static const struct flag layout_flags[FLAG_COUNT] = {
    [FLAG_INPUT] = {"input", "FILE", "Another way to give INPUT.", NULL, NULL},
    [FLAG_OUTPUT] = {"output", "FILE",
                     "Write the layout as CSV. With -, it goes to standard output and the report "
                     "to standard error.",
                     NULL, "o"},
    [FLAG_SVG] = {"svg", "FILE", "Draw the layout, time against address.", NULL, NULL},
    [FLAG_JSON] = {"json", NULL, "Print the report as one JSON object.", NULL, NULL},
    [FLAG_ALGORITHM] = {"algorithm", "auto|bump|groups|greedy",
                        "auto searches. bump never reuses memory, groups makes PyTorch's storage "
                        "groups, and greedy puts the largest first into the lowest gap.",
                        "auto", NULL},
    [FLAG_CAPACITY] = {"capacity", "SIZE",
                       "Stop at the first layout that fits this, and fail if none does. Without "
                       "it, the search is for the lowest.",
                       NULL, NULL},
    [FLAG_ALIGNMENT] = {"alignment", "SIZE",
                        "Make every offset a multiple of this, as well as of its buffer's own "
                        "alignment. The default is 1 for CSV and 256 for a trace.",
                        NULL, NULL},
    [FLAG_TIME_LIMIT] =
        {"time-limit", "TIME",
         "For auto. Such as 500ms, 1m30s or inf; 0 gives the first layout. The default is "
         "10s, or none with --work-limit.",
         NULL, "timeout"},
    [FLAG_WORK_LIMIT] = {"work-limit", "N",
                         "Stop after N units, each about a millisecond of one core. The same "
                         "limit, seed and threads give the same layout on any machine.",
                         NULL, NULL},
    [FLAG_SEED] = {"seed", "N", "Varies the search.", "0", NULL},
    [FLAG_THREADS] = {"threads", "N",
                      "The default is one for each CPU that the command may use, or 1 with "
                      "--work-limit.",
                      NULL, NULL},
    [FLAG_VALIDATE] = {"validate", NULL,
                       "For MiniMalloc's scripts. Every layout is verified, with or without it.",
                       NULL, NULL},
};

static void print_help(const struct command_line *line)
{
    puts("Usage: spillway layout INPUT [-o OUT.csv] [FLAGS]\n\n"
         "Gives each buffer an offset, so that none overlap while they are live and the\n"
         "highest end is low. INPUT is a trace, or CSV with the columns id,lower,upper,size\n"
         "as MiniMalloc has it; - is standard input. Ctrl-C ends the search and keeps the\n"
         "best layout so far. Sizes are like 4096, 512M or 1.5GiB.\n");
    flags_print_help(line);
}

static int read_paths(const struct command_line *line, struct request *request)
{
    const struct flag *flags = line->flags;
    const char *input = flags[FLAG_INPUT].value;

    if (input && line->operand)
        return spw_fail(-EINVAL, "there are two inputs: %s and %s", SPW_QUOTE(line->operand),
                        SPW_QUOTE(input));
    input = input ? input : line->operand;
    if (!input)
        return spw_fail(-EINVAL, "no input is named; write 'spillway layout IN.csv -o OUT.csv', "
                                 "or see 'spillway layout --help'");
    for (int i = FLAG_OUTPUT; i <= FLAG_SVG; i++)
        if (flags[i].value && !*flags[i].value)
            return spw_fail(-EINVAL, "--%s needs the name of a file", flags[i].name);
    request->input_path = strcmp(input, "-") ? input : "/dev/stdin";
    request->csv_path = flags[FLAG_OUTPUT].value;
    request->svg_path = flags[FLAG_SVG].value;
    return 0;
}

static int fail_value(const struct flag *flag)
{
    return spw_fail(-EINVAL, "--%s is %s, but %s", flag->name, SPW_QUOTE(flag->value),
                    spw_last_error());
}

/* A plain number may go past the limit on sizes: scripts give a huge capacity to mean any. */
static int read_bytes(const struct flag *flag, uint64_t *bytes)
{
    if (spw_parse_whole(flag->value, bytes) && spw_parse_size(flag->value, bytes))
        return fail_value(flag);
    if (*bytes <= INT64_MAX)
        return 0;
    spw_set_error("it overflows a signed 64-bit number");
    return fail_value(flag);
}

static int read_sizes(const struct flag *flags, struct request *request)
{
    const struct flag *capacity = &flags[FLAG_CAPACITY], *alignment = &flags[FLAG_ALIGNMENT];

    if ((capacity->value && read_bytes(capacity, &request->capacity_bytes)) ||
        (alignment->value && read_bytes(alignment, &request->least_alignment_bytes)))
        return -EINVAL;
    if (alignment->value && !request->least_alignment_bytes)
        return spw_fail(-EINVAL, "--alignment is 0; for none, write 1");
    request->has_capacity = capacity->value;
    request->goal.capacity_bytes = capacity->value ? spw_max(request->capacity_bytes, 1) : 0;
    return 0;
}

static uint64_t usable_cpus(void)
{
    cpu_set_t mask;
    long count = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                               : sysconf(_SC_NPROCESSORS_ONLN);

    return count > 0 ? spw_min((uint64_t)count, SPW_MAX_RELAY_THREADS) : 1;
}

/* A work limit is for a result that repeats, so then no default may depend on the machine. */
static int read_limits(const struct flag *flags, struct spw_layout_goal *goal)
{
    const struct flag *time = &flags[FLAG_TIME_LIMIT], *work = &flags[FLAG_WORK_LIMIT];
    uint64_t threads = work->value ? 1 : usable_cpus();

    if (flag_read_whole(&flags[FLAG_SEED], 0, UINT64_MAX - 1, &goal->seed) ||
        (work->value && flag_read_whole(work, 1, INT64_MAX, &goal->work_limit)) ||
        (flags[FLAG_THREADS].value &&
         flag_read_whole(&flags[FLAG_THREADS], 1, SPW_MAX_RELAY_THREADS, &threads)))
        return -EINVAL;
    goal->threads = (uint32_t)threads;

    if (!time->value) {
        goal->time_limit_ns = work->value ? 0 : DEFAULT_TIME_LIMIT_NS;
        return 0;
    }
    if (spw_parse_duration(time->value, &goal->time_limit_ns))
        return fail_value(time);
    goal->time_limit_ns = spw_max(goal->time_limit_ns, 1); /* to the library, 0 is no limit */
    return 0;
}

int request_parse(int argc, char **argv, struct request *request)
{
    struct flag flags[FLAG_COUNT];
    struct command_line line = {.flags = flags, .flag_count = FLAG_COUNT};
    int algorithm;

    memcpy(flags, layout_flags, sizeof flags);
    *request = (struct request){.goal.struct_size = sizeof request->goal};
    int status = flags_parse(argc, argv, &line, NULL);
    if (status)
        return status;
    if (line.wants_help) {
        print_help(&line);
        request->is_answered = true;
        return 0;
    }
    if (read_paths(&line, request) || read_sizes(flags, request) ||
        read_limits(flags, &request->goal) ||
        flag_choose(&flags[FLAG_ALGORITHM], spw_layout_algorithm_names, &algorithm))
        return -EINVAL;
    request->goal.algorithm = (uint32_t)algorithm;
    request->wants_json = flags[FLAG_JSON].value;
    return 0;
}
