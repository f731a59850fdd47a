/* Whether a config keeps its arena, GPU and drives on one node. */
#include "doctor/checkup.h"

/* The node of all places that know theirs, if they agree. */
static int node_of_places(const struct checkup *checkup)
{
    int node = SPW_NO_NODE;

    for (size_t i = 0; checkup->uses_disk && i < checkup->paths.count; i++) {
        int found = checkup->places[i].hardware.node;

        if (found != SPW_NO_NODE && node != SPW_NO_NODE && found != node)
            return SPW_NO_NODE;
        if (found != SPW_NO_NODE)
            node = found;
    }
    return node;
}

static void report_far_place(struct checkup *checkup, const struct place *place, bool may_move)
{
    struct findings *findings = &checkup->findings;
    int home = checkup->arena.node;
    const char *near = NULL;

    for (size_t i = checkup->drives.count; i--;)
        if (checkup->drives.items[i].hardware.node == home)
            near = checkup->drives.items[i].hardware.name;
    diagnose(findings, SEVERITY_WARNING, "disk.node",
             "'%s' is on node %d and the arena on node %d, so its I/O crosses between them; %s is "
             "on node %d",
             place->path, place->hardware.node, home, near ? near : "no drive", home);
    if (near)
        prescribe(findings, FIX_INSPECT, "lsblk -f /dev/%s", near);
    if (may_move)
        prescribe(findings, FIX_SETTING, "host.numa_node = %d", place->hardware.node);
}

int examine_locality(struct checkup *checkup)
{
    struct findings *findings = &checkup->findings;
    int gpu_node = checkup->gpus.chosen ? checkup->gpus.chosen->node : SPW_NO_NODE;
    int home = checkup->arena.node, disk_node = node_of_places(checkup);

    if (!checkup->has_config || !checkup->arena.size_bytes || checkup->nodes.count < 2 ||
        findings_count(findings, SEVERITY_PROBLEM, "host.numa_node"))
        return 0;
    if (home == SPW_NO_NODE) {
        diagnose(
            findings, SEVERITY_WARNING, "host.numa_node",
            "the machine has %zu nodes and no GPU's node is known, so the arena may lie on any",
            checkup->nodes.count);
        prescribe(findings, FIX_SETTING, "host.numa_node = %d",
                  disk_node == SPW_NO_NODE ? checkup->nodes.items[0].id : disk_node);
        return 0;
    }
    if (gpu_node != SPW_NO_NODE && gpu_node != home) {
        diagnose(
            findings, SEVERITY_WARNING, "host.numa_node",
            "the arena is on node %d and the GPU on node %d, so every copy crosses between them",
            home, gpu_node);
        prescribe(findings, FIX_SETTING, "host.numa_node = %d", gpu_node);
    }
    for (size_t i = 0; checkup->uses_disk && i < checkup->paths.count; i++) {
        const struct place *place = &checkup->places[i];

        if (place->hardware.node != SPW_NO_NODE && place->hardware.node != home)
            report_far_place(checkup, place,
                             disk_node != SPW_NO_NODE &&
                                 (gpu_node == SPW_NO_NODE || gpu_node == disk_node));
    }
    return 0;
}
