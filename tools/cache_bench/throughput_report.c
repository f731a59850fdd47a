#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "cache_bench/throughput.h"
#include "json.h"
#include "stat.h"
#include "time_text.h"

/* What is reported of each block size: one direction of one workload. */
static const struct line {
    const char *key, *label;
    enum workload workload;
    enum direction direction;
} lines[] = {
    {"put", "puts", ONLY_PUTS, PUTS},
    {"get", "gets", ONLY_GETS, GETS},
    {"get_under_puts", "gets under puts", GETS_UNDER_PUTS, GETS},
    {"put_under_gets", "puts under gets", GETS_UNDER_PUTS, PUTS},
};

static double bytes_per_s(const struct spell_figures *figures, enum direction direction)
{
    return (double)figures->of[direction].moved_bytes * 1e9 / (double)figures->time_ns;
}

/* For the bytes of both directions together. */
static double cpu_s_per_gb(const struct spell_figures *figures)
{
    return (double)figures->cpu_ns /
           (double)spw_max(figures->of[PUTS].moved_bytes + figures->of[GETS].moved_bytes, 1);
}

static uint64_t in_flight_of(const struct throughput_row *row)
{
    return row->shape.batch_count * row->shape.batch_blocks;
}

void throughput_print_text(const struct throughput *throughput)
{
    printf("A %s cache with %s of disk, full and evicting\n\n",
           throughput->is_persistent ? "persistent" : "scratch", SPW_SIZE(throughput->disk_bytes));
    printf("%9s %9s %6s  %-15s %6s %10s %10s %9s\n", "Block", "In flight", "Batch", "Workload",
           "GB/s", "p50", "p99", "CPU s/GB");
    for (size_t i = 0; i < throughput->block_sizes.count; i++) {
        const struct throughput_row *row = &throughput->rows[i];

        for (const struct line *line = lines; line < lines + SPW_COUNT(lines); line++) {
            const struct spell_figures *figures = &row->results[line->workload].figures;

            printf("%9s %9" PRIu64 " %6" PRIu64 "  %-15s %6.2f %10s %10s %9.3f\n",
                   SPW_SIZE(row->shape.block_bytes), in_flight_of(row), row->shape.batch_blocks,
                   line->label, bytes_per_s(figures, line->direction) / 1e9,
                   TIME(figures->of[line->direction].p50_ns),
                   TIME(figures->of[line->direction].p99_ns), cpu_s_per_gb(figures));
        }
    }
}

static json_t *line_object(const struct workload_result *result, enum direction direction)
{
    const struct spell_figures *figures = &result->figures;
    json_t *object = json_object();

    report_put(&object, "bytes_per_s", json_real(bytes_per_s(figures, direction)));
    report_put(&object, "p50_s", report_seconds(figures->of[direction].p50_ns));
    report_put(&object, "p99_s", report_seconds(figures->of[direction].p99_ns));
    report_put(&object, "cpu_s_per_gb", json_real(cpu_s_per_gb(figures)));
    report_put(&object, "moved_bytes", report_whole(figures->of[direction].moved_bytes));
    if (direction == GETS) {
        report_put(&object, "read_bytes", report_whole(result->read_bytes));
        report_put(&object, "misses", report_whole(figures->miss_count));
    } else {
        report_put(&object, "written_bytes", report_whole(result->written_bytes));
        report_put(&object, "evictions", report_whole(result->eviction_count));
    }
    return object;
}

static json_t *row_object(const struct throughput_row *row)
{
    json_t *object = json_object();

    report_put(&object, "block_bytes", report_whole(row->shape.block_bytes));
    report_put(&object, "in_flight", report_whole(in_flight_of(row)));
    report_put(&object, "batch", report_whole(row->shape.batch_blocks));
    for (const struct line *line = lines; line < lines + SPW_COUNT(lines); line++)
        report_put(&object, line->key, line_object(&row->results[line->workload], line->direction));
    return object;
}

int throughput_print_json(const struct throughput *throughput)
{
    const spw_stats *machine = throughput->machine;
    json_t *object = json_object(), *rows = json_array();

    for (size_t i = 0; i < throughput->block_sizes.count; i++)
        report_append(&rows, row_object(&throughput->rows[i]));
    report_put(&object, "persistent", json_boolean(throughput->is_persistent));
    report_put(&object, "disk_bytes", report_whole(throughput->disk_bytes));
    report_put(&object, "host_pages", report_string(stat_text(machine, "host", "pages")));
    report_put(&object, "rows", rows);
    return report_print_object(object);
}
