/* The words that the table and the plot share. */
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/units.h"
#include "stat.h"
#include "swap/report.h"
#include "time_text.h"

const char *const method_labels[METHODS] = {"Spillway", "pread, cold", "cudaMemcpy, pageable",
                                            "cudaMemcpy, pinned"};

struct axis_text path_label(enum swap_path path)
{
    struct axis_text label;

    snprintf(label.text, sizeof label.text, "%s to %s", spw_tier_names[path_source(path)],
             spw_tier_names[path_target(path)]);
    return label;
}

void caption_add(struct caption *caption, const char *format, ...)
{
    size_t length = strlen(caption->text);
    va_list arguments;

    if (length)
        length += (size_t)snprintf(caption->text + length, sizeof caption->text - length, ", ");
    length = spw_min(length, sizeof caption->text - 1);
    va_start(arguments, format);
    vsnprintf(caption->text + length, sizeof caption->text - length, format, arguments);
    va_end(arguments);
}

static void describe_tiers(const struct survey *survey, struct caption *caption)
{
    const spw_stats *machine = survey->machine;

    if (survey->device_kind == SPW_DEVICE_EMULATED)
        caption_add(caption, "Device emulated in host memory (its figures say nothing of a GPU)");
    else if (survey->device_kind == SPW_DEVICE_CUDA)
        caption_add(caption, "Device %s", stat_text(machine, "device", "name"));
    else
        caption_add(caption, "No device");
    if (survey->area_bytes[SPW_TIER_DISK])
        caption_add(caption, "disk %s%s",
                    stat_number(machine, "disk", "direct") ? "" : "through the page cache ",
                    stat_text(machine, "disk", "path"));
}

static void describe_trials(const struct survey *survey, struct caption *caption)
{
    const struct survey_request *request = &survey->request;
    struct caption limit = {""};

    snprintf(limit.text, sizeof limit.text, "%s%s%s",
             request->total_bytes ? SPW_SIZE(request->total_bytes) : "",
             request->total_bytes && request->time_ns ? " or " : "",
             request->time_ns ? format_time(request->time_ns, true).text : "");
    if (request->repeats == 1)
        caption_add(caption, "One trial of %s", limit.text);
    else
        caption_add(caption, "Medians of %" PRIu64 " trials of %s", request->repeats, limit.text);
    if (survey->area_bytes[SPW_TIER_DISK])
        caption_add(caption, "over %s of memory and %s of disk",
                    SPW_SIZE(survey->area_bytes[SPW_TIER_HOST]),
                    SPW_SIZE(survey->area_bytes[SPW_TIER_DISK]));
    else
        caption_add(caption, "over %s of memory", SPW_SIZE(survey->area_bytes[SPW_TIER_HOST]));
}

void survey_describe(const struct survey *survey, struct caption captions[SURVEY_CAPTIONS])
{
    memset(captions, 0, SURVEY_CAPTIONS * sizeof *captions);
    describe_tiers(survey, &captions[0]);
    for (enum axis axis = 0; axis < OPTION_AXES; axis++)
        if (survey->option_values[axis] != NO_VALUE)
            caption_add(&captions[1], "%s %s", axes[axis].heading,
                        axis_text(axis, survey->option_values[axis]).text);
    if (captions[1].text[0])
        captions[1].text[0] += 'A' - 'a';
    describe_trials(survey, &captions[2]);
}
