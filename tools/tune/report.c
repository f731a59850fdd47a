#include "tune/report.h"

#include <string.h>

#include "base/text.h"
#include "config/cell.h"
#include "json.h"
#include "time_text.h"

#define SPEED(bytes_per_s) (bandwidth_text((uint64_t)(bytes_per_s)).text)

static const char *const verdict_names[VERDICTS] = {"faster", "less_cpu", "no_gain", "no_time",
                                                    "all_held"};

static void print_links(FILE *stream, const struct findings *findings)
{
    const struct device_findings *device = &findings->device;
    const struct disk_findings *disk = &findings->disk;

    for (size_t i = 0; i < findings->drives.count; i++) {
        fputs("Drive       ", stream);
        cell_print(stream, findings->drives.items[i], 0);
        if (findings->drive_bytes_per_s[i])
            fprintf(stream, ": reads %s alone", SPEED(findings->drive_bytes_per_s[i]));
        fputc('\n', stream);
    }
    if (findings->drives.count)
        fprintf(stream, "Disk        reads %s, writes %s; at once %s and %s\n",
                SPEED(disk->read_bytes_per_s), SPEED(disk->write_bytes_per_s),
                SPEED(disk->both_read_bytes_per_s), SPEED(disk->both_write_bytes_per_s));
    if (device->kind != SPW_DEVICE_NONE)
        fprintf(stream, "Device      %s: %s to it, %s from it\n", device->name,
                SPEED(device->to_bytes_per_s), SPEED(device->from_bytes_per_s));
    else
        fprintf(stream, "Device      not measured: %s\n",
                device->is_wanted ? "there is no usable GPU" : "there is no device tier");
}

static void print_contender(FILE *stream, const char *label, const struct tuning *tuning,
                            struct sample sample)
{
    fprintf(stream, "%-12s%s at %.3f CPU s/GB: %s x %s, threads %s%s%s\n", label,
            SPEED(sample.bytes_per_s), sample.cpu_s_per_gb, tuning_value(tuning, KNOB_CHUNK).text,
            tuning_value(tuning, KNOB_DEPTH).text, tuning_value(tuning, KNOB_THREADS).text,
            tuning->sqpoll ? ", sqpoll" : "", tuning->iopoll ? ", iopoll" : "");
}

static void print_search(FILE *stream, const struct findings *findings)
{
    static const char *const verdicts[VERDICTS] = {
        "the challenger is faster, and is adopted",
        "the challenger is as fast on less CPU, and is adopted",
        "the defaults stay, since nothing proved better",
        "the defaults stay, since --time-limit is too short to prove anything better",
        "there was nothing to search",
    };
    const struct outcome *outcome = &findings->outcome;

    if (outcome->trial_count)
        fprintf(stream, "Search      %s of %s\n", SPW_COUNTED(outcome->trial_count, "trial"),
                SPW_COUNTED(outcome->tuning_count, "setting"));
    for (enum knob knob = 0; knob < KNOBS; knob++) {
        if (!findings->refusals[knob][0])
            continue;
        fprintf(stream, "Ruled out   %s: ", knob_keys[knob]);
        cell_print(stream, findings->refusals[knob], 0);
        fputc('\n', stream);
    }
    if (outcome->pair_count) {
        print_contender(stream, "Defaults", &findings->space.defaults, outcome->of_defaults);
        print_contender(stream, "Challenger", &outcome->challenger, outcome->of_challenger);
        fprintf(stream, "Gain        %+.1f%% speed in %zu fresh pairs; at least %+.1f%%\n",
                100 * outcome->speed_gain.likely, outcome->pair_count,
                100 * outcome->speed_gain.least);
    }
    fprintf(stream, "Verdict     %s\n", verdicts[outcome->verdict]);
}

/* What the file now says, or else what it would have said. NULL if that is nothing. */
static const char *final_value(const struct finding *finding, const struct record *record)
{
    if (record)
        return record->editor.options.values[spw_option_find(finding->key) - spw_option_table];
    return finding->is_void ? NULL : finding->value.text;
}

void tune_print_text(FILE *stream, const struct findings *findings, const struct record *record)
{
    struct finding list[MOST_FINDINGS];
    size_t count = findings_list(findings, list);

    print_links(stream, findings);
    if (findings->drives.count)
        print_search(stream, findings);
    fprintf(stream, "Time        %s\n\n", TIME(findings->elapsed_ns));
    for (const struct finding *finding = list; finding < list + count; finding++) {
        const char *value = final_value(finding, record);

        if (!value)
            continue;
        fprintf(stream, "%-22s", finding->key);
        cell_print(stream, value, 0);
        fputs(record && record_users_value(record, finding->key) ? "  (your own)\n" : "\n", stream);
    }
    if (!record || record->output.kind != OUTPUT_FILE || record->output.file.is_in_place)
        return;
    fputs("\nWritten to ", stream);
    cell_print(stream, record->output_path, 0);
    fputs(". Give it as --config to 'spillway bench swap' next.\n", stream);
}

static json_t *contender_json(const struct tuning *tuning, struct sample sample)
{
    json_t *object = json_object(), *settings = json_object();

    for (enum knob knob = 0; knob < KNOBS; knob++)
        report_put(&settings, knob_keys[knob], json_string(tuning_value(tuning, knob).text));
    report_put(&object, "settings", settings);
    report_put(&object, "bytes_per_s", report_whole((uint64_t)sample.bytes_per_s));
    report_put(&object, "cpu_s_per_gb", json_real(sample.cpu_s_per_gb));
    return object;
}

static json_t *confirmation_json(const struct findings *findings)
{
    const struct outcome *outcome = &findings->outcome;
    json_t *object = json_object();

    report_put(&object, "pairs", report_whole(outcome->pair_count));
    report_put(&object, "defaults",
               contender_json(&findings->space.defaults, outcome->of_defaults));
    report_put(&object, "challenger", contender_json(&outcome->challenger, outcome->of_challenger));
    report_put(&object, "gain", json_real(outcome->speed_gain.likely));
    report_put(&object, "least_gain", json_real(outcome->speed_gain.least));
    return object;
}

static json_t *search_json(const struct findings *findings)
{
    const struct outcome *outcome = &findings->outcome;
    json_t *object = json_object(), *refusals = json_object();

    for (enum knob knob = 0; knob < KNOBS; knob++)
        if (findings->refusals[knob][0])
            report_put(&refusals, knob_keys[knob], report_string(findings->refusals[knob]));
    report_put(&object, "verdict", json_string(verdict_names[outcome->verdict]));
    report_put(&object, "trials", report_whole(outcome->trial_count));
    report_put(&object, "settings_tried", report_whole(outcome->tuning_count));
    report_put(&object, "ruled_out", refusals);
    report_put(&object, "confirmation",
               outcome->pair_count ? confirmation_json(findings) : json_null());
    return object;
}

static json_t *disk_json(const struct findings *findings)
{
    const struct disk_findings *disk = &findings->disk;
    json_t *object = json_object(), *drives = json_array();

    for (size_t i = 0; i < findings->drives.count; i++) {
        uint64_t speed = findings->drive_bytes_per_s[i];
        json_t *drive = json_object();

        report_put(&drive, "path", report_string(findings->drives.items[i]));
        report_put(&drive, "read_bytes_per_s", speed ? report_whole(speed) : json_null());
        report_append(&drives, drive);
    }
    report_put(&object, "read_bytes_per_s", report_whole(disk->read_bytes_per_s));
    report_put(&object, "write_bytes_per_s", report_whole(disk->write_bytes_per_s));
    report_put(&object, "latency_s", report_seconds(disk->latency_ns));
    report_put(&object, "duplex_factor", json_real(duplex_factor(disk)));
    report_put(&object, "drives", drives);
    return object;
}

static json_t *device_json(const struct device_findings *device)
{
    json_t *object = json_object();

    report_put(&object, "kind", json_string(spw_device_kind_names[device->kind]));
    report_put(&object, "name", report_string(device->name));
    report_put(&object, "to_bytes_per_s", report_whole(device->to_bytes_per_s));
    report_put(&object, "from_bytes_per_s", report_whole(device->from_bytes_per_s));
    report_put(&object, "latency_s", report_seconds(device->latency_ns));
    return object;
}

int tune_print_json(const struct findings *findings, const struct record *record)
{
    json_t *object = json_object(), *settings = json_object(), *kept = json_array();
    struct finding list[MOST_FINDINGS];
    size_t count = findings_list(findings, list);
    bool has_disk = findings->drives.count, has_device = findings->device.kind != SPW_DEVICE_NONE;

    for (const struct finding *finding = list; finding < list + count; finding++) {
        const char *value = final_value(finding, record);

        if (value)
            report_put(&settings, finding->key, report_string(value));
        if (record && record_users_value(record, finding->key))
            report_append(&kept, json_string(finding->key));
    }
    report_put(&object, "file", record ? report_string(record->output_path) : json_null());
    report_put(&object, "time_s", report_seconds(findings->elapsed_ns));
    report_put(&object, "settings", settings);
    report_put(&object, "kept", kept);
    report_put(&object, "search", has_disk ? search_json(findings) : json_null());
    report_put(&object, "disk", has_disk ? disk_json(findings) : json_null());
    report_put(&object, "device", has_device ? device_json(&findings->device) : json_null());
    return report_print_object(object);
}
