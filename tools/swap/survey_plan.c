#include <stdlib.h>

#include "base/units.h"
#include "swap/survey.h"

enum { MOST_ROWS = 10000 };

/* Memory beyond most caches, and as much disk as is written in a moment. */
#define USUAL_MEMORY_BYTES (128 * SPW_MIB)
#define USUAL_DISK_BYTES (512 * SPW_MIB)

bool survey_next_choices(const struct survey *survey, uint8_t *choices, enum axis end)
{
    for (int axis = (int)end - 1; axis >= 0; axis--) {
        if (choices[axis] == ANY_CHOICE)
            continue;
        if (++choices[axis] < survey->request.lists[axis].count)
            return true;
        choices[axis] = 0;
    }
    return false;
}

static bool has_bearing(enum axis axis, enum swap_path path, enum method method)
{
    if (method != METHOD_SPILLWAY)
        return axis == AXIS_BLOCK;
    return !axes[axis].is_for_disk || path_touches(path, SPW_TIER_DISK);
}

static int add_row(struct survey *survey, struct row row)
{
    if (survey->rows.count == MOST_ROWS)
        return spw_fail(-EINVAL, "these lists make more than %d rows; shorten some", MOST_ROWS);
    for (enum axis axis = 0; axis < AXES; axis++) {
        const struct value_list *list = &survey->request.lists[axis];

        row.values[axis] =
            row.choices[axis] < list->count ? list->items[row.choices[axis]] : NO_VALUE;
    }
    return SPW_ARRAY_PUSH(&survey->rows, row);
}

static int add_rows(struct survey *survey, enum swap_path path, enum method method, bool both_ways)
{
    struct row row = {.method = method, .both_ways = both_ways};
    int status;

    for (enum axis axis = 0; axis < AXES; axis++)
        row.choices[axis] = has_bearing(axis, path, method) ? 0 : ANY_CHOICE;
    do {
        row.path = path;
        status = add_row(survey, row);
        row.path = path_opposite(path);
        if (!status && both_ways)
            status = add_row(survey, row);
    } while (!status && survey_next_choices(survey, row.choices, AXES));
    return status;
}

static bool can_take(enum method method, enum swap_path path)
{
    if (method == METHOD_PREAD)
        return path == DISK_TO_HOST;
    return method == METHOD_SPILLWAY || !path_touches(path, SPW_TIER_DISK);
}

static int add_paths(struct survey *survey)
{
    const struct survey_request *request = &survey->request;
    enum method method_count = request->has_baselines ? METHODS : METHOD_SPILLWAY + 1;
    int status = 0;

    for (enum swap_path path = 0; path < SWAP_PATHS; path++)
        for (enum method method = 0; !status && method < method_count; method++)
            if (request->one_way && request->has_path[path] && can_take(method, path))
                status = add_rows(survey, path, method, false);
    for (enum swap_path path = 0; !status && path < SWAP_PATHS; path += 2)
        if (request->both_ways &&
            (request->has_path[path] || request->has_path[path_opposite(path)]))
            status = add_rows(survey, path, METHOD_SPILLWAY, true);
    return status;
}

/* Every kind of page, unless the user has named some. */
static int add_arenas(struct survey *survey, const struct spw_settings *given)
{
    struct value_list pages = survey->request.lists[AXIS_PAGES];
    struct value_list nodes = survey->request.lists[AXIS_NODE];
    int status = 0;

    if (!pages.count && given->host_pages == SPW_PAGES_AUTO)
        pages = (struct value_list){{SPW_PAGES_1G, SPW_PAGES_2M, SPW_PAGES_THP, SPW_PAGES_4K}, 4};
    if (!pages.count)
        pages = (struct value_list){{(uint64_t)given->host_pages}, 1};
    if (!nodes.count)
        nodes = (struct value_list){{given->host_numa_node}, 1};
    for (size_t i = 0; !status && i < pages.count * nodes.count; i++) {
        struct opening asked = {pages.items[i / nodes.count], nodes.items[i % nodes.count],
                                .mapped_bytes = survey->request.arena_bytes};

        status = SPW_ARRAY_PUSH(&survey->arenas,
                                (struct arena_row){asked.pages, asked.node, .opening = asked});
    }
    return status;
}

/* The most that any row has in flight, and that any moves. */
static void find_extents(const struct survey *survey, struct spw_settings settings,
                         uint64_t *flying_bytes, uint64_t *moved_bytes)
{
    uint64_t total_bytes = survey->request.total_bytes;

    for (const struct row *row = survey->rows.items; row < survey->rows.items + survey->rows.count;
         row++) {
        const uint64_t *values = row->values;
        struct trial trial = {
            row->path, values[AXIS_BLOCK],
            .in_flight = values[AXIS_IN_FLIGHT] == NO_VALUE ? 0 : (unsigned)values[AXIS_IN_FLIGHT]};
        uint64_t slot_bytes = rig_slot_bytes(trial.block_bytes);
        uint64_t block_count = SPW_MAX_SIZE_BYTES / slot_bytes; /* so that nothing overflows */

        if (values[AXIS_CHUNK] != NO_VALUE)
            settings.disk_chunk_size = values[AXIS_CHUNK];
        if (values[AXIS_DEPTH] != NO_VALUE)
            settings.disk_queue_depth = values[AXIS_DEPTH];
        if (total_bytes)
            block_count = spw_min(block_count, spw_divide_up(total_bytes, trial.block_bytes));
        uint64_t in_flight =
            spw_min(trial_in_flight(&trial, rig_full_chunking(&settings)), block_count);
        *flying_bytes = spw_max(*flying_bytes, in_flight * slot_bytes);
        *moved_bytes = spw_max(*moved_bytes, block_count * slot_bytes);
    }
}

int survey_plan(struct survey *survey, const spw_options *options)
{
    struct rig_request *rig = &survey->request.rig;
    uint64_t flying_bytes = 0, moved_bytes = 0;
    struct spw_settings given;

    spw_settings_from(options, &given);
    int status = add_paths(survey);
    if (!status && survey->request.arena_bytes)
        status = add_arenas(survey, &given);
    if (status)
        return status;
    find_extents(survey, given, &flying_bytes, &moved_bytes);
    if (!rig->memory_bytes)
        rig->memory_bytes = spw_max(flying_bytes, spw_min(moved_bytes, USUAL_MEMORY_BYTES));
    if (!rig->disk_bytes)
        rig->disk_bytes = spw_max(flying_bytes, spw_min(moved_bytes, USUAL_DISK_BYTES));
    return 0;
}

static void free_series(struct series *series)
{
    free(series->samples);
    free(series->unavailable);
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < survey->rows.count; i++)
        free_series(&survey->rows.items[i].series);
    for (size_t i = 0; i < survey->arenas.count; i++)
        free_series(&survey->arenas.items[i].series);
    free(survey->rows.items);
    free(survey->arenas.items);
    spw_stats_destroy(survey->machine);
}
