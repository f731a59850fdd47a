#include "schedule/sweep.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/units.h"
#include "json.h"
#include "time_text.h"

struct table {
    const struct sweep *sweep;
    const struct forecast *forecast;
    spw_options *options;
    bool wants_json;
    json_t *rows;
};

static void print_head(const struct table *table)
{
    printf("%s: simulated with the %s policy\n\n", table->forecast->recording.program_name,
           table->forecast->policy);
    for (int tier = 0; tier < SWEPT_TIERS; tier++)
        if (table->sweep->sizes_bytes[tier].count)
            printf("%10s  ", spw_tier_names[tier]);
    printf("%9s  %10s  %11s  %10s  %10s  %s\n", "iteration", "efficiency", "upper bound",
           "disk read", "disk write", "limiting link");
}

/* Without `stats`, the latest error says why the program does not fit. */
static void print_row(const struct table *table, const uint64_t *sizes_bytes,
                      const spw_stats *stats)
{
    for (int tier = 0; tier < SWEPT_TIERS; tier++)
        if (table->sweep->sizes_bytes[tier].count)
            printf("%10s  ", SPW_SIZE(sizes_bytes[tier]));
    if (!stats) {
        printf("does not fit: %s\n", spw_last_error());
        return;
    }
    enum spw_link limit = forecast_limit(stats);
    printf("%9s  %10.4f  %11.4f  %10s  %10s  %s\n",
           TIME(stat_number(stats, "iteration", "predicted_ns")),
           forecast_efficiency(stats, "predicted_ns"), forecast_efficiency(stats, "bound_ns"),
           SPW_SIZE(stat_number(stats, "disk_read", "iteration_bytes")),
           SPW_SIZE(stat_number(stats, "disk_write", "iteration_bytes")),
           limit == SPW_LINKS ? "none" : link_labels[limit]);
}

static json_t *json_row(const struct table *table, const uint64_t *sizes_bytes,
                        const spw_stats *stats)
{
    json_t *row = json_object();

    report_put(&row, "fits", json_boolean(stats));
    if (stats) {
        forecast_put_figures(&row, stats);
        return row;
    }
    json_t *sizes = json_object();
    for (int tier = 0; tier < SWEPT_TIERS; tier++)
        if (table->sweep->sizes_bytes[tier].count)
            report_put(&sizes, spw_tier_names[tier], report_whole(sizes_bytes[tier]));
    report_put(&row, "size_bytes", sizes);
    report_put(&row, "error", report_string(spw_last_error()));
    return row;
}

static int add_row(struct table *table, const uint64_t *sizes_bytes)
{
    static const char *const keys[SWEPT_TIERS] = {"device.size", "host.size"};
    const struct forecast *forecast = table->forecast;
    struct spw_simulation simulation = {sizeof simulation, .iterations = forecast->iterations};
    spw_stats *stats = NULL;
    int status = 0;

    for (int tier = 0; !status && tier < SWEPT_TIERS; tier++) {
        char size[24];

        snprintf(size, sizeof size, "%" PRIu64, sizes_bytes[tier]);
        status = table->sweep->sizes_bytes[tier].count
                     ? spw_options_set(table->options, keys[tier], size)
                     : 0;
    }
    if (status)
        return status;

    /* The second is for a host that is too small even for staging. */
    status = spw_program_simulate(forecast->recording.program, table->options, &simulation, &stats);
    if (status && status != -E2BIG && status != -EINVAL)
        return status;
    if (table->wants_json)
        report_append(&table->rows, json_row(table, sizes_bytes, stats));
    else
        print_row(table, sizes_bytes, stats);
    fflush(stdout);
    spw_stats_destroy(stats);
    return 0;
}

int sweep_run(const struct sweep *sweep, const struct forecast *forecast, spw_options *options,
              bool wants_json)
{
    struct table table = {sweep, forecast, options, wants_json, wants_json ? json_array() : NULL};
    size_t device_count = spw_max(sweep->sizes_bytes[SPW_TIER_DEVICE].count, 1);
    size_t host_count = spw_max(sweep->sizes_bytes[SPW_TIER_HOST].count, 1);
    int status = 0;

    if (!wants_json)
        print_head(&table);
    for (size_t i = 0; !status && i < device_count * host_count; i++)
        status = add_row(
            &table, (const uint64_t[]){sweep->sizes_bytes[SPW_TIER_DEVICE].items[i / host_count],
                                       sweep->sizes_bytes[SPW_TIER_HOST].items[i % host_count]});
    if (status || !wants_json) {
        json_decref(table.rows);
        return status;
    }
    json_t *object = forecast_start_json(forecast);
    report_put(&object, "sweep", table.rows);
    return report_print_object(object);
}
