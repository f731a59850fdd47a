/* All that `bench swap` measures: a row for each path, method and combination of settings. */
#ifndef TOOLS_SWAP_SURVEY_H
#define TOOLS_SWAP_SURVEY_H

#include "swap/opening.h"
#include "swap/trial.h"

struct survey_request {
    struct value_list lists[AXES]; /* an empty one leaves the choice to the options or the trial */
    bool has_path[SWAP_PATHS];
    bool one_way, both_ways, has_baselines;
    uint64_t total_bytes, time_ns, repeats;
    struct rig_request rig; /* a size of 0 is chosen to suit the rest */
    uint64_t arena_bytes;   /* whose opening is timed, or 0 */
};

enum method { METHOD_SPILLWAY, METHOD_PREAD, METHOD_PAGEABLE, METHOD_PINNED, METHODS };

enum figure { FIGURE_SPEED, FIGURE_P50, FIGURE_P99, FIGURE_CPU, FIGURE_MOVED, FIGURES };

/* In place of an index into an axis's list. */
enum { ANY_CHOICE = UINT8_MAX };

/* What is measured over and over. It has samples, or else a reason. */
struct series {
    uint64_t *samples; /* each quantity's repeats lie together */
    uint64_t count;
    char *unavailable;
};

struct row {
    enum swap_path path;
    enum method method;
    bool both_ways; /* such rows come in pairs, from the same trials */
    uint8_t choices[AXES];
    uint64_t values[AXES]; /* as measured, or until then as asked for */
    struct series series;

    /* Once the survey is over. CPU time is in nanoseconds for each GB. */
    uint64_t medians[FIGURES], least_bytes_per_s, most_bytes_per_s;
};

struct arena_row {
    uint64_t asked_pages, asked_node;
    struct series series;
    struct opening opening; /* as asked for, and once the survey is over, the medians */
};

/* Zero but for the request to begin with. */
struct survey {
    struct survey_request request;
    SPW_ARRAY(struct row) rows;
    SPW_ARRAY(struct arena_row) arenas;

    /* Of the first manager that opened as it was asked to. */
    spw_stats *machine;
    enum spw_device_kind device_kind;
    uint64_t area_bytes[SPW_TIERS];

    /* Of all managers that were measured. */
    struct spw_fallbacks fallbacks;
    uint64_t option_values[OPTION_AXES]; /* NO_VALUE for one that varies */
    bool varies[OPTION_AXES]; /* it is swept, or follows another, as threads do the engine */
};

/* Lists the rows, and settles the rig's sizes. Fails if there are too many. */
int survey_plan(struct survey *survey, const spw_options *options);

/* Changes `options`. A setting that cannot be had only fails it if that leaves nothing. */
int survey_run(struct survey *survey, spw_options *options);

void survey_free(struct survey *survey);

/*
 * Steps through the combinations of the axes from 0 to `end`, but for ANY_CHOICE. False at the end.
 */
bool survey_next_choices(const struct survey *survey, uint8_t *choices, enum axis end);

/* The range of the repeats, as a share of the median. */
static inline double row_spread(const struct row *row)
{
    return (double)(row->most_bytes_per_s - row->least_bytes_per_s) /
           (double)spw_max(row->medians[FIGURE_SPEED], 1);
}

#endif
