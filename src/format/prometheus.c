/* Snapshots as Prometheus text. Only integers are formatted, so no locale changes it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "format/metrics.h"

static const char *const subject_names[] = {"manager", "pool", "program", "cache"};

struct scrape {
    SPW_ARRAY(char) text;
    bool incomplete;
};

/* One statistic on its way into a family. */
struct series {
    const spw_stats *stats;
    const struct spw_metric *metric;
    const struct spw_stat *stat;
    struct spw_excerpt key;
};

static struct spw_excerpt whole(const char *text)
{
    return (struct spw_excerpt){text, strlen(text)};
}

static void put_excerpt(struct scrape *scrape, struct spw_excerpt excerpt)
{
    if (scrape->incomplete || !SPW_ARRAY_RESERVE(&scrape->text, excerpt.length + 1)) {
        scrape->incomplete = true;
        return;
    }
    memcpy(scrape->text.items + scrape->text.count, excerpt.start, excerpt.length);
    scrape->text.count += excerpt.length;
    scrape->text.items[scrape->text.count] = '\0';
}

static void put(struct scrape *scrape, const char *text)
{
    put_excerpt(scrape, whole(text));
}

/* One byte that is not UTF-8 would have the whole scrape refused, so it becomes U+FFFD. */
static void put_escaped(struct scrape *scrape, struct spw_excerpt value)
{
    for (const char *at = value.start; at < value.start + value.length;) {
        uint32_t character;
        size_t length = spw_decode_utf8(at, &character);

        if (*at == '\n' || *at == '"' || *at == '\\')
            put(scrape, *at == '\n' ? "\\n" : *at == '"' ? "\\\"" : "\\\\");
        else if (!length || character < ' ')
            put(scrape, "\xef\xbf\xbd");
        else
            put_excerpt(scrape, (struct spw_excerpt){at, length});
        at += spw_max(length, 1);
    }
}

/* The first label of a line opens the braces. */
static void put_label(struct scrape *scrape, bool *has_labels, struct spw_excerpt name,
                      struct spw_excerpt value)
{
    if (!name.length || !value.length)
        return;
    put(scrape, *has_labels ? "," : "{");
    put_excerpt(scrape, name);
    put(scrape, "=\"");
    put_escaped(scrape, value);
    put(scrape, "\"");
    *has_labels = true;
}

static void put_callers_labels(struct scrape *scrape, bool *has_labels, const spw_stats *stats)
{
    for (size_t i = 0; i < stats->labels.count; i++)
        put_label(scrape, has_labels, whole(stats->labels.items[i].name),
                  whole(stats->labels.items[i].value));
}

static const char *text_of_detail(const struct series *series, const struct spw_metric *detail)
{
    for (size_t i = 0; i < series->stats->entries.count; i++) {
        const struct spw_stat *stat = &series->stats->entries.items[i];
        struct spw_excerpt key;

        if (spw_metric_matches(detail, stat->name, &key) && key.length == series->key.length &&
            !memcmp(key.start, series->key.start, key.length))
            return stat->text;
    }
    return "";
}

/* `text` is the bucket's limit, the state or the information, if the metric has any. */
static void put_sample(struct scrape *scrape, const struct series *series, const char *suffix,
                       const char *text, const char *value)
{
    const struct spw_metric *metric = series->metric;
    bool has_labels = false;

    put(scrape, metric->family);
    put(scrape, suffix);
    put_callers_labels(scrape, &has_labels, series->stats);
    put_label(scrape, &has_labels, spw_metric_key_label(metric), series->key);
    put_label(scrape, &has_labels,
              metric->type == SPW_METRIC_HISTOGRAM ? whole("le") : spw_metric_text_label(metric),
              whole(text));
    while ((++metric)->type == SPW_METRIC_DETAIL)
        put_label(scrape, &has_labels, spw_metric_text_label(metric),
                  whole(text_of_detail(series, metric)));
    put(scrape, has_labels ? "} " : " ");
    put(scrape, value);
    put(scrape, "\n");
}

struct digits {
    char text[32];
};

static struct digits seconds(uint64_t time_ns)
{
    struct digits digits;
    int length = snprintf(digits.text, sizeof digits.text, "%" PRIu64 ".%09" PRIu64,
                          time_ns / SPW_NS_PER_S, time_ns % SPW_NS_PER_S);

    while (digits.text[length - 1] == '0')
        length--;
    digits.text[length - (digits.text[length - 1] == '.')] = '\0';
    return digits;
}

/* Each bucket is a series to store, so only those at 1, 2.5 and 5 are given, from 10 us on. */
static bool is_published(unsigned bucket)
{
    unsigned step = bucket % SPW_BUCKETS_PER_DECADE;

    return bucket >= SPW_BUCKETS_PER_DECADE && (step == 0 || step == 4 || step == 7);
}

static void put_histogram(struct scrape *scrape, const struct series *series)
{
    const struct spw_histogram *histogram =
        &series->stats->histograms.items[series->stat->histogram];
    uint64_t count = 0;

    for (unsigned bucket = 0; bucket < SPW_BUCKETS - 1; bucket++) {
        struct digits so_far;

        count += histogram->buckets[bucket];
        if (!is_published(bucket))
            continue;
        snprintf(so_far.text, sizeof so_far.text, "%" PRIu64, count);
        put_sample(scrape, series, "_bucket", seconds(spw_bucket_limit_ns(bucket)).text,
                   so_far.text);
    }
    put_sample(scrape, series, "_bucket", "+Inf", series->stat->text);
    put_sample(scrape, series, "_sum", "", seconds(histogram->sum_ns).text);
    put_sample(scrape, series, "_count", "", series->stat->text);
}

static void put_series(struct scrape *scrape, const struct series *series)
{
    const struct spw_stat *stat = series->stat;
    const char *unit = strrchr(series->metric->pattern, '_');

    switch (series->metric->type) {
    case SPW_METRIC_HISTOGRAM:
        put_histogram(scrape, series);
        break;
    case SPW_METRIC_STATE:
        for (const char *const *state = spw_metric_states; *state; state++)
            put_sample(scrape, series, "", *state, strcmp(*state, stat->text) ? "0" : "1");
        break;
    case SPW_METRIC_INFO:
        if (*stat->text)
            put_sample(scrape, series, "", stat->text, "1");
        break;
    default:
        put_sample(scrape, series, "", "",
                   unit && !strcmp(unit, "_ns") ? seconds(stat->number).text : stat->text);
    }
}

static void put_heading(struct scrape *scrape, const struct spw_metric *metric)
{
    const char *type = metric->type == SPW_METRIC_COUNTER     ? " counter\n"
                       : metric->type == SPW_METRIC_HISTOGRAM ? " histogram\n"
                                                              : " gauge\n";
    const char *parts[] = {"# HELP ",   metric->family, " ", metric->help,
                           "\n# TYPE ", metric->family, type};

    for (size_t i = 0; i < SPW_COUNT(parts); i++)
        put(scrape, parts[i]);
}

/* A family's lines must be together, whichever snapshots they come from. */
static void put_family(struct scrape *scrape, enum spw_subject subject,
                       const struct spw_metric *metric, spw_stats *const *snapshots, size_t count)
{
    bool has_heading = false;

    for (size_t i = 0; i < count; i++) {
        const spw_stats *stats = snapshots[i];

        for (size_t j = 0; stats->subject == subject && j < stats->entries.count; j++) {
            struct series series = {stats, metric, .stat = &stats->entries.items[j]};

            if (!spw_metric_matches(metric, series.stat->name, &series.key))
                continue;
            if (!has_heading)
                put_heading(scrape, metric);
            has_heading = true;
            put_series(scrape, &series);
        }
    }
}

static bool takes(const struct spw_metric *metric, const struct spw_stat *stat)
{
    switch (metric->type) {
    case SPW_METRIC_GAUGE:
    case SPW_METRIC_COUNTER:
        return stat->form == SPW_NUMBER;
    case SPW_METRIC_STATE:
        return spw_find_word(stat->text, spw_metric_states) >= 0;
    default:
        return (metric->type == SPW_METRIC_HISTOGRAM) == (stat->form == SPW_HISTOGRAM);
    }
}

/* So that a new statistic cannot be left out unnoticed. */
static int check_statistics(const spw_stats *stats)
{
    for (size_t i = 0; i < stats->entries.count; i++) {
        const struct spw_stat *stat = &stats->entries.items[i];
        const struct spw_metric *metric = spw_metrics_of(stats->subject);
        struct spw_excerpt key;

        if (stat->form == SPW_SUMMARY)
            continue;
        while (metric->pattern && !spw_metric_matches(metric, stat->name, &key))
            metric++;
        if (!metric->pattern || !takes(metric, stat))
            return spw_fail(-EPROTO, "the table of metrics has no row that fits the statistic '%s'",
                            stat->name);
    }
    return 0;
}

static int check_subject(const spw_stats *stats)
{
    if (stats->subject == SPW_OF_SIMULATION)
        return spw_fail(-EINVAL, "a simulation has no metrics; read its statistics by name");
    return 0;
}

/* They are compared as they would be written. */
static int check_labels_differ(spw_stats *const *snapshots, size_t first, size_t second)
{
    struct scrape labels[2] = {0};
    int status = 0;

    for (int i = 0; i < 2; i++) {
        put(&labels[i], "");
        put_callers_labels(&labels[i], &(bool){false}, snapshots[i ? second : first]);
    }
    if (labels[0].incomplete || labels[1].incomplete)
        status = -ENOMEM;
    else if (!strcmp(labels[0].text.items, labels[1].text.items))
        status = spw_fail(-EINVAL,
                          "snapshots %zu and %zu are both of a %s and have the same labels; tell "
                          "them apart with spw_stats_label()",
                          first, second, subject_names[snapshots[first]->subject]);
    free(labels[0].text.items);
    free(labels[1].text.items);
    return status;
}

static int check_snapshots(spw_stats *const *snapshots, size_t count)
{
    int status = 0;

    for (size_t i = 0; !status && i < count; i++) {
        if (!snapshots[i])
            return spw_fail(-EINVAL, "snapshot %zu is NULL", i);
        status = check_subject(snapshots[i]);
        if (!status)
            status = check_statistics(snapshots[i]);
        for (size_t earlier = 0; !status && earlier < i; earlier++)
            if (snapshots[earlier]->subject == snapshots[i]->subject)
                status = check_labels_differ(snapshots, earlier, i);
    }
    return status;
}

int spw_stats_prometheus(spw_stats *const *snapshots, size_t count, char **text)
{
    struct scrape scrape = {0};
    int status =
        text && (snapshots || !count) ? check_snapshots(snapshots, count) : spw_fail_null();
    if (status)
        return status;

    put(&scrape, "");
    for (enum spw_subject subject = 0; subject < SPW_OF_SIMULATION; subject++)
        for (const struct spw_metric *metric = spw_metrics_of(subject); metric->pattern; metric++)
            if (metric->family)
                put_family(&scrape, subject, metric, snapshots, count);
    if (scrape.incomplete) {
        free(scrape.text.items);
        return spw_fail_memory();
    }
    *text = scrape.text.items;
    return 0;
}

static int check_label_name(enum spw_subject subject, const char *name)
{
    static const char allowed[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    bool is_taken = !strcmp(name, "le") || !strcmp(name, "quantile") || !strncmp(name, "__", 2);

    if (!*name || name[strspn(name, allowed)] || (*name >= '0' && *name <= '9'))
        return spw_fail(-EINVAL,
                        "%s cannot name a label: use ASCII letters, digits and '_', and no digit "
                        "first",
                        SPW_QUOTE(name));
    if (is_taken)
        return spw_fail(-EINVAL, "Prometheus keeps the label %s for itself", SPW_QUOTE(name));
    for (const struct spw_metric *metric = spw_metrics_of(subject); metric->pattern; metric++)
        if (spw_excerpt_is(spw_metric_key_label(metric), name) ||
            spw_excerpt_is(spw_metric_text_label(metric), name))
            return spw_fail(-EINVAL,
                            "the metrics of a %s already have the label %s; choose another",
                            subject_names[subject], SPW_QUOTE(name));
    return 0;
}

int spw_stats_label(spw_stats *stats, const char *name, const char *value)
{
    int status = stats && name && value ? check_subject(stats) : spw_fail_null();

    if (!status)
        status = check_label_name(stats->subject, name);
    return status ? status : spw_stats_put_label(stats, name, value);
}
