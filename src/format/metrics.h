/* The one table that says which Prometheus metric each statistic becomes. */
#ifndef SPW_FORMAT_METRICS_H
#define SPW_FORMAT_METRICS_H

#include "base/stats.h"

enum spw_metric_type {
    SPW_METRIC_GAUGE,
    SPW_METRIC_COUNTER,
    SPW_METRIC_HISTOGRAM,
    SPW_METRIC_STATE,  /* a series for each state that the text can be, of which one is 1 */
    SPW_METRIC_INFO,   /* the text is a label of a series that is 1 */
    SPW_METRIC_DETAIL, /* one more label of the info series above it */
    SPW_METRIC_NONE    /* it can only be read by name */
};

/* A statistic that ends in "_ns" is given in seconds. */
struct spw_metric {
    const char *pattern; /* the statistic's name; a part such as <drive> becomes that label */
    enum spw_metric_type type;
    const char *family, *help;
};

/* Of one kind of snapshot. They end with one whose pattern is NULL. */
const struct spw_metric *spw_metrics_of(enum spw_subject subject);

/* Part of a string. */
struct spw_excerpt {
    const char *start;
    size_t length;
};

/* The name of the label in the pattern, which is empty if there is none. */
struct spw_excerpt spw_metric_key_label(const struct spw_metric *metric);

/* The name of the label that takes the text, which is empty for a number. */
struct spw_excerpt spw_metric_text_label(const struct spw_metric *metric);

/* Whether the statistic of this name is the metric's. If so, `key` is the value of that label. */
bool spw_metric_matches(const struct spw_metric *metric, const char *name, struct spw_excerpt *key);

bool spw_excerpt_is(struct spw_excerpt excerpt, const char *text);

/* The states of SPW_METRIC_STATE, up to a NULL. */
extern const char *const spw_metric_states[];

#endif
