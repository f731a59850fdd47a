#include "stat.h"

#include <stdio.h>

#include "json.h"

const char *const link_labels[SPW_LINKS] = {"to device", "from device", "disk read", "disk write"};

uint64_t stat_number(const spw_stats *stats, const char *group, const char *name)
{
    char full_name[64];
    uint64_t number = 0;

    snprintf(full_name, sizeof full_name, "%s.%s", group, name);
    spw_stats_number(stats, full_name, &number);
    return number;
}

const char *stat_text(const spw_stats *stats, const char *group, const char *name)
{
    char full_name[64];
    const char *text = "";

    snprintf(full_name, sizeof full_name, "%s.%s", group, name);
    spw_stats_text(stats, full_name, &text);
    return text;
}

static json_t *by_group(const spw_stats *stats, const char *const *groups, int count,
                        const char *name)
{
    json_t *object = json_object();

    for (int i = 0; i < count; i++)
        report_put(&object, groups[i], report_whole(stat_number(stats, groups[i], name)));
    return object;
}

json_t *stat_by_link(const spw_stats *stats, const char *name)
{
    return by_group(stats, spw_link_names, SPW_LINKS, name);
}

json_t *stat_by_tier(const spw_stats *stats, const char *name)
{
    return by_group(stats, spw_tier_names, SPW_TIERS, name);
}
