/* list_statistics TRACE: prints the name of every statistic, and of the metric that it becomes. */
#include <stdio.h>

#include "format/metrics.h"
#include "spillway.h"

static const char *const subjects[] = {
    [SPW_OF_MANAGER] = "manager",
    [SPW_OF_POOL] = "pool",
    [SPW_OF_PROGRAM] = "program",
    [SPW_OF_CACHE] = "cache",
};

/* The tests of the table show that each of its rows has a statistic. */
static void list_table(void)
{
    for (enum spw_subject subject = 0; subject < SPW_OF_SIMULATION; subject++)
        for (const struct spw_metric *row = spw_metrics_of(subject); row->pattern; row++) {
            printf("statistic %s %s\n", subjects[subject], row->pattern);
            if (row->family)
                printf("metric %s %s\n", row->family, row->pattern);
        }
}

static int list_simulation(const char *trace_path)
{
    spw_program *program = NULL;
    spw_stats *stats = NULL;
    const char *name;

    int status = spw_program_read_trace(trace_path, &program);
    if (!status)
        status = spw_program_simulate(program, NULL, NULL, &stats);
    for (size_t i = 0; !status && !spw_stats_name(stats, i, &name); i++)
        printf("statistic simulation %s\n", name);
    spw_stats_destroy(stats);
    spw_program_destroy(program);
    return status;
}

int main(int argc, char **argv)
{
    list_table();
    if (argc == 2 && !list_simulation(argv[1]))
        return 0;
    fprintf(stderr, "%s\n", argc == 2 ? spw_last_error() : "Usage: list_statistics TRACE");
    return 1;
}
