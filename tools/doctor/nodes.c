/* The NUMA nodes: what they hold, and whether memory can be bound to them. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "doctor/checkup.h"
#include "doctor/sysfs.h"
#include "host/kernel_file.h"

/* The end of a list such as "0-1,4". A kernel without NUMA has no list, and one node. */
static int last_node(void)
{
    struct sysfs_line online = sysfs_line(SPW_NODES_DIRECTORY, "online");
    char *last = online.text;

    for (char *separator; (separator = strpbrk(last, ",-"));)
        last = separator + 1;
    return (int)strtol(last, NULL, 10);
}

static struct node describe(int id)
{
    struct node node = {.id = id, .bind_error = spw_node_try_binding(id)};
    char folder[64];

    snprintf(folder, sizeof folder, SPW_NODES_DIRECTORY "/node%d", id);
    snprintf(node.cpus, sizeof node.cpus, "%s", sysfs_line(folder, "cpulist").text);
    node.total_bytes = spw_kernel_number(folder, "meminfo", "MemTotal:", UINT64_MAX);
    node.available_bytes = spw_node_available_bytes(id);

    bool has_numa = node.total_bytes != UINT64_MAX;
    if (!has_numa) {
        node.total_bytes = spw_kernel_number("/proc", "meminfo", "MemTotal:", 0);
        node.available_bytes = spw_kernel_number("/proc", "meminfo", "MemAvailable:", 0);
    }
    node.pools[POOL_2M] = spw_hugetlb_pool(2 * SPW_MIB, has_numa ? id : SPW_NO_NODE);
    node.pools[POOL_1G] = spw_hugetlb_pool(SPW_GIB, has_numa ? id : SPW_NO_NODE);
    return node;
}

static void prescribe_another_node(struct checkup *checkup, enum fix_kind kind)
{
    for (size_t i = 0; i < checkup->nodes.count; i++)
        if (!checkup->nodes.items[i].bind_error) {
            prescribe(&checkup->findings, kind, "host.numa_node = %d", checkup->nodes.items[i].id);
            return;
        }
    if (checkup->settings.host_numa_node != SPW_AUTO)
        prescribe(&checkup->findings, kind, "host.numa_node = auto");
}

static void judge_binding(struct checkup *checkup, const struct node *node, enum severity severity)
{
    struct findings *findings = &checkup->findings;

    /* Once more, for its message. */
    if (!spw_node_try_binding(node->id))
        return;
    diagnose(findings, severity, "host.numa_node", "%s", spw_last_error());
    if (node->bind_error != -EINVAL) {
        prescribe(findings, FIX_SERVICE, "SystemCallFilter=mbind move_pages");
        prescribe(findings, FIX_CONTAINER, "--cap-add SYS_NICE");
    } else if (node->total_bytes) {
        prescribe(findings, FIX_SERVICE, "AllowedMemoryNodes=%d", node->id);
        prescribe(findings, FIX_CONTAINER, "--cpuset-mems %d", node->id);
    }
    prescribe_another_node(checkup, FIX_ALTERNATIVE);
}

int examine_nodes(struct checkup *checkup)
{
    struct spw_arena_request *arena = &checkup->arena;

    for (int id = 0, last = last_node(); id <= last; id++)
        if (!spw_node_check(id) && SPW_ARRAY_PUSH(&checkup->nodes, describe(id)))
            return -ENOMEM;
    if (!arena->size_bytes)
        return 0;

    if (arena->node != SPW_NO_NODE && spw_node_check(arena->node)) {
        diagnose(&checkup->findings, SEVERITY_PROBLEM, "host.numa_node", "%s", spw_last_error());
        prescribe_another_node(checkup, FIX_SETTING);
        arena->node = SPW_NO_NODE; /* so that no fix is about it */
        return 0;
    }
    for (size_t i = 0; i < checkup->nodes.count; i++)
        if (checkup->nodes.items[i].id == arena->node)
            judge_binding(checkup, &checkup->nodes.items[i], SEVERITY_PROBLEM);
    if (arena->node == SPW_NO_NODE && checkup->nodes.count > 1 &&
        checkup->nodes.items[0].bind_error != -EINVAL)
        judge_binding(checkup, &checkup->nodes.items[0], SEVERITY_WARNING);
    return 0;
}
