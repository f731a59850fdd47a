/* JSON, and CSV from the same rows. */
#include "format/csv.h"
#include "json.h"
#include "stat.h"
#include "swap/report.h"

static const char *const method_names[METHODS] = {"spillway", "cold_pread", "pageable_cuda_memcpy",
                                                  "pinned_cuda_memcpy"};

static void put_axis(json_t **object, enum axis axis, uint64_t value)
{
    json_t *json = value >= NO_VALUE                       ? json_null()
                   : axes[axis].type == SPW_OPTION_BOOLEAN ? json_boolean(value)
                   : axes[axis].type == SPW_OPTION_CHOICE ? json_string(axis_text(axis, value).text)
                                                          : report_whole(value);

    report_put(object, axes[axis].column, json);
}

/* Every row has every key. */
static void put_figure(json_t **object, const char *key, bool is_known, json_t *value)
{
    if (!is_known)
        json_decref(value);
    report_put(object, key, is_known ? value : json_null());
}

static void put_outcome(json_t **object, const struct series *series)
{
    report_put(object, "repeats", report_whole(series->count));
    report_put(object, "unavailable",
               series->unavailable ? report_string(series->unavailable) : json_null());
}

static json_t *row_record(const struct survey *survey, const struct row *row)
{
    json_t *object = json_object();
    bool is_known = row->series.count;

    report_put(&object, "path", json_string(path_names[row->path]));
    report_put(&object, "method", json_string(method_names[row->method]));
    report_put(&object, "both_ways", json_boolean(row->both_ways));
    report_put(&object, "device_kind", json_string(spw_device_kind_names[survey->device_kind]));
    for (enum axis axis = 0; axis < AXES; axis++)
        put_axis(&object, axis, row->values[axis]);
    put_figure(&object, "bytes_per_s", is_known, report_whole(row->medians[FIGURE_SPEED]));
    put_figure(&object, "min_bytes_per_s", is_known, report_whole(row->least_bytes_per_s));
    put_figure(&object, "max_bytes_per_s", is_known, report_whole(row->most_bytes_per_s));
    put_figure(&object, "spread", row->series.count > 1, json_real(row_spread(row)));
    put_figure(&object, "p50_s", is_known, report_seconds(row->medians[FIGURE_P50]));
    put_figure(&object, "p99_s", is_known, report_seconds(row->medians[FIGURE_P99]));
    put_figure(&object, "cpu_s_per_gb", is_known, report_seconds(row->medians[FIGURE_CPU]));
    put_figure(&object, "moved_bytes", is_known, report_whole(row->medians[FIGURE_MOVED]));
    put_outcome(&object, &row->series);
    return object;
}

static json_t *arena_record(const struct arena_row *row)
{
    static const char *const keys[PHASES] = {"populate_s",      "lock_s", "gpu_register_s",
                                             "ring_register_s", "open_s", "close_s"};
    const struct opening *opening = &row->opening;
    json_t *object = json_object();

    put_axis(&object, AXIS_PAGES, opening->pages);
    put_axis(&object, AXIS_NODE, opening->node);
    report_put(&object, "size_bytes", report_whole(opening->mapped_bytes));
    for (int phase = 0; phase < PHASES; phase++)
        put_figure(&object, keys[phase], row->series.count && opening->phase_ns[phase] != NO_VALUE,
                   report_seconds(opening->phase_ns[phase]));
    put_outcome(&object, &row->series);
    return object;
}

/* Of each path's rows that are Spillway's and one way, the fastest. */
static json_t *best_speeds(const struct survey *survey)
{
    json_t *object = json_object();

    for (enum swap_path path = 0; path < SWAP_PATHS; path++) {
        uint64_t best = 0;
        bool is_known = false;

        for (const struct row *row = survey->rows.items;
             row < survey->rows.items + survey->rows.count; row++)
            if (row->path == path && row->method == METHOD_SPILLWAY && !row->both_ways &&
                row->series.count) {
                best = spw_max(best, row->medians[FIGURE_SPEED]);
                is_known = true;
            }
        put_figure(&object, path_names[path], is_known, report_whole(best));
    }
    return object;
}

static void put_machine(json_t **object, const struct survey *survey)
{
    const struct spw_fallbacks *fallbacks = &survey->fallbacks;
    json_t *messages = json_object();

    report_put(object, "device_kind", json_string(spw_device_kind_names[survey->device_kind]));
    report_put(object, "device_name", report_string(stat_text(survey->machine, "device", "name")));
    report_put(object, "disk_path", report_string(stat_text(survey->machine, "disk", "path")));
    report_put(object, "disk_direct", json_boolean(stat_number(survey->machine, "disk", "direct")));
    for (enum axis axis = 0; axis < OPTION_AXES; axis++)
        put_axis(object, axis, survey->option_values[axis]);
    report_put(object, "memory_span_bytes", report_whole(survey->area_bytes[SPW_TIER_HOST]));
    report_put(object, "disk_span_bytes", report_whole(survey->area_bytes[SPW_TIER_DISK]));
    for (size_t i = 0; i < fallbacks->count; i++)
        report_put(&messages, fallbacks->entries[i].topic,
                   report_string(fallbacks->entries[i].message));
    report_put(object, "fallbacks", messages);
}

int survey_print_json(const struct survey *survey)
{
    json_t *object = json_object(), *rows = json_array(), *arenas = json_array();

    for (size_t i = 0; i < survey->rows.count; i++)
        report_append(&rows, row_record(survey, &survey->rows.items[i]));
    for (size_t i = 0; i < survey->arenas.count; i++)
        report_append(&arenas, arena_record(&survey->arenas.items[i]));
    report_put(&object, "bytes_per_s", best_speeds(survey));
    put_machine(&object, survey);
    report_put(&object, "rows", rows);
    report_put(&object, "arenas", arenas);
    return report_print_object(object);
}

static void write_value(FILE *stream, const json_t *value)
{
    if (json_is_string(value))
        spw_csv_write_cell(stream, json_string_value(value));
    else if (!json_is_null(value))
        json_dumpf(value, stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
}

static void write_line(FILE *stream, json_t *record, bool is_header)
{
    const char *key, *separator = "";
    json_t *value;

    json_object_foreach(record, key, value)
    {
        fprintf(stream, "%s%s", separator, is_header ? key : "");
        if (!is_header)
            write_value(stream, value);
        separator = ",";
    }
    fputc('\n', stream);
}

int survey_write_csv(FILE *stream, const void *context)
{
    const struct survey *survey = context;

    for (size_t i = 0; i < survey->rows.count; i++) {
        json_t *record = row_record(survey, &survey->rows.items[i]);

        if (!record)
            return spw_fail_memory();
        if (!i)
            write_line(stream, record, true);
        write_line(stream, record, false);
        json_decref(record);
    }
    return 0;
}
