/* A host pool, and frames that learn, beside mimalloc, jemalloc and glibc in one process. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "pool.h"

static const char usage[] =
    "Usage: pool [--parts LIST] [--rounds N] [--operations N] [--seed N]\n\n"
    "  --parts       any of these, with commas between; all by default\n"
    "                  small    replace blocks of 256 B to 32 KiB at random\n"
    "                  mixed    the same from 256 B to 4 MiB\n"
    "                  threads  the small sizes on two threads, against one\n"
    "                  steps    replayed steps of a program that learns\n"
    "  --rounds      how often everything takes its turn; 15 by default\n"
    "  --operations  replacements of small blocks in a turn; 1000000 by default, and\n"
    "                an eighth as many of mixed blocks, or of steps\n"
    "  --seed        chooses the sizes and the blocks to replace; 1 by default\n\n"
    "It takes 4 GiB of memory, and needs two idle cores.\n";

static const struct part {
    const char *name;
    void (*run)(const struct bench *bench);
} parts[] = {
    {"small", bench_small_blocks},
    {"mixed", bench_mixed_blocks},
    {"threads", bench_threads},
    {"steps", bench_steps},
};

static uint64_t read_number(const char *flag, uint64_t least, uint64_t most)
{
    char *end;

    errno = 0;
    uint64_t number = strtoull(optarg, &end, 10);
    if (errno || end == optarg || *end || number < least || number > most)
        give_up("--%s is '%s', but it takes a whole number from %" PRIu64 " to %" PRIu64, flag,
                optarg, least, most);
    return number;
}

/* A bit for each part. */
static unsigned read_parts(void)
{
    unsigned chosen = 0;

    for (char *rest = strdupa(optarg), *name; (name = strsep(&rest, ","));) {
        size_t i = 0;

        while (i < SPW_COUNT(parts) && strcmp(name, parts[i].name) != 0)
            i++;
        if (i == SPW_COUNT(parts))
            give_up("there is no part '%s'; --help lists them", name);
        chosen |= 1u << i;
    }
    return chosen;
}

/* Returns the chosen parts. */
static unsigned read_flags(int argc, char **argv, struct bench *bench)
{
    static const struct option flags[] = {
        {"parts", required_argument, NULL, 'p'},
        {"rounds", required_argument, NULL, 'r'},
        {"operations", required_argument, NULL, 'o'},
        {"seed", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    unsigned chosen = ~0u;

    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        if (flag == 'p') {
            chosen = read_parts();
        } else if (flag == 'r') {
            bench->round_count = (unsigned)read_number("rounds", 1, MAX_ROUNDS);
        } else if (flag == 'o') {
            bench->operation_count = read_number("operations", 10000, 100000000);
        } else if (flag == 's') {
            bench->seed = read_number("seed", 0, INT64_MAX);
        } else {
            fputs(usage, flag == 'h' ? stdout : stderr);
            exit(flag != 'h');
        }
    }
    if (optind < argc)
        give_up("unexpected argument '%s'; --help lists the flags", argv[optind]);
    return chosen;
}

static spw_manager *open_manager(void)
{
    spw_options *options;
    spw_manager *manager;

    require(spw_options_create(&options));
    require(spw_options_set(options, "device.kind", "none"));
    require(spw_options_set(options, "host.size", "6G"));
    require(spw_options_set(options, "host.lock", "false"));
    require(spw_options_set(options, "program.max_frames", "2"));
    require(spw_manager_open(options, &manager));
    spw_options_destroy(options);
    return manager;
}

int main(int argc, char **argv)
{
    struct bench bench = {.round_count = 15, .operation_count = 1000000, .seed = 1};
    unsigned chosen = read_flags(argc, argv, &bench);

    peers_load(argv, bench.peers);

    bench.manager = open_manager();
    setlinebuf(stdout);
    printf("Medians of %u interleaved rounds, with the quartiles in brackets. Ratios are taken\n"
           "round by round. Times on two threads are for an operation of either.\n",
           bench.round_count);
    for (size_t i = 0; i < SPW_COUNT(parts); i++) {
        if (!(chosen >> i & 1))
            continue;
        require(spw_pool_open(bench.manager, SPW_TIER_HOST, NULL, &bench.pool));
        parts[i].run(&bench);
        require(spw_pool_close(bench.pool));
    }
    spw_manager_close(bench.manager);
    return 0;
}
