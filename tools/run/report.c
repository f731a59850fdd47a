#include "run/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "run/drives.h"

uint64_t report_plan_count(const struct report *report)
{
    return 1 + stat_number(report->program, "plan", "replans");
}

double report_busy_bytes_per_s(const struct report *report, const char *link)
{
    uint64_t bytes =
        stat_number(report->after, link, "bytes") - stat_number(report->before, link, "bytes");
    uint64_t busy_ns =
        stat_number(report->after, link, "busy_ns") - stat_number(report->before, link, "busy_ns");

    return busy_ns ? 1e9 * (double)bytes / (double)busy_ns : 0;
}

static void print_times(FILE *stream, const struct report *report)
{
    double ideal_ns = (double)stat_number(report->program, "iteration", "ideal_ns");
    double predicted_ns = (double)stat_number(report->program, "iteration", "predicted_ns");
    double iteration_ns = (double)report->iteration_ns;

    fprintf(stream, "%s: %s, %s, %s\n\n", report->program_name,
            SPW_COUNTED(stat_number(report->program, "program", "steps"), "step"),
            SPW_COUNTED(stat_number(report->program, "program", "tensors"), "tensor"),
            SPW_COUNTED(report->iterations, "iteration"));
    fprintf(stream,
            "Iteration   %.2f ms; ideal %.2f ms (%.0f%% of that speed); predicted %.2f ms\n",
            iteration_ns / 1e6, ideal_ns / 1e6, 100 * ideal_ns / iteration_ns, predicted_ns / 1e6);
    fprintf(stream, "Plans       %" PRIu64 "%s\n", report_plan_count(report),
            report_plan_count(report) > 1 ? " (remade from measured speeds)" : "");
    fprintf(stream, "Mismatches  %" PRIu64 " (%s)\n\n", report->mismatches,
            strcmp(report->verify, "full") ? "a sample checked" : "every byte checked");
}

static void print_links(FILE *stream, const struct report *report)
{
    fprintf(stream, "%-11s %14s %13s %16s\n", "Link", "per iteration", "GB/s overall",
            "GB/s when busy");
    for (int link = 0; link < SPW_LINKS; link++) {
        uint64_t bytes = stat_number(report->program, spw_link_names[link], "iteration_bytes");

        if (bytes)
            fprintf(stream, "%-11s %14s %13.2f %16.2f\n", link_labels[link], SPW_SIZE(bytes),
                    (double)bytes / (double)report->iteration_ns,
                    report_busy_bytes_per_s(report, spw_link_names[link]) / 1e9);
        else
            fprintf(stream, "%-11s %14s %13s %16s\n", link_labels[link], "0 B", "-", "-");
    }
}

static void describe_device(FILE *stream, const spw_stats *stats)
{
    const char *kind = stat_text(stats, "device", "kind");

    if (strcmp(kind, "cuda") == 0)
        fprintf(stream, "cuda: %s", stat_text(stats, "device", "name"));
    else
        fprintf(stream, "%s: host memory and a copy thread", kind);
}

static void describe_host(FILE *stream, const spw_stats *stats)
{
    fprintf(stream, "%s pages, node %s, %s%s", stat_text(stats, "host", "pages"),
            stat_text(stats, "host", "numa_node"),
            stat_number(stats, "host", "locked") ? "locked" : "not locked",
            stat_number(stats, "host", "registered_pieces") ? ", registered with CUDA" : "");
}

static void describe_disk(FILE *stream, const spw_stats *stats)
{
    fprintf(stream, "%s: %s%s, %s, %s", stat_text(stats, "disk", "path"),
            stat_text(stats, "disk", "engine"),
            stat_number(stats, "disk", "registered_buffers") ? " (registered buffers)" : "",
            stat_number(stats, "disk", "direct") ? "O_DIRECT" : "buffered",
            stat_number(stats, "disk", "checksums") ? "checksums" : "no checksums");
}

static void print_tiers(FILE *stream, const spw_stats *stats)
{
    static void (*const describe[SPW_TIERS])(FILE *, const spw_stats *) = {
        describe_device, describe_host, describe_disk};

    fprintf(stream, "\n%-6s %11s %11s  %s\n", "Tier", "peak", "size", "what the machine gave");
    for (int tier = 0; tier < SPW_TIERS; tier++) {
        const char *name = spw_tier_names[tier];
        uint64_t size_bytes = stat_number(stats, name, "size_bytes");

        fprintf(stream, "%-6s %11s %11s  ", name, SPW_SIZE(stat_number(stats, name, "peak_bytes")),
                SPW_SIZE(size_bytes));
        if (size_bytes)
            describe[tier](stream, stats);
        fputs(size_bytes ? "\n" : "none\n", stream);
    }
}

void report_print_text(FILE *stream, const struct report *report)
{
    print_times(stream, report);
    print_links(stream, report);
    print_tiers(stream, report->after);
    drives_print_text(stream, report->after);
}
