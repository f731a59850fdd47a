#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/tiers.h"
#include "run/report.h"

#define FALLBACK_PREFIX "fallback."

/* A path can hold any bytes, and JSON only UTF-8. */
static json_t *text_value(const char *text)
{
    json_t *value = json_string(text);
    char *ascii = value ? NULL : strdup(text);

    if (!ascii)
        return value;
    for (char *c = ascii; *c; c++)
        if (*c & 0x80)
            *c = '?';
    value = json_string(ascii);
    free(ascii);
    return value;
}

static json_t *seconds(uint64_t time_ns)
{
    return json_real((double)time_ns / 1e9);
}

/* Adds to an object, taking over `value`. Any failure turns the object into NULL, and so on up. */
static void put(json_t **object, const char *key, json_t *value)
{
    if (json_object_set_new(*object, key, value) == 0)
        return;
    json_decref(*object);
    *object = NULL;
}

static json_t *by_group(const spw_stats *stats, const char *const *groups, int count,
                        const char *name)
{
    json_t *object = json_object();

    for (int i = 0; i < count; i++)
        put(&object, groups[i], json_integer((json_int_t)stat_number(stats, groups[i], name)));
    return object;
}

static json_t *busy_speeds(const struct report *report)
{
    json_t *object = json_object();

    for (int link = 0; link < SPW_LINKS; link++) {
        const char *name = spw_link_names[link];
        bool is_used = stat_number(report->program, name, "iteration_bytes");

        put(&object, name, json_real(is_used ? report_busy_bytes_per_s(report, name) : 0));
    }
    return object;
}

static json_t *fallbacks(const spw_stats *stats)
{
    json_t *object = json_object();
    const char *name, *message;

    for (size_t i = 0; (name = spw_stats_name(stats, i)); i++)
        if (!strncmp(name, FALLBACK_PREFIX, strlen(FALLBACK_PREFIX)) &&
            !spw_stats_text(stats, name, &message))
            put(&object, name + strlen(FALLBACK_PREFIX), text_value(message));
    return object;
}

static void put_machine(json_t **object, const spw_stats *stats)
{
    uint64_t node;
    bool has_node = spw_stats_number(stats, "host.numa_node", &node) == 0;

    put(object, "device_kind", text_value(stat_text(stats, "device", "kind")));
    put(object, "host_pages", text_value(stat_text(stats, "host", "pages")));
    put(object, "host_numa_node", has_node ? json_integer((json_int_t)node) : json_null());
    put(object, "host_locked", json_boolean(stat_number(stats, "host", "locked")));
    put(object, "disk_engine", text_value(stat_text(stats, "disk", "engine")));
    put(object, "disk_path", text_value(stat_text(stats, "disk", "path")));
    put(object, "disk_direct", json_boolean(stat_number(stats, "disk", "direct")));
    put(object, "disk_checksums", json_boolean(stat_number(stats, "disk", "checksums")));
    put(object, "fallbacks", fallbacks(stats));
}

int report_print_json(const struct report *report)
{
    json_t *object = json_object();

    put(&object, "program", text_value(report->program_name));
    put(&object, "iterations", json_integer((json_int_t)report->iterations));
    put(&object, "verify", text_value(report->verify));
    put(&object, "iteration_s", seconds(report->iteration_ns));
    put(&object, "predicted_s", seconds(stat_number(report->program, "iteration", "predicted_ns")));
    put(&object, "ideal_s", seconds(stat_number(report->program, "iteration", "ideal_ns")));
    put(&object, "mismatches", json_integer((json_int_t)report->mismatches));
    put(&object, "bytes_per_iteration",
        by_group(report->program, spw_link_names, SPW_LINKS, "iteration_bytes"));
    put(&object, "busy_bytes_per_s", busy_speeds(report));
    put(&object, "peak_bytes", by_group(report->after, spw_tier_names, SPW_TIERS, "peak_bytes"));
    put(&object, "size_bytes", by_group(report->after, spw_tier_names, SPW_TIERS, "size_bytes"));
    put_machine(&object, report->after);

    char *text = json_dumps(object, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    json_decref(object);
    if (!text)
        return spw_fail_memory();
    puts(text);
    free(text);
    return 0;
}
