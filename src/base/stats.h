/* Building the snapshots that spw_stats_number() and its kin read. */
#ifndef SPW_BASE_STATS_H
#define SPW_BASE_STATS_H

#include "base/array.h"
#include "base/histogram.h"
#include "spillway.h"

enum spw_subject { SPW_OF_MANAGER, SPW_OF_POOL, SPW_OF_PROGRAM, SPW_OF_CACHE, SPW_OF_SIMULATION };

enum spw_stat_form {
    SPW_TEXT,
    SPW_NUMBER,
    SPW_HISTOGRAM, /* its number is the count */
    SPW_SUMMARY    /* another number of the histogram before it */
};

struct spw_stat {
    char *name; /* one allocation holds both strings */
    const char *text;
    enum spw_stat_form form;
    uint64_t number;
    size_t histogram; /* its index in the snapshot */
};

struct spw_stats_label {
    char *name; /* likewise */
    const char *value;
};

/* Each entry needs a row in format/metrics.c, or the snapshot has no Prometheus text. */
struct spw_stats {
    enum spw_subject subject;
    SPW_ARRAY(struct spw_stat) entries;
    SPW_ARRAY(struct spw_histogram) histograms;
    SPW_ARRAY(struct spw_stats_label) labels; /* in the order of their names */
    bool incomplete;
};

/* If memory runs out at any point, the calls after it do nothing and spw_stats_finish() fails. */
spw_stats *spw_stats_begin(enum spw_subject subject);

/* The entry's name is "GROUP.NAME". */
void spw_stats_add_number(spw_stats *stats, const char *group, const char *name, uint64_t number);
void spw_stats_add_text(spw_stats *stats, const char *group, const char *name, const char *text);

/* Adds NAME_count, NAME_sum_ns, NAME_p50_ns, NAME_p99_ns and NAME_max_ns. */
void spw_stats_add_histogram(spw_stats *stats, const char *group, const char *name,
                             const struct spw_histogram *histogram);

/* Adds or replaces one, unchecked. A failure changes nothing. */
int spw_stats_put_label(spw_stats *stats, const char *name, const char *value);

int spw_stats_finish(spw_stats *stats, spw_stats **result);

#endif
