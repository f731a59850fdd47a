/*
 * Each repeat measures every row once, so that a machine whose speed drifts treats all alike. A row
 * is measured on the first manager of the repeat that suits it.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "progress.h"
#include "swap/baseline.h"
#include "swap/survey.h"

struct surveyor {
    struct survey *survey;
    spw_options *options;
    struct swap_rig rig;
    struct spw_spill_file baseline_file;
    struct progress progress;
    uint64_t repeat;
    atomic_bool is_opening; /* its fallbacks wait until it is known to be measured */
    int first_refusal;
    char first_reason[SPW_MESSAGE_BYTES];
};

static void notify(void *context, const char *message)
{
    struct surveyor *surveyor = context;

    if (surveyor->is_opening)
        return;
    if (surveyor->progress.on_terminal)
        fputs(PROGRESS_CLEAR_LINE, stderr);
    command_notice(NULL, message);
}

static void show(struct surveyor *surveyor, const char *activity, size_t index, size_t count)
{
    char line[128];

    snprintf(line, sizeof line, "repeat %" PRIu64 " of %" PRIu64 ", %s", surveyor->repeat + 1,
             surveyor->survey->request.repeats, activity);
    progress_clear(&surveyor->progress);
    progress_show(&surveyor->progress, 0, line, index, count);
}

static int add_sample(const struct surveyor *surveyor, struct series *series,
                      const uint64_t *quantities, size_t count)
{
    uint64_t repeats = surveyor->survey->request.repeats;

    if (!series->samples && !(series->samples = spw_allocate(count * repeats, sizeof(uint64_t))))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        series->samples[i * repeats + series->count] = quantities[i];
    series->count++;
    free(series->unavailable);
    series->unavailable = NULL;
    return 0;
}

/* Keeps the latest error as the reason, unless there is an earlier one or a sample. */
static int refuse(struct surveyor *surveyor, struct series *series, int status)
{
    if (!surveyor->first_refusal) {
        surveyor->first_refusal = status;
        snprintf(surveyor->first_reason, sizeof surveyor->first_reason, "%s", spw_last_error());
    }
    if (series->count || series->unavailable)
        return 0;
    series->unavailable = strdup(spw_last_error());
    return series->unavailable ? 0 : spw_fail_memory();
}

static int note_machine(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    spw_manager *manager = surveyor->rig.manager;

    for (size_t i = 0; i < manager->fallbacks.count; i++)
        if (!fallback_on(&survey->fallbacks, manager->fallbacks.entries[i].topic)) {
            spw_fallback_note(&survey->fallbacks, manager->fallbacks.entries[i].topic,
                              manager->fallbacks.entries[i].message);
            notify(surveyor, manager->fallbacks.entries[i].message);
        }
    for (enum axis axis = 0; axis < OPTION_AXES; axis++) {
        uint64_t value = axis_value_in(axis, manager);

        survey->varies[axis] |= axis_is_swept(survey->request.lists, axis) ||
                                (survey->machine && value != survey->option_values[axis]);
        survey->option_values[axis] = survey->varies[axis] ? NO_VALUE : value;
    }
    if (survey->machine)
        return 0;
    if (axis_confirm(AXIS_DEPTH, manager))
        notify(surveyor, spw_last_error());
    survey->device_kind = spw_device_info(manager->device)->kind;
    memcpy(survey->area_bytes, surveyor->rig.area_bytes, sizeof survey->area_bytes);
    return spw_manager_stats(manager, &survey->machine);
}

static int open_rig(struct surveyor *surveyor, const uint8_t *choices)
{
    const struct survey_request *request = &surveyor->survey->request;
    int status = 0;

    for (enum axis axis = 0; !status && axis < OPTION_AXES; axis++)
        if (axis_is_swept(request->lists, axis))
            status = axis_apply(axis, request->lists[axis].items[choices[axis]], surveyor->options);
    surveyor->is_opening = true;
    if (!status)
        status = rig_open(surveyor->options, request->rig, &surveyor->rig);
    surveyor->is_opening = false;
    for (enum axis axis = 0; !status && axis < OPTION_AXES; axis++)
        if (axis_is_swept(request->lists, axis))
            status = axis_confirm(axis, surveyor->rig.manager);
    if (status)
        rig_close(&surveyor->rig);
    return status;
}

static int run_trial(struct surveyor *surveyor, const struct row *row, struct trial_result *result)
{
    const struct survey_request *request = &surveyor->survey->request;
    const struct value_list *in_flight = &request->lists[AXIS_IN_FLIGHT];
    struct trial trial = {row->path, row->values[AXIS_BLOCK], request->total_bytes,
                          request->time_ns, .both_ways = row->both_ways};

    if (row->method == METHOD_PREAD)
        return baseline_pread(&surveyor->rig, &surveyor->baseline_file, &trial, result);
    if (SPW_WITH_CUDA && row->method != METHOD_SPILLWAY)
        return baseline_cuda(&surveyor->rig, row->method == METHOD_PINNED, &trial, result);

    trial.in_flight = (unsigned)in_flight->items[row->choices[AXIS_IN_FLIGHT]];
    int status = trial_run(&surveyor->rig, &trial, result);
    bool needs_them_all =
        axis_is_swept(request->lists, AXIS_IN_FLIGHT) ||
        (axis_is_swept(request->lists, AXIS_DEPTH) && row->choices[AXIS_DEPTH] != ANY_CHOICE);
    if (status || !needs_them_all || !(result->forth.is_cramped || result->back.is_cramped))
        return status;
    return spw_fail(-E2BIG,
                    "there is no room for that many blocks in flight; raise the tiers' sizes, "
                    "--memory-span or --disk-span");
}

static int record(struct surveyor *surveyor, struct row *row, const struct trial_figures *figures,
                  double cpu_s_per_gb)
{
    const uint64_t quantities[FIGURES] = {figures->bytes_per_s, figures->p50_ns, figures->p99_ns,
                                          (uint64_t)(cpu_s_per_gb * 1e9), figures->moved_bytes};

    for (enum axis axis = 0; axis < OPTION_AXES; axis++) {
        uint64_t value = axis_value_in(axis, surveyor->rig.manager);

        if (row->choices[axis] != ANY_CHOICE && value != NO_VALUE)
            row->values[axis] = value;
    }
    row->values[AXIS_IN_FLIGHT] = figures->in_flight;
    return add_sample(surveyor, &row->series, quantities, FIGURES);
}

/* With its partner, if it has one. `refusal` is why there is no rig, or 0. */
static int visit(struct surveyor *surveyor, struct row *row, int refusal)
{
    const struct survey *survey = surveyor->survey;
    struct trial_result result;
    int status = refusal;

    if (!refusal) {
        char activity[64];

        snprintf(activity, sizeof activity, "%s%s, row", path_names[row->path],
                 row->both_ways ? " and back" : "");
        show(surveyor, activity, (size_t)(row - survey->rows.items), survey->rows.count);
        status = run_trial(surveyor, row, &result);
    }
    /* A GPU that fails also gives -ENODEV. */
    bool is_refused = refusal || status == -E2BIG || status == -ENOTSUP ||
                      (status == -ENODEV && !rig_has_path(&surveyor->rig, row->path));
    if (status && !is_refused)
        return status;

    int outcome = 0;
    for (int i = 0; !outcome && i <= row->both_ways; i++)
        outcome = status ? refuse(surveyor, &row[i].series, status)
                         : record(surveyor, &row[i], i ? &result.back : &result.forth,
                                  result.cpu_s_per_gb);
    return outcome;
}

static bool is_due(const struct surveyor *surveyor, const struct row *row, const uint8_t *choices)
{
    for (enum axis axis = 0; axis < OPTION_AXES; axis++)
        if (row->choices[axis] != ANY_CHOICE && row->choices[axis] != choices[axis])
            return false;
    /* What the first repeat could not measure is not tried again. */
    return row->series.count <= surveyor->repeat && (row->series.count || !surveyor->repeat);
}

static bool needs_gpu(const struct row *row)
{
    return row->method == METHOD_PAGEABLE || row->method == METHOD_PINNED;
}

static int visit_rows(struct surveyor *surveyor, const uint8_t *choices)
{
    struct survey *survey = surveyor->survey;
    int status = 0, refusal = 0;

    for (size_t i = 0; !status && i < survey->rows.count;
         i += 1u + survey->rows.items[i].both_ways) {
        struct row *row = &survey->rows.items[i];

        if (!is_due(surveyor, row, choices))
            continue;
        if (!refusal && !surveyor->rig.manager) {
            if (survey->machine) /* before that, there may be a notice about the device */
                show(surveyor, "opening the tiers", 0, 0);
            refusal = open_rig(surveyor, choices);
            status = refusal ? 0 : note_machine(surveyor);
        }
        if (!status && (!needs_gpu(row) || survey->device_kind == SPW_DEVICE_CUDA))
            status = visit(surveyor, row, refusal);
    }
    return status;
}

static int measure_paths(struct surveyor *surveyor)
{
    const struct survey *survey = surveyor->survey;
    bool sweeps_options = false;
    int status = 0;

    for (enum axis axis = 0; axis < OPTION_AXES; axis++)
        sweeps_options |= axis_is_swept(survey->request.lists, axis);
    for (surveyor->repeat = 0; !status && surveyor->repeat < survey->request.repeats;
         surveyor->repeat++) {
        uint8_t choices[OPTION_AXES] = {0};

        do {
            status = visit_rows(surveyor, choices);
            if (sweeps_options)
                rig_close(&surveyor->rig);
        } while (!status && survey_next_choices(survey, choices, OPTION_AXES));
    }
    rig_close(&surveyor->rig);
    if (surveyor->baseline_file.size_bytes)
        spw_spill_file_close(&surveyor->baseline_file);
    return status;
}

static int measure_arenas(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    struct spw_settings settings;
    int status = 0;

    spw_settings_from(surveyor->options, &settings);
    settings.device_kind = (int)survey->device_kind;
    settings.host_size = survey->request.arena_bytes;
    if (axis_is_swept(survey->request.lists, AXIS_ENGINE))
        settings.disk_engine = SPW_ENGINE_AUTO;
    for (surveyor->repeat = 0; surveyor->repeat < survey->request.repeats; surveyor->repeat++)
        for (size_t i = 0; !status && i < survey->arenas.count; i++) {
            struct arena_row *row = &survey->arenas.items[i];
            struct opening opening;

            if (row->series.unavailable)
                continue;
            show(surveyor, "arena", i, survey->arenas.count);
            settings.host_pages = (int)row->asked_pages;
            settings.host_numa_node = row->asked_node;
            int refusal = opening_time(&settings, &opening);
            if (!refusal)
                row->opening = opening;
            status = refusal ? refuse(surveyor, &row->series, refusal)
                             : add_sample(surveyor, &row->series, opening.phase_ns, PHASES);
        }
    return status;
}

/* Sorts each quantity's samples. */
static void take_medians(const struct survey *survey, struct series *series, uint64_t *medians,
                         size_t count)
{
    for (size_t i = 0; series->count && i < count; i++) {
        uint64_t *samples = series->samples + i * survey->request.repeats;
        uint64_t median = spw_median(samples, series->count);

        medians[i] = samples[series->count - 1] == NO_VALUE ? NO_VALUE : median;
    }
}

/* Drops the baselines that need a GPU, if there is none. False if nothing was measured. */
static bool sum_up_rows(struct survey *survey)
{
    size_t kept_count = 0;
    bool has_figures = false;

    for (size_t i = 0; i < survey->rows.count; i++) {
        struct row row = survey->rows.items[i];

        take_medians(survey, &row.series, row.medians, FIGURES);
        if (row.series.count) {
            row.least_bytes_per_s = row.series.samples[0];
            row.most_bytes_per_s = row.series.samples[row.series.count - 1];
            has_figures = true;
        }
        if (row.series.count || row.series.unavailable)
            survey->rows.items[kept_count++] = row;
    }
    survey->rows.count = kept_count;
    return has_figures;
}

int survey_run(struct survey *survey, spw_options *options)
{
    struct surveyor surveyor = {
        .survey = survey, .options = options, .progress = progress_start(0)};

    spw_options_set_log(options, notify, &surveyor);
    int status = measure_paths(&surveyor);
    spw_options_set_log(options, NULL, NULL);
    if (!status && !sum_up_rows(survey))
        status = spw_fail(surveyor.first_refusal, "%s", surveyor.first_reason);
    if (!status)
        status = measure_arenas(&surveyor);
    for (size_t i = 0; !status && i < survey->arenas.count; i++) {
        struct arena_row *row = &survey->arenas.items[i];

        take_medians(survey, &row->series, row->opening.phase_ns, PHASES);
    }
    progress_clear(&surveyor.progress);
    return status;
}
