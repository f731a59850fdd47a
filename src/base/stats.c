#include "base/stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"

struct entry {
    char *name; /* one allocation holds both strings */
    const char *text;
    bool is_number;
    uint64_t number;
};

struct spw_stats {
    SPW_ARRAY(struct entry) entries;
    bool incomplete;
};

spw_stats *spw_stats_begin(void)
{
    return spw_allocate(1, sizeof(spw_stats));
}

static void add(spw_stats *stats, const char *group, const char *name, struct entry entry)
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

void spw_stats_add_number(spw_stats *stats, const char *group, const char *name, uint64_t number)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRIu64, number);
    add(stats, group, name, (struct entry){.text = text, .is_number = true, .number = number});
}

void spw_stats_add_text(spw_stats *stats, const char *group, const char *name, const char *text)
{
    add(stats, group, name, (struct entry){.text = text});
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
    free(stats->entries.items);
    free(stats);
}

const char *spw_stats_name(const spw_stats *stats, size_t index)
{
    return stats && index < stats->entries.count ? stats->entries.items[index].name : NULL;
}

static int find(const spw_stats *stats, const char *name, const struct entry **entry)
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
    const struct entry *entry;
    int status = stats && name && number ? find(stats, name, &entry) : spw_fail_null();

    if (status)
        return status;
    if (!entry->is_number)
        return spw_fail(-EINVAL, "the statistic '%s' is not a number", name);
    *number = entry->number;
    return 0;
}

int spw_stats_text(const spw_stats *stats, const char *name, const char **text)
{
    const struct entry *entry;
    int status = stats && name && text ? find(stats, name, &entry) : spw_fail_null();

    if (!status)
        *text = entry->text;
    return status;
}
