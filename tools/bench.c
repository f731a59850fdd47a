/* spillway bench: chooses a benchmark. */
#include "base/numbers.h"
#include "command.h"

static const struct command benchmarks[] = {
    {"swap", command_bench_swap, "Measure the speed of each path between the tiers"},
    {"pool", command_bench_pool, "Replay a file's buffers through a pool, and give its footprint"},
    {"cache", command_bench_cache, "Measure a cache's speed, or its hit ratio on logged requests"},
};

static const struct command_menu menu = {
    .head = "Usage: spillway bench BENCHMARK [FLAGS]",
    .foot = "'spillway bench BENCHMARK --help' lists a benchmark's flags.",
    .noun = "benchmark",
    .commands = benchmarks,
    .count = SPW_COUNT(benchmarks),
};

int command_bench(int argc, char **argv)
{
    return command_choose(&menu, argc, argv);
}
