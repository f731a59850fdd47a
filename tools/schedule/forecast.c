#include "schedule/forecast.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "json.h"
#include "time_text.h"

enum { STALLS_PRINTED = 5, STALLS_IN_JSON = 20 };

double forecast_efficiency(const spw_stats *stats, const char *time_name)
{
    uint64_t time_ns = stat_number(stats, "iteration", time_name);

    return time_ns ? (double)stat_number(stats, "iteration", "ideal_ns") / (double)time_ns : 1;
}

enum spw_link forecast_limit(const spw_stats *stats)
{
    enum spw_link link = 0;

    while (link < SPW_LINKS &&
           strcmp(spw_link_names[link], stat_text(stats, "iteration", "limiting_link")) != 0)
        link++;
    return link;
}

static void print_summary(FILE *stream, const struct forecast *forecast)
{
    const spw_stats *stats = forecast->stats;
    enum spw_link limit = forecast_limit(stats);

    fprintf(stream, "%s: %s, %s; simulated with the %s policy\n\n",
            forecast->recording.program_name,
            SPW_COUNTED(stat_number(stats, "program", "steps"), "step"),
            SPW_COUNTED(stat_number(stats, "program", "tensors"), "tensor"), forecast->policy);
    fprintf(stream, "Efficiency   %.4f: an iteration takes %s, and its steps alone %s\n",
            forecast_efficiency(stats, "predicted_ns"),
            TIME(stat_number(stats, "iteration", "predicted_ns")),
            TIME(stat_number(stats, "iteration", "ideal_ns")));
    fprintf(stream, "Upper bound  %.4f: ", forecast_efficiency(stats, "bound_ns"));
    if (limit == SPW_LINKS)
        fputs("the links' bandwidth need not hold up any step\n", stream);
    else
        fprintf(stream, "no schedule takes under %s; the limiting link is %s\n",
                TIME(stat_number(stats, "iteration", "bound_ns")), link_labels[limit]);
    fprintf(stream, "Planning     %s\n", TIME(stat_number(stats, "plan", "time_ns")));
}

static void print_links(FILE *stream, const spw_stats *stats)
{
    double iteration_s = (double)stat_number(stats, "iteration", "predicted_ns") / 1e9;

    fprintf(stream, "\n%-11s %14s %8s %6s\n", "Link", "per iteration", "GB/s", "busy");
    for (int link = 0; link < SPW_LINKS; link++) {
        uint64_t bytes = stat_number(stats, spw_link_names[link], "iteration_bytes");
        double speed = (double)stat_number(stats, spw_link_names[link], "bytes_per_s");

        fprintf(stream, "%-11s %14s %8.2f %5.0f%%\n", link_labels[link], SPW_SIZE(bytes),
                speed / 1e9, iteration_s > 0 ? 100 * (double)bytes / speed / iteration_s : 0);
    }
}

static void print_tiers(FILE *stream, const spw_stats *stats)
{
    fprintf(stream, "\n%-11s %14s %15s\n", "Tier", "peak", "size");
    for (int tier = 0; tier < SPW_TIERS; tier++) {
        uint64_t size_bytes = stat_number(stats, spw_tier_names[tier], "size_bytes");

        if (size_bytes)
            fprintf(stream, "%-11s %14s %15s\n", spw_tier_names[tier],
                    SPW_SIZE(stat_number(stats, spw_tier_names[tier], "peak_bytes")),
                    size_bytes == SPW_MAX_SIZE_BYTES ? "no limit" : SPW_SIZE(size_bytes));
    }
}

static void print_stalls(FILE *stream, const struct forecast *forecast)
{
    size_t count = forecast->stalls.list.count;
    uint64_t rest_ns = 0;

    if (count)
        fprintf(stream, "\n%-11s %-12s %s\n", "Stall", "busiest link", " before step");
    for (size_t i = 0; i < count; i++) {
        const struct stall *stall = &forecast->stalls.list.items[i];
        enum spw_link link = stall_link(stall);

        if (i >= STALLS_PRINTED)
            rest_ns += stall_ns(stall);
        else
            fprintf(stream, "%-11s %-12s  %" PRIu32 " %s\n", TIME(stall_ns(stall)),
                    link == SPW_LINKS ? "none" : link_labels[link], stall->step,
                    recording_step_name(&forecast->recording, stall->step));
    }
    if (count > STALLS_PRINTED)
        fprintf(stream, "%-11s %-12s  %zu more\n", TIME(rest_ns), "", count - STALLS_PRINTED);
}

void forecast_print_text(FILE *stream, const struct forecast *forecast)
{
    print_summary(stream, forecast);
    print_links(stream, forecast->stats);
    print_tiers(stream, forecast->stats);
    print_stalls(stream, forecast);
}

static json_t *link_or_null(enum spw_link link)
{
    return link == SPW_LINKS ? json_null() : report_string(spw_link_names[link]);
}

static json_t *sizes(const spw_stats *stats)
{
    json_t *object = stat_by_tier(stats, "size_bytes");

    for (int tier = 0; tier < SPW_TIERS; tier++)
        if (stat_number(stats, spw_tier_names[tier], "size_bytes") == SPW_MAX_SIZE_BYTES)
            report_put(&object, spw_tier_names[tier], json_null());
    return object;
}

void forecast_put_figures(json_t **object, const spw_stats *stats)
{
    report_put(object, "iteration_s",
               report_seconds(stat_number(stats, "iteration", "predicted_ns")));
    report_put(object, "ideal_s", report_seconds(stat_number(stats, "iteration", "ideal_ns")));
    report_put(object, "bound_s", report_seconds(stat_number(stats, "iteration", "bound_ns")));
    report_put(object, "efficiency", json_real(forecast_efficiency(stats, "predicted_ns")));
    report_put(object, "bound_efficiency", json_real(forecast_efficiency(stats, "bound_ns")));
    report_put(object, "limiting_link", link_or_null(forecast_limit(stats)));
    report_put(object, "planning_s", report_seconds(stat_number(stats, "plan", "time_ns")));
    report_put(object, "bytes_per_iteration", stat_by_link(stats, "iteration_bytes"));
    report_put(object, "peak_bytes", stat_by_tier(stats, "peak_bytes"));
    report_put(object, "size_bytes", sizes(stats));
}

static json_t *longest_stalls(const struct forecast *forecast)
{
    json_t *array = json_array();

    for (size_t i = 0; i < spw_min(forecast->stalls.list.count, STALLS_IN_JSON); i++) {
        const struct stall *stall = &forecast->stalls.list.items[i];
        json_t *object = json_object();

        report_put(&object, "step", report_whole(stall->step));
        report_put(&object, "name",
                   report_string(recording_step_name(&forecast->recording, stall->step)));
        report_put(&object, "stall_s", report_seconds(stall_ns(stall)));
        report_put(&object, "link", link_or_null(stall_link(stall)));
        report_append(&array, object);
    }
    return array;
}

json_t *forecast_start_json(const struct forecast *forecast)
{
    json_t *object = json_object();

    report_put(&object, "program", report_string(forecast->recording.program_name));
    report_put(&object, "iterations", report_whole(forecast->iterations));
    report_put(&object, "policy", report_string(forecast->policy));
    return object;
}

int forecast_print_json(const struct forecast *forecast)
{
    json_t *object = forecast_start_json(forecast);

    forecast_put_figures(&object, forecast->stats);
    report_put(&object, "stalls", longest_stalls(forecast));
    return report_print_object(object);
}
