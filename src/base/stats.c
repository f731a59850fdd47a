#include "base/stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

spw_stats *spw_stats_begin(enum spw_subject subject)
{
    spw_stats *stats = spw_allocate(1, sizeof *stats);

    if (stats)
        stats->subject = subject;
    return stats;
}

static void add(spw_stats *stats, const char *group, const char *name, struct spw_stat entry)
{
    size_t name_bytes = strlen(group) + strlen(name) + 2, text_bytes = strlen(entry.text) + 1;

    if (!stats)
        return;
    if (!SPW_ARRAY_RESERVE(&stats->entries, 1) ||
        !(entry.name = spw_allocate(name_bytes + text_bytes, 1))) {
        stats->incomplete = true;
        return;
    }
    snprintf(entry.name, name_bytes, "%s.%s", group, name);
    entry.text = memcpy(entry.name + name_bytes, entry.text, text_bytes);
    stats->entries.items[stats->entries.count++] = entry;
}

static void add_digits(spw_stats *stats, const char *group, const char *name, struct spw_stat entry)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRIu64, entry.number);
    entry.text = text;
    add(stats, group, name, entry);
}

void spw_stats_add_number(spw_stats *stats, const char *group, const char *name, uint64_t number)
{
    add_digits(stats, group, name, (struct spw_stat){.form = SPW_NUMBER, .number = number});
}

void spw_stats_add_histogram(spw_stats *stats, const char *group, const char *name,
                             const struct spw_histogram *histogram)
{
    const struct {
        const char *suffix;
        uint64_t number;
    } figures[] = {{"count", histogram->count},
                   {"sum_ns", histogram->sum_ns},
                   {"p50_ns", spw_histogram_percentile(histogram, 50)},
                   {"p99_ns", spw_histogram_percentile(histogram, 99)},
                   {"max_ns", histogram->max_ns}};

    if (!stats)
        return;
    if (SPW_ARRAY_PUSH(&stats->histograms, *histogram)) {
        stats->incomplete = true;
        return;
    }
    for (size_t i = 0; i < SPW_COUNT(figures); i++) {
        char whole_name[64];

        snprintf(whole_name, sizeof whole_name, "%s_%s", name, figures[i].suffix);
        add_digits(stats, group, whole_name,
                   (struct spw_stat){.form = i ? SPW_SUMMARY : SPW_HISTOGRAM,
                                     .number = figures[i].number,
                                     .histogram = stats->histograms.count - 1});
    }
}

void spw_stats_add_text(spw_stats *stats, const char *group, const char *name, const char *text)
{
    add(stats, group, name, (struct spw_stat){.form = SPW_TEXT, .text = text});
}

int spw_stats_put_label(spw_stats *stats, const char *name, const char *value)
{
    size_t name_bytes = strlen(name) + 1, value_bytes = strlen(value) + 1, index = 0;
    char *copy =
        SPW_ARRAY_RESERVE(&stats->labels, 1) ? spw_allocate(name_bytes + value_bytes, 1) : NULL;
    if (!copy)
        return -ENOMEM;

    struct spw_stats_label *labels = stats->labels.items;
    while (index < stats->labels.count && strcmp(labels[index].name, name) < 0)
        index++;
    if (index < stats->labels.count && !strcmp(labels[index].name, name))
        free(labels[index].name);
    else
        memmove(&labels[index + 1], &labels[index],
                (stats->labels.count++ - index) * sizeof *labels);
    labels[index] = (struct spw_stats_label){memcpy(copy, name, name_bytes),
                                             memcpy(copy + name_bytes, value, value_bytes)};
    return 0;
}

int spw_stats_finish(spw_stats *stats, spw_stats **result)
{
    if (!stats || stats->incomplete) {
        spw_stats_destroy(stats);
        return spw_fail_memory();
    }
    *result = stats;
    return 0;
}

void spw_stats_destroy(spw_stats *stats)
{
    if (!stats)
        return;
    for (size_t i = 0; i < stats->entries.count; i++)
        free(stats->entries.items[i].name);
    for (size_t i = 0; i < stats->labels.count; i++)
        free(stats->labels.items[i].name);
    free(stats->entries.items);
    free(stats->histograms.items);
    free(stats->labels.items);
    free(stats);
}

int spw_stats_name(const spw_stats *stats, size_t index, const char **name)
{
    if (!stats || !name)
        return spw_fail_null();
    if (index >= stats->entries.count)
        return spw_fail(-ENOENT, "there are only %zu statistics", stats->entries.count);
    *name = stats->entries.items[index].name;
    return 0;
}

static int find(const spw_stats *stats, const char *name, const struct spw_stat **entry)
{
    for (size_t i = 0; i < stats->entries.count; i++) {
        *entry = &stats->entries.items[i];
        if (strcmp((*entry)->name, name) == 0)
            return 0;
    }
    return spw_fail(-ENOENT, "there is no statistic named '%s'", name);
}

int spw_stats_number(const spw_stats *stats, const char *name, uint64_t *number)
{
    const struct spw_stat *entry;
    int status = stats && name && number ? find(stats, name, &entry) : spw_fail_null();

    if (status)
        return status;
    if (entry->form == SPW_TEXT)
        return spw_fail(-EINVAL, "the statistic '%s' is not a number", name);
    *number = entry->number;
    return 0;
}

int spw_stats_text(const spw_stats *stats, const char *name, const char **text)
{
    const struct spw_stat *entry;
    int status = stats && name && text ? find(stats, name, &entry) : spw_fail_null();

    if (!status)
        *text = entry->text;
    return status;
}
