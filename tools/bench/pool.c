/* spillway bench pool: how much address space a pool needs for the buffers of a file. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "bench/pool_replay.h"
#include "bytes_text.h"
#include "command.h"
#include "flags.h"
#include "format/layout_input.h"
#include "json.h"

enum { FLAG_REPLAY, FLAG_JSON, FLAG_COUNT };

static const struct flag pool_flags[FLAG_COUNT] = {
    [FLAG_REPLAY] = {"replay", "FILE",
                     "A trace, or CSV with the columns id,lower,upper,size, as for 'spillway "
                     "layout'; - is standard input.",
                     NULL, NULL},
    [FLAG_JSON] = {"json", NULL, "Print the report as one JSON object.", NULL, NULL},
};

static void print_help(const struct command_line *line)
{
    puts("Usage: spillway bench pool --replay FILE [--json]\n\n"
         "Allocates each buffer from a pool when its lifetime starts and frees it when that\n"
         "ends: at equal times the frees first, then the allocations in the file's order.\n"
         "The pool has addresses but no memory, so nothing is reserved. The footprint is\n"
         "the highest address used, and the peak of live bytes is the least it could be.\n"
         "'spillway layout' shows what knowing the lifetimes ahead would save.\n\n"
         "Blocks are aligned to 256 bytes, or to the largest power of two that divides\n"
         "their alignment if that is more. Offsets, hints and gaps are ignored, and\n"
         "buffers with no bytes or no lifetime are left out.\n");
    flags_print_help(line);
}

static double ratio_of(const struct pool_usage *usage)
{
    return (double)usage->footprint_bytes / (double)usage->peak_live_bytes;
}

static void print_text(const struct pool_usage *usage)
{
    printf("Blocks     %" PRIu64 "\n", usage->block_count);
    printf("Peak live  %s\n", BYTES(usage->peak_live_bytes));
    printf("Footprint  %s", BYTES(usage->footprint_bytes));
    if (usage->block_count)
        printf(": %.4f times the peak", ratio_of(usage));
    putchar('\n');
}

static int print_json(const struct pool_usage *usage)
{
    json_t *object = json_object();

    report_put(&object, "footprint_bytes", report_whole(usage->footprint_bytes));
    report_put(&object, "peak_live_bytes", report_whole(usage->peak_live_bytes));
    report_put(&object, "ratio", usage->block_count ? json_real(ratio_of(usage)) : json_null());
    report_put(&object, "blocks", report_whole(usage->block_count));
    return report_print_object(object);
}

static int replay_file(const char *path, struct pool_usage *usage)
{
    struct spw_buffer_list list;
    int status = spw_layout_read_input(path, 0, (struct spw_notices){.log = command_notice}, &list);

    if (!status) {
        pool_replay_explain(&list);
        status = pool_replay(&list, usage);
        if (status)
            spw_blame_file(path, "");
    }
    spw_buffer_list_free(&list);
    return status;
}

static int check_arguments(const struct command_line *line)
{
    const char *path = line->flags[FLAG_REPLAY].value;

    if (line->operand)
        return spw_fail(-EINVAL, "unexpected argument %s; the one file to replay follows --replay",
                        SPW_QUOTE(line->operand));
    if (!path || !*path)
        return spw_fail(-EINVAL, "there is nothing to replay; write 'spillway bench pool --replay "
                                 "IN.csv', or see 'spillway bench pool --help'");
    return 0;
}

int command_bench_pool(int argc, char **argv)
{
    struct flag flags[FLAG_COUNT];
    struct command_line line = {.flags = flags, .flag_count = FLAG_COUNT};
    struct pool_usage usage;

    memcpy(flags, pool_flags, sizeof flags);
    if (flags_parse(argc, argv, &line, NULL) || (!line.wants_help && check_arguments(&line)))
        return command_fail(EXIT_BAD_INPUT);
    if (line.wants_help) {
        print_help(&line);
        return EXIT_OK;
    }

    const char *path = flags[FLAG_REPLAY].value;
    int status = replay_file(strcmp(path, "-") ? path : "/dev/stdin", &usage);
    if (status)
        return command_fail(status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT);
    if (flags[FLAG_JSON].value)
        return print_json(&usage) ? command_fail(EXIT_FAILED) : EXIT_OK;
    print_text(&usage);
    return EXIT_OK;
}
