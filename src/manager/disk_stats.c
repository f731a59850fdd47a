#include "manager/disk_stats.h"

#include <stdio.h>

#include "base/stats.h"

static void add_drive(spw_stats *stats, struct spw_stripes *stripes, size_t index)
{
    const struct spw_drive *drive = &stripes->drives[index];
    const struct spw_engine_traits *traits = &drive->engine->traits;
    char group[32];

    snprintf(group, sizeof group, "drive.%zu", index);
    spw_stats_add_text(stats, group, "path", drive->file.path);
    spw_stats_add_text(stats, group, "device", drive->hardware.name);
    spw_stats_add_text(stats, group, "state", spw_drive_state_names[drive->state]);
    if (drive->hardware.node == SPW_NO_NODE)
        spw_stats_add_text(stats, group, "numa_node", "unknown");
    else
        spw_stats_add_number(stats, group, "numa_node", (uint64_t)drive->hardware.node);
    spw_stats_add_number(stats, group, "raw", drive->file.raw_bytes != 0);
    spw_stats_add_number(stats, group, "direct", drive->file.direct);
    spw_stats_add_number(stats, group, "threads", traits->thread_count);
    spw_stats_add_number(stats, group, "sqpoll", traits->sqpoll);
    spw_stats_add_number(stats, group, "iopoll", traits->iopoll);
    spw_stats_add_number(stats, group, "share", drive->share);
    spw_stats_add_number(stats, group, "read_bytes", drive->read_bytes);
    spw_stats_add_number(stats, group, "written_bytes", drive->written_bytes);
    spw_stats_add_number(stats, group, "errors", drive->errors);
}

static void add_set_up(spw_stats *stats, const struct spw_manager *manager)
{
    const struct spw_stripes *stripes = &manager->disk.stripes;
    size_t count = stripes->drive_count;
    /* Each drive asks for no more than the one before it got. */
    uint64_t registered_bytes =
        count ? stripes->drives[count - 1].engine->traits.registered_bytes : 0;
    bool direct = count;

    for (size_t i = 0; i < count; i++)
        direct &= stripes->drives[i].file.direct;
    spw_stats_add_text(stats, "disk", "engine",
                       count ? spw_disk_engine_names[stripes->drives[count - 1].engine_kind]
                             : "none");
    spw_stats_add_text(stats, "disk", "path", count ? spw_manager_disk_request(manager).paths : "");
    spw_stats_add_number(stats, "disk", "direct", direct);
    spw_stats_add_number(stats, "disk", "registered_buffers", registered_bytes != 0);
    spw_stats_add_number(stats, "disk", "registered_bytes", registered_bytes);
    spw_stats_add_number(stats, "disk", "checksums", manager->settings.disk_checksums);
    spw_stats_add_number(stats, "disk", "chunk_bytes", manager->chunking.chunk_bytes);
    spw_stats_add_number(stats, "disk", "queue_depth",
                         spw_divide_up(manager->chunking.depth, spw_max(count, 1)));
    spw_stats_add_number(stats, "disk", "drives", count);
}

void spw_add_disk_stats(spw_stats *stats, struct spw_manager *manager)
{
    struct spw_stripes *stripes = &manager->disk.stripes;
    struct spw_laggard laggard = spw_mover_find_laggard(manager->mover);
    uint64_t degraded_count = 0;

    add_set_up(stats, manager);
    spw_stats_add_number(stats, "disk", "unanswered_ns", laggard.waited_ns);
    spw_stats_add_text(stats, "disk", "unanswered_path", laggard.path);
    for (size_t i = 0; i < stripes->drive_count; i++)
        degraded_count += stripes->drives[i].state != SPW_DRIVE_OK;
    spw_stats_add_number(stats, "disk", "degraded_drives", degraded_count);
    for (size_t i = 0; i < stripes->drive_count; i++)
        add_drive(stats, stripes, i);
}
