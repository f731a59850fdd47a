#include "doctor/checkup.h"

#include <stdlib.h>

#include "manager/manager.h"

static int choose_arena(struct checkup *checkup)
{
    const struct spw_settings *settings = &checkup->settings;
    int gpu_node = checkup->gpus.chosen ? checkup->gpus.chosen->node : SPW_NO_NODE;

    checkup->arena = (struct spw_arena_request){
        .size_bytes = spw_round_down(spw_host_bytes(settings), SPW_SECTOR_BYTES),
        .pages = (enum spw_pages)settings->host_pages,
        .node = settings->host_numa_node == SPW_AUTO ? gpu_node : (int)settings->host_numa_node,
        .lock = settings->host_lock,
    };
    return 0;
}

int checkup_run(struct checkup *checkup, spw_options *options)
{
    static int (*const stages[])(struct checkup *) = {
        examine_gpus,  choose_arena,   examine_nodes, examine_memory,  examine_drives,
        examine_rings, examine_places, examine_space, examine_memlock, examine_locality};
    struct spw_settings *settings = &checkup->settings;

    spw_settings_from(options, settings);
    checkup->uses_disk = !checkup->has_config || spw_wants_disk(settings);

    int status = spw_list_split(
        settings->disk_path[0] ? settings->disk_path : SPW_DEFAULT_DISK_PATH, &checkup->paths);
    for (size_t i = 0; !status && i < SPW_COUNT(stages); i++)
        status = stages[i](checkup);
    if (!status && checkup->has_config)
        status = reach_verdict(checkup, options);
    return !status && checkup->findings.is_out_of_memory ? spw_fail_memory() : status;
}

void checkup_free(struct checkup *checkup)
{
    for (size_t i = 0; i < checkup->drives.count; i++) {
        struct drive *drive = &checkup->drives.items[i];

        for (size_t j = 0; j < drive->mounts.count; j++)
            free(drive->mounts.items[j].point);
        free(drive->mounts.items);
    }
    free(checkup->drives.items);
    free(checkup->nodes.items);
    free(checkup->gpus.list.items);
    findings_free(&checkup->findings);
}
