#include <string.h>

#include "json.h"
#include "run/drives.h"
#include "run/report.h"

#define FALLBACK_PREFIX "fallback."

static json_t *busy_speeds(const struct report *report)
{
    json_t *object = json_object();

    for (int link = 0; link < SPW_LINKS; link++) {
        const char *name = spw_link_names[link];
        bool is_used = stat_number(report->program, name, "iteration_bytes");

        report_put(&object, name, json_real(is_used ? report_busy_bytes_per_s(report, name) : 0));
    }
    return object;
}

static json_t *fallbacks(const spw_stats *stats)
{
    json_t *object = json_object();
    const char *name, *message;

    for (size_t i = 0; !spw_stats_name(stats, i, &name); i++)
        if (!strncmp(name, FALLBACK_PREFIX, strlen(FALLBACK_PREFIX)) &&
            !spw_stats_text(stats, name, &message))
            report_put(&object, name + strlen(FALLBACK_PREFIX), report_string(message));
    return object;
}

static void put_machine(json_t **object, const spw_stats *stats)
{
    uint64_t node;
    bool has_node = spw_stats_number(stats, "host.numa_node", &node) == 0;

    report_put(object, "device_kind", report_string(stat_text(stats, "device", "kind")));
    report_put(object, "host_pages", report_string(stat_text(stats, "host", "pages")));
    report_put(object, "host_numa_node", has_node ? report_whole(node) : json_null());
    report_put(object, "host_locked", json_boolean(stat_number(stats, "host", "locked")));
    report_put(object, "disk_engine", report_string(stat_text(stats, "disk", "engine")));
    report_put(object, "disk_path", report_string(stat_text(stats, "disk", "path")));
    report_put(object, "disk_direct", json_boolean(stat_number(stats, "disk", "direct")));
    report_put(object, "disk_checksums", json_boolean(stat_number(stats, "disk", "checksums")));
    report_put(object, "drives", drives_as_json(stats));
    report_put(object, "fallbacks", fallbacks(stats));
}

int report_print_json(const struct report *report)
{
    json_t *object = json_object();

    report_put(&object, "program", report_string(report->program_name));
    report_put(&object, "iterations", report_whole(report->iterations));
    report_put(&object, "verify", report_string(report->verify));
    report_put(&object, "iteration_s", report_seconds(report->iteration_ns));
    report_put(&object, "predicted_s",
               report_seconds(stat_number(report->program, "iteration", "predicted_ns")));
    report_put(&object, "ideal_s",
               report_seconds(stat_number(report->program, "iteration", "ideal_ns")));
    report_put(&object, "plans", report_whole(report_plan_count(report)));
    report_put(&object, "mismatches", report_whole(report->mismatches));
    report_put(&object, "bytes_per_iteration", stat_by_link(report->program, "iteration_bytes"));
    report_put(&object, "busy_bytes_per_s", busy_speeds(report));
    report_put(&object, "peak_bytes", stat_by_tier(report->after, "peak_bytes"));
    report_put(&object, "size_bytes", stat_by_tier(report->after, "size_bytes"));
    put_machine(&object, report->after);

    return report_print_object(object);
}
