/* Only a manager can say whether a config opens. The probes serve to explain what it says. */
#include <stdio.h>
#include <string.h>

#include "doctor/checkup.h"
#include "manager/manager.h"

static void prescribe_for_fallback(struct checkup *checkup, const char *topic)
{
    struct findings *findings = &checkup->findings;

    if (!strcmp(topic, "host.lock") || !strcmp(topic, "disk.buffers"))
        prescribe_memlock(checkup, NO_LIMIT);
    else if (!strcmp(topic, "host.pages") &&
             spw_arena_wanted_pages(&checkup->arena) == SPW_PAGES_THP)
        prescribe_thp(checkup);
    else if (!strcmp(topic, "host.pages"))
        prescribe(findings, FIX_ALTERNATIVE, "host.pages = thp");
    else if (!strcmp(topic, "host.register"))
        prescribe(findings, FIX_INSPECT, "sudo dmesg | grep -i nvrm");
    else if (!strcmp(topic, "host.numa_node"))
        prescribe(findings, FIX_INSPECT, "grep Mems_allowed_list /proc/self/status");
    else if (!strcmp(topic, "disk.sqpoll") || !strcmp(topic, "disk.iopoll"))
        prescribe(findings, FIX_SETTING, "%s = false", topic);
    else if (!strcmp(topic, "disk.engine"))
        prescribe(findings, FIX_ALTERNATIVE, "disk.engine = threads");
}

static void adopt_fallbacks(struct checkup *checkup, const struct spw_fallbacks *fallbacks)
{
    for (size_t i = 0; i < fallbacks->count; i++) {
        const char *topic = fallbacks->entries[i].topic;

        /* Strict mode lets device.kind = auto go without a GPU. */
        if (!strcmp(topic, "device.kind") ||
            findings_count(&checkup->findings, SEVERITY_PROBLEM, topic))
            continue;
        diagnose(&checkup->findings, SEVERITY_PROBLEM, topic, "%s", fallbacks->entries[i].message);
        prescribe_for_fallback(checkup, topic);
    }
}

static void report_bad_config(struct checkup *checkup)
{
    checkup->verdict = VERDICT_BAD_CONFIG;
    snprintf(checkup->refusal, sizeof checkup->refusal, "%s", spw_last_error());
}

/* Strict mode stops at the first fallback. This finds those behind it that no probe foresaw. */
static int open_leniently(struct checkup *checkup, spw_options *options)
{
    const struct spw_settings *settings = &checkup->settings;
    spw_manager *manager;

    int status = spw_options_set(options, "strict", "false");
    /* The place may be one that strict mode refuses for being in memory, which this would fill. */
    if (!status && settings->disk_size != SPW_AUTO && settings->disk_size > SPW_MIB)
        status = spw_options_set(options, "disk.size", "1M");
    if (status)
        return status;

    status = spw_manager_open(options, &manager);
    if (status == -EINVAL)
        report_bad_config(checkup);
    if (!status) {
        adopt_fallbacks(checkup, &manager->fallbacks);
        spw_manager_close(manager);
    }
    return 0;
}

/* The probes look at the machine, so most of a config's own contradictions escape them. */
static bool is_explained(const struct checkup *checkup)
{
    const struct findings *findings = &checkup->findings;

    for (size_t i = 0; i < findings->list.count; i++)
        if (findings->list.items[i].severity == SEVERITY_PROBLEM &&
            (checkup->verdict != VERDICT_BAD_CONFIG ||
             !strcmp(findings->list.items[i].message, checkup->refusal)))
            return true;
    return false;
}

int reach_verdict(struct checkup *checkup, spw_options *options)
{
    struct findings *findings = &checkup->findings;
    spw_manager *manager;

    int status = spw_options_set(options, "strict", "true");
    if (status)
        return status;

    int refusal = spw_manager_open(options, &manager);
    if (!refusal) {
        spw_manager_close(manager);
        checkup->verdict = VERDICT_OPENS;
        for (size_t i = 0; i < findings->list.count; i++)
            findings->list.items[i].severity = SEVERITY_WARNING;
        return 0;
    }
    checkup->verdict = VERDICT_REFUSED;
    snprintf(checkup->refusal, sizeof checkup->refusal, "%s", spw_last_error());
    if (refusal == -EINVAL)
        report_bad_config(checkup);
    if (refusal == -ENOTSUP)
        status = open_leniently(checkup, options);
    if (!is_explained(checkup))
        diagnose(findings, SEVERITY_PROBLEM, "config", "%s", checkup->refusal);
    return status;
}
